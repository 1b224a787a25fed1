// What a reader finds out about one stack of layers, whichever file it came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "posenc/detail/bias/buckets.hpp"
#include "posenc/detail/models/family.hpp"
#include "posenc/detail/models/origin.hpp"
#include "posenc/detail/models/query_scale.hpp"
#include "posenc/detail/models/rotary.hpp"
#include "posenc/encoders/alibi.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/frequencies/sinusoidal_options.hpp"
#include "posenc/models/tables.hpp"
#include "posenc/models/unapplied.hpp"
#include "posenc/positions/grid_positions.hpp"

namespace posenc::detail::models {

/// Keeps a table's row count, with its reserved rows, within a 32-bit Index.
inline constexpr int max_table_rows = (1 << 30) - 1;

struct Layer {
  std::optional<Index> rope{};  ///< An index into Description::ropes.
  Heads heads{};
  bool scales_queries = false;
  std::optional<GridOptions> grid{};
};

struct AlibiBias {
  Index heads = 0;
  ALiBiOptions options{};
};

struct SinusoidalTable {
  Index dim = 0;
  SinusoidalOptions options{};
};

struct Description {
  std::string type{};
  std::vector<Layer> layers{};
  std::vector<Rotary> ropes{};
  QueryScale query_scale{};
  std::optional<AlibiBias> alibi{};
  std::optional<SinusoidalTable> sinusoidal{};
  std::optional<LearnedTable> learned{};
  std::optional<T5Table> t5{};
  std::int64_t first_position = 0;
  std::vector<Unapplied> unapplied{};
  std::shared_ptr<const Description> encoder{};

  /// A layer with this RoPE, which joins `ropes` unless an equivalent one is there.
  /// `leading` channels come before it in each head.
  Layer rotating_layer(const Origin& origin, Rotary rotary, Index leading) {
    checked_frequencies(origin, rotary);
    const Heads heads{.stride = leading + rotary.head_dim, .offset = leading};
    std::size_t index = 0;
    while (index < ropes.size() && !turn_alike(origin, ropes[index], rotary)) ++index;
    if (index == ropes.size()) ropes.push_back(std::move(rotary));
    Index channels = 0;
    for (const Rotary& rope : ropes) channels += rope.head_dim;
    // Otherwise a short file could ask for gigabytes of tables.
    if (channels > max_width) {
      origin.fail({"the model's different RoPEs are limited to ", max_width, " channels in all"});
    }
    return {.rope = static_cast<Index>(index), .heads = heads};
  }

  /// Call it once the layers are known.
  void scale_queries(const QueryScale& scale) {
    query_scale = scale;
    for (Layer& layer : layers) layer.scales_queries = !(scale.skips_rope_layers && layer.rope);
  }

  void add_notes(const Family& family) {
    for (const Note& note : family.notes) {
      if (!note.name.empty())
        unapplied.push_back({std::string(note.name), std::string(note.effect)});
    }
  }

  /// Runs T5Bias's own checks on a table of that shape.
  void add_t5_table(const Origin& origin, const T5Table& table) {
    const bool causal = table.direction == T5Direction::Causal;
    origin.checked(
        [&] { return Buckets("T5Bias", table.buckets, causal, table.options.max_distance); });
    t5 = table;
  }
};

}  // namespace posenc::detail::models
