// The GGUF container, in versions 2 and 3, and the parts of a model that is split:
//
//     "GGUF"  u32 version  u64 tensors  u64 keys
//     for each key:     name  u32 type  value
//     for each tensor:  name  u32 dimensions  u64 size of each  u32 type  u64 offset
//
// A string is a u64 length and then its bytes. An array is a u32 type, a u64 count and the values.
// The offsets count from the end of the tensors' list, rounded up to general.alignment.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posenc/detail/models/family.hpp"

namespace posenc::detail::models::gguf {

/// The keys of one file.
struct Metadata {
  Origin origin;
  std::unique_ptr<Value> root = std::make_unique<Value>();  ///< Owns the values.
  std::map<std::string, const Value*, std::less<>> values{};
  std::string prefix{};  ///< What the file has in front of each name in `values`, before a dot.

  [[nodiscard]] POSENC_DETAIL_COLD bool has(std::string_view name) const {
    return values.contains(name);
  }

  /// It notes that the key has been read.
  POSENC_DETAIL_COLD Field operator[](std::string_view name) const {
    const auto found = values.find(name);
    if (found == values.end()) return Field(origin, *root).absent(prefix).absent(name);
    found->second->was_read = true;
    return {origin, *found->second};
  }
};

/// A tensor that divides each of a RoPE's frequencies. It is empty if the file lacks it.
struct Factors {
  const char* name;
  std::vector<double> divisors{};

  explicit operator bool() const { return !divisors.empty(); }
};

/// The few tensors that bear on positions.
struct Tensors {
  Factors rope_freqs{"rope_freqs.weight"};
  Factors short_factors{"rope_factors_short.weight"};
  Factors long_factors{"rope_factors_long.weight"};
  std::uint64_t table_rows = 0;     ///< Of position_embd.weight, if it is there.
  bool has_bias_per_layer = false;  ///< T5's buckets, as in UMT5.
  bool is_empty = true;
};

struct ValueType {
  Kind kind;
  std::size_t bytes;  ///< The least that one value takes.
  bool is_signed = false;
};

/// In the order of their codes.
inline constexpr ValueType value_types[] = {
    {Kind::Number, 1}, {Kind::Number, 1, true}, {Kind::Number, 2}, {Kind::Number, 2, true},
    {Kind::Number, 4}, {Kind::Number, 4, true}, {Kind::Real, 4},   {Kind::Flag, 1},
    {Kind::Text, 8},   {Kind::List, 12},        {Kind::Number, 8}, {Kind::Number, 8, true},
    {Kind::Real, 8}};

/// A limit on all of a model's parts together.
struct Allowance {
  std::uint64_t left;
  const char* name;
};

struct Limits {
  /// The largest vocabularies take a tenth of it.
  Allowance bytes{std::uint64_t{256} << 20U, "256 MiB on the metadata"};
  Allowance keys{65'536, "65536 keys"};
  Allowance numbers{1U << 20U, "1048576 numbers in short lists"};
  Allowance tensors{1U << 20U, "1048576 tensors"};
};

/// Reads little-endian fields from a file, and never past its end.
struct Bytes {
  const Origin& origin;
  std::istream& stream;
  std::uint64_t size;
  Limits& limits;
  std::uint64_t offset = 0;
  std::string subject = "the header";  ///< What is being read, for the errors.

  [[noreturn]] POSENC_DETAIL_COLD void fail(Message message) const {
    origin.fail({subject, " ", joined(message)});
  }

  void spend(Allowance& allowance, std::uint64_t count) const {
    if (count > allowance.left) fail({"runs past the limit of ", allowance.name});
    allowance.left -= count;
  }

  /// Checks a count from the file against the bytes that are left, before anything relies on it.
  POSENC_DETAIL_NOINLINE void require(std::uint64_t count, std::uint64_t bytes_each = 1) const {
    if (count > (size - offset) / bytes_each) {
      fail({"runs past the end of the file, which is truncated or corrupt"});
    }
    Allowance trial = limits.bytes;
    spend(trial, count * bytes_each);
  }

  /// With a null destination it passes over the bytes.
  POSENC_DETAIL_NOINLINE void read(char* destination, std::uint64_t count) {
    require(count);
    limits.bytes.left -= count;
    offset += count;
    // A seek drops the stream's buffer, which would cost a system call for each word of a
    // vocabulary.
    std::array<char, 4096> dropped;
    if (destination == nullptr && count > dropped.size()) {
      stream.seekg(static_cast<std::streamoff>(offset));
    } else if (count > 0) {
      stream.read(destination != nullptr ? destination : dropped.data(),
                  static_cast<std::streamsize>(count));
    }
    if (!stream) fail({"cannot be read"});
  }

