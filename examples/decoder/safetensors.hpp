// One safetensors file: a 64-bit little-endian length, that many bytes of JSON, then the data.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "common.hpp"

namespace decoder {

static_assert(std::endian::native == std::endian::little, "the data is read as it lies");

using Shape = std::vector<Index>;

class Safetensors {
 public:
  explicit Safetensors(std::filesystem::path path) : path_(std::move(path)) {
    std::ifstream file(path_, std::ios::binary);
    if (!file || !std::filesystem::is_regular_file(path_)) refuse("cannot open the file");
    const std::uint64_t file_size = std::filesystem::file_size(path_);
    const nlohmann::json header = read_header(file, file_size);
    data_start_ = static_cast<std::uint64_t>(file.tellg());
    for (const auto& item : header.items()) {
      if (item.key() != "__metadata__") entries_[item.key()] = parse(item.key(), item.value());
    }
    check_layout(file_size - data_start_);
  }

  bool contains(const std::string& name) const { return entries_.contains(name); }

  /// A vector, as one row, or a matrix. The shape is the one that the caller expects.
  Matrix read(const std::string& name, const Shape& shape) const {
    if (!contains(name)) refuse("there is no tensor ", name);
    const Entry& entry = entries_.at(name);
    if (entry.shape != shape) {
      refuse(name, " has shape ", nlohmann::json(entry.shape), ", but the config implies ",
             nlohmann::json(shape));
    }
    if (entry.dtype == "F32") return read_as<float>(name, entry);
    if (entry.dtype == "F16") return read_as<Eigen::half>(name, entry);
    if (entry.dtype == "BF16") return read_as<Eigen::bfloat16>(name, entry);
    refuse(name, " has dtype ", entry.dtype, "; only F32, F16 and BF16 can be read");
  }

 private:
  struct Entry {
    std::string dtype;
    Shape shape;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(path_.string(), ": ", parts...);
  }

  nlohmann::json read_header(std::ifstream& file, std::uint64_t file_size) const {
    constexpr std::uint64_t max_length = 100'000'000;
    std::array<char, 8> prefix{};
    if (!file.read(prefix.data(), prefix.size()))
      refuse("truncated: ", file_size, " bytes cannot hold a header");
    if (std::string_view(prefix.data(), prefix.size()) == "version ")
      refuse("this is a Git LFS pointer; run `git lfs pull` to get the weights");
    const auto length = std::bit_cast<std::uint64_t>(prefix);
    if (length > max_length) refuse("not safetensors: the header claims ", length, " bytes");
    if (length > file_size - prefix.size())
      refuse("truncated: the header takes ", length, " bytes, and the file has ", file_size);

    std::string text(length, '\0');
    file.read(text.data(), std::ssize(text));
    nlohmann::json header = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!header.is_object()) refuse("the header is not a JSON object");
    return header;
  }

  Entry parse(const std::string& name, const nlohmann::json& fields) const {
    const auto has_sizes = [&](const char* key) {
      return fields.contains(key) && fields[key].is_array() &&
             std::all_of(fields[key].begin(), fields[key].end(),
                         [](const nlohmann::json& size) { return size.is_number_unsigned(); });
    };
    if (!fields.contains("dtype") || !fields["dtype"].is_string() || !has_sizes("shape") ||
        !has_sizes("data_offsets") || fields["data_offsets"].size() != 2) {
      refuse(name, " must have a dtype, a shape and two data_offsets");
    }
    return {fields["dtype"].get<std::string>(), fields["shape"].get<Shape>(),
            fields["data_offsets"][0].get<std::uint64_t>(),
            fields["data_offsets"][1].get<std::uint64_t>()};
  }

  /// The format has its tensors fill the data exactly, with no gap and no overlap.
  void check_layout(std::uint64_t data_size) const {
    std::multimap<std::pair<std::uint64_t, std::uint64_t>, std::string> by_place;
    for (const auto& [name, entry] : entries_) by_place.insert({{entry.begin, entry.end}, name});
    std::uint64_t filled = 0;
    for (const auto& [place, name] : by_place) {
      const auto [begin, end] = place;
      if (end < begin) refuse(name, " ends at byte ", end, ", before its start at ", begin);
      if (begin != filled)
        refuse(name, " starts at byte ", begin, ", but the tensors before it end at ", filled);
      filled = end;
    }
    if (filled > data_size)
      refuse("truncated: the tensors take ", filled, " bytes, and ", data_size, " are there");
    if (filled < data_size) refuse(data_size - filled, " bytes follow the last tensor");
  }

  template <class Stored>
  Matrix read_as(const std::string& name, const Entry& entry) const {
    const Index cols = entry.shape.back();
    const Index rows = entry.shape.size() == 1 ? 1 : entry.shape.front();
    const auto bytes = static_cast<Index>(entry.end - entry.begin);
    const Index row_bytes = cols * Index{sizeof(Stored)};
    if (bytes % row_bytes != 0 || bytes / row_bytes != rows) {
      refuse(name, " takes ", bytes, " bytes, which is not the size of ", entry.dtype,
             nlohmann::json(entry.shape));
    }
    posenc::RowMatrix<Stored> stored(rows, cols);
    std::ifstream file(path_, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(data_start_ + entry.begin));
    if (!file.read(reinterpret_cast<char*>(stored.data()), bytes)) refuse("cannot read ", name);
    Matrix values = stored.template cast<float>();
    if (!values.allFinite()) refuse(name, " holds a NaN or an infinity");
    return values;
  }

  std::filesystem::path path_;
  std::uint64_t data_start_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace decoder