  /// An unsigned integer of 1 to 8 bytes.
  POSENC_DETAIL_NOINLINE std::uint64_t integer(std::size_t bytes) {
    std::array<char, 8> raw{};
    read(raw.data(), bytes);
    std::uint64_t value = 0;
    for (std::size_t i = bytes; i-- > 0;) value = value << 8U | static_cast<unsigned char>(raw[i]);
    return value;
  }

  /// The first 256 of the next `length` bytes. No name that the reader looks for is that long.
  POSENC_DETAIL_COLD std::string text(std::uint64_t length) {
    std::string start(static_cast<std::size_t>((std::min)(length, std::uint64_t{256})), '\0');
    read(start.data(), start.size());
    read(nullptr, length - start.size());
    return start;
  }

  /// A downloader may give a file its full size first, and what it has not yet fetched is zeros.
  POSENC_DETAIL_COLD std::string name(const char* kind, std::uint64_t index) {
    subject = joined({"the name of ", kind, " ", index});
    const std::uint64_t length = integer(8);
    if (length == 0) fail({"is empty, so the file is corrupt or its download is unfinished"});
    return text(length);
  }

  const ValueType& type() {
    const std::uint64_t code = integer(4);
    if (code >= std::size(value_types)) fail({"has the unknown type ", code});
    return value_types[code];
  }

  POSENC_DETAIL_COLD void number(const ValueType& stored, Value& value) {
    const std::uint64_t bits = integer(stored.bytes);
    const std::uint64_t sign = 1ULL << (8 * stored.bytes - 1);
    // The bits are tested, because -ffast-math would drop any other test for a NaN.
    const std::uint64_t exponent = stored.bytes == 4 ? 0x7F80'0000 : 0x7FF0'0000'0000'0000;
    value.kind = stored.kind;
    if (stored.kind != Kind::Real) {
      value.number = stored.is_signed
                         ? static_cast<double>(static_cast<std::int64_t>((bits ^ sign) - sign))
                         : static_cast<double>(bits);
    } else if ((bits & exponent) == exponent) {
      value.kind = Kind::NotFinite;
    } else {
      value.number = stored.bytes == 8
                         ? std::bit_cast<double>(bits)
                         : double{std::bit_cast<float>(static_cast<std::uint32_t>(bits))};
    }
  }

  /// Nested arrays lie one after another, so it is enough to count those still to come.
  POSENC_DETAIL_NOINLINE void pass_over(const ValueType* element, std::uint64_t count) {
    for (std::uint64_t arrays = 0;; --arrays) {
      require(count, element->bytes);
      if (element->kind == Kind::List) {
        arrays += count;
      } else if (element->kind == Kind::Text) {
        for (std::uint64_t index = 0; index < count; ++index) read(nullptr, integer(8));
      } else {
        read(nullptr, count * element->bytes);
      }
      if (arrays == 0) return;
      element = &type();
      count = integer(8);
    }
  }

  /// It keeps single values, and lists of numbers that are short enough to have one for each layer.
  void value(Value& result) {
    const ValueType& stored = type();
    result.kind = stored.kind;
    if (stored.kind == Kind::Text) {
      result.text = text(integer(8));
    } else if (stored.kind != Kind::List) {
      number(stored, result);
    } else {
      const ValueType& element = type();
      list(element, integer(8), result);
    }
  }

  void list(const ValueType& element, std::uint64_t count, Value& result) {
    if (count > (element.kind == Kind::Text || element.kind == Kind::List ? 0 : max_layers)) {
      pass_over(&element, count);
      result.kind = Kind::Skipped;
      result.number = static_cast<double>(count);
      return;
    }
    spend(limits.numbers, count);
    for (std::uint64_t index = 0; index < count; ++index) number(element, result.add());
  }
};

/// Names the usual things that turn up in place of a GGUF file.
inline void check_signature(Bytes& bytes) {
  const Origin& origin = bytes.origin;
  if (bytes.size == 0) origin.fail({"the file is empty"});
  std::string start = bytes.text((std::min)(bytes.size, std::uint64_t{4}));
  if (!std::string_view("GGUF").starts_with(start)) {
    start += bytes.text((std::min)(bytes.size - bytes.offset, std::uint64_t{256}));
    origin.refuse_stand_ins(start);
    const std::size_t first = start.find_first_not_of("\xEF\xBB\xBF \t\r\n");
    if (first != std::string::npos && (start[first] == '{' || start[first] == '/')) {
      origin.fail({"this is JSON, not GGUF; for a config.json use posenc::hf::read_model"});
    }
    origin.fail({"this is not a GGUF file: it starts with ", in_quotes(start.substr(0, 4))});
  }
  const std::uint64_t version = bytes.integer(4);
  if (version == 2U << 24U || version == 3U << 24U) {
    origin.fail({"the file is big-endian, and only little-endian files can be read"});
  }
  if (version != 2 && version != 3) origin.fail({"the GGUF version must be 2 or 3, got ", version});
}

/// A tensor type stores so many values in so many bytes.
struct Packing {
  std::uint64_t values = 256;
  std::uint64_t bytes = 1;
};

/// By ggml's type code. A code that is retired or newer keeps the default, which is a lower bound.
inline constexpr Packing packings[] = {
    {1, 4},    {1, 2},    {32, 18},  {32, 20},   {},         {},         {32, 22},   {32, 24},
    {32, 34},  {32, 36},  {256, 84}, {256, 110}, {256, 144}, {256, 176}, {256, 210}, {256, 292},
    {256, 66}, {256, 74}, {256, 98}, {256, 50},  {32, 18},   {256, 110}, {256, 82},  {256, 136},
    {1, 1},    {1, 2},    {1, 4},    {1, 8},     {1, 8},     {256, 56},  {1, 2},     {},
    {},        {},        {256, 54}, {256, 66},  {},         {},         {},         {32, 17},
    {64, 36},  {128, 18}, {64, 18},  {1, 1}};

struct TensorInfo {
  std::string name{};
  std::uint64_t rows = 1;
  std::uint64_t values = 1;
  std::uint64_t type = 0;
  std::uint64_t offset = 0;
  std::uint64_t end = 0;
};

inline TensorInfo read_tensor_info(Bytes& bytes, std::uint64_t index) {
  // With 8 bytes a value at most, an offset plus a size then stays within 64 bits.
  constexpr std::uint64_t most = std::uint64_t{1} << 56U;
  TensorInfo info{.name = bytes.name("tensor", index)};
  bytes.subject = joined({"the tensor ", shown_name(info.name)});
  const std::uint64_t dimensions = bytes.integer(4);
  bytes.require(dimensions, 8);
  for (std::uint64_t axis = 0; axis < dimensions; ++axis) {
    const std::uint64_t size = bytes.integer(8);
    if (size != 0 && info.values > most / size) bytes.fail({"claims more than 2^56 values"});
    info.values *= size;
    if (axis == 1) info.rows = size;
  }
  info.type = bytes.integer(4);
  info.offset = bytes.integer(8);
  if (info.offset > most) bytes.fail({"claims an offset past 2^56"});
  const Packing packing = info.type < std::size(packings) ? packings[info.type] : Packing{};
  info.end = info.offset + info.values / packing.values * packing.bytes;
  return info;
}

inline std::vector<double> read_factors(Bytes& bytes, const TensorInfo& info, std::uint64_t start) {
  bytes.subject = joined({"the tensor ", info.name});
  if (info.type != 0) bytes.fail({"must have type F32, got type ", info.type});
  if (info.values > max_width / 2) {
    bytes.fail({"must hold at most ", max_width / 2, " factors, got ", info.values});
  }
  bytes.offset = start + info.offset;
  bytes.stream.seekg(static_cast<std::streamoff>(bytes.offset));
  std::vector<double> factors(static_cast<std::size_t>(info.values));
  Value read;
  for (double& factor : factors) {
    bytes.number({Kind::Real, 4}, read);
    if (read.kind == Kind::NotFinite) bytes.fail({"must be finite"});
    factor = read.number;
    if (factor > 0.0) continue;
    bytes.fail({"must hold factors above 0, got ", factor, "; is the download unfinished?"});
  }
  return factors;
}

POSENC_DETAIL_COLD inline void add_tensors(Bytes& bytes, std::uint64_t count,
                                           std::uint64_t alignment, Tensors& tensors) {
  const std::array wanted{&tensors.rope_freqs, &tensors.short_factors, &tensors.long_factors};
  std::array<TensorInfo, 3> found{};
  TensorInfo last;
  for (std::uint64_t index = 0; index < count; ++index) {
    const TensorInfo info = read_tensor_info(bytes, index);
    tensors.is_empty = false;
    if (info.name == "position_embd.weight") tensors.table_rows = info.rows;
    if (info.name == "enc.blk.1.attn_rel_b.weight") tensors.has_bias_per_layer = true;
    // Ollama gives a Phi-3 without LongRoPE two tensors of no factors.
    for (std::size_t i = 0; i < wanted.size() && info.values > 0; ++i) {
      if (info.name != wanted[i]->name) continue;
      if (*wanted[i] || !found[i].name.empty()) bytes.fail({"is listed more than once"});
      found[i] = info;
    }
    if (info.end > last.end) last = info;
  }
  const std::uint64_t start = (bytes.offset + alignment - 1) / alignment * alignment;
  if (last.end > 0 && start + last.end > bytes.size) {
    bytes.origin.fail({"the file is truncated: it has ", bytes.size, " bytes, but the tensor ",
                       shown_name(last.name), " ends at byte ", start + last.end});
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!found[i].name.empty()) wanted[i]->divisors = read_factors(bytes, found[i], start);
  }
}

/// Reads one file's keys, and adds what its tensors hold to `tensors`.
POSENC_DETAIL_COLD inline Metadata read_part(Bytes bytes, Tensors& tensors) {
  check_signature(bytes);
  const std::uint64_t tensor_count = bytes.integer(8);
  const std::uint64_t key_count = bytes.integer(8);
  bytes.spend(bytes.limits.tensors, tensor_count);
  bytes.spend(bytes.limits.keys, key_count);
  Metadata keys{bytes.origin};
  for (std::uint64_t index = 0; index < key_count; ++index) {
    Value& value = keys.root->add(bytes.name("key", index));
    bytes.subject = shown_name(value.key);
    bytes.value(value);
    const Value*& known = keys.values[value.key];
    if (known != nullptr) value.kind = Kind::Repeated;
    known = &value;
  }
  const Field alignment = keys["general.alignment"];
  add_tensors(bytes, tensor_count,
              static_cast<std::uint64_t>(alignment ? alignment.whole(1, 1 << 30) : 32), tensors);
  return keys;
}

POSENC_DETAIL_COLD inline Metadata read_file(std::string_view call,
                                             const std::filesystem::path& path, Limits& limits,
                                             Tensors& tensors) {
  const Origin origin{call, name_of(path)};
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    if (const std::string name = gguf_file_in(path); !name.empty()) {
      origin.fail({"this is a folder; name a GGUF file in it, such as ", in_quotes(name)});
    }
    origin.fail(
        {"this is a folder with no GGUF model; for a config.json use posenc::hf::read_model"});
  }
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) origin.fail({"cannot be opened: ", error.message()});
  std::ifstream stream(path, std::ios::binary);
  if (!stream) origin.fail({"cannot be read as a file"});
  return read_part({origin, stream, size, limits}, tensors);
}

/// How the name of one part of a split model ends.
POSENC_DETAIL_COLD inline std::filesystem::path::string_type part_suffix(std::int64_t number,
                                                                         std::int64_t parts) {
  std::array<char, 48> text{};
  const int length = std::snprintf(text.data(), text.size(), "-%05d-of-%05d.gguf",
                                   static_cast<int>(number + 1), static_cast<int>(parts));
  return {text.data(), text.data() + length};
}

/// Reads a model from any of its parts. The first has its keys, and any may have a tensor that
/// matters.
POSENC_DETAIL_COLD inline Metadata read_files(std::string_view call, std::filesystem::path path,
                                              Tensors& tensors) {
  namespace fs = std::filesystem;
  Limits limits;
  Metadata keys = read_file(call, path, limits, tensors);
  const std::int64_t parts = keys["split.count"] ? keys["split.count"].whole(0, 65'535) : 1;
  if (parts <= 1) return keys;

  const std::int64_t given = keys["split.no"].whole(0, parts - 1);
  const auto suffix = part_suffix(given, parts);
  const auto is_named = [&] { return path.native().ends_with(suffix); };
  const auto part = [&](std::int64_t number) {
    auto name = path.native();
    return fs::path(
        name.replace(name.size() - suffix.size(), suffix.size(), part_suffix(number, parts)));
  };
  std::error_code error;
  // Links are followed one at a time, since a download cache's last link leads to a bare hash.
  while (!(is_named() && fs::exists(part(given == 0 ? 1 : 0), error))) {
    const fs::path target = fs::read_symlink(path, error);
    if (error) break;
    if (is_named() && !target.native().ends_with(suffix)) break;
    path = path.parent_path() / target;
  }
  if (!is_named()) {
    keys["split.count"].fail({"is ", parts, ", so the file's name must end in ", name_of(suffix),
                              " for the other parts to be found"});
  }
  for (std::int64_t number = 0; number < parts; ++number) {
    if (number == given) continue;
    Metadata other = read_file(call, part(number), limits, tensors);
    if (other["split.count"].number() != static_cast<double>(parts) ||
        other["split.no"].whole(0, parts - 1) != number) {
      other["split.no"].fail({"and split.count do not agree with the file's name"});
    }
    if (number == 0) keys = std::move(other);
  }
  return keys;
}

}  // namespace posenc::detail::models::gguf
