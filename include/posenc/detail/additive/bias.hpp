// The four terms that are added to scores, and the one driver that adds any of them.
//
// A matrix is walked in its storage order, so a column-major one is transposed first. "Rows" and
// "columns" below are those of that walk, and a distance is a column's position minus a row's.
// Every Bias has:
//
//     Bias of(sequence, head, transposed)          the same, for one matrix
//     Id id(position)                              what it needs to know of a position
//     auto row(index, its Id)                      the definition, as a function of a column's Id
//
// One that is trained also has `entry(row's Id, column's Id)`, its place in the table. One that is
// a function of the distance also has:
//
//     void write_run<W>(index, first, to, count)   for the distances first, first + 1, ...
//
// If it is the same function in every row, it has two more:
//
//     bool takes_lists()                           whether it can be made into a Bias::Listed
//     void Listed::add(offsets, own, to, count)    for the distances offsets[i] - own
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "posenc/detail/additive/tables.hpp"
#include "posenc/detail/simd/kernels.hpp"

namespace posenc::detail {

/// Scores of batch x queries x heads x keys, and the checked positions of both sides.
template <class D>
struct Scores {
  template <class Written>
  Scores(const char* call, const BatchView<D>& given, const Positions& q, const Positions& k,
         const Written& written)
      : view(given),
        queries(batch_positions(call, q, given.batch, given.tokens)),
        keys(batch_positions(call, k, given.batch, given.channels)) {
    queries.require_apart_from(call, written);
    keys.require_apart_from(call, written);
  }

  void require_whole(const char* call) const {
    queries.require_whole(call);
    keys.require_whole(call);
  }

  BatchView<D> view;
  PositionReader queries;
  PositionReader keys;
};

/// Part of one matrix of scores, with the positions of its rows and columns.
template <class D>
struct ScoreBlock : View<D> {
  Tokens down;
  Tokens across;

  [[nodiscard]] ScoreBlock part(Index row, Index col, Index height, Index width) const {
    return {this->block(row, col, height, width), down.from(row), across.from(col)};
  }
};

/// Writes or adds `value_of(i)` to element i of one row, a strip at a time.
template <Write W, class D, class ValueOf>
void write_each(View<D> to, const ValueOf& value_of) {
  Scratch<Compute<D>, tuning::bias_strip> space;
  for (Index col = 0; col < to.cols; col += tuning::bias_strip) {
    const View<Compute<D>> values = space.view(1, (std::min)(tuning::bias_strip, to.cols - col));
    POSENC_DETAIL_UNROLL_BY_4
    for (Index i = 0; i < values.cols; ++i) values.data[i] = value_of(col + i);
    transfer_by_rows<W>(values.read_only(), to.middle_cols(col, values.cols));
  }
}

/// ALiBi: slope * |distance|, multiplied in double and rounded to C.
template <class C>
struct LinearBias {
  const double* slopes;  // with their sign and scale

  using Listed = LinearBias;

  static bool takes_lists() { return true; }
  static Position id(Position position) { return position; }

  [[nodiscard]] LinearBias of(Index /*sequence*/, Index head, bool /*transposed*/) const {
    return {slopes + head};
  }

  [[nodiscard]] auto row(Index /*index*/, Position own) const {
    return [slope = *slopes, own](Position other) {
      return static_cast<C>(product(slope, pinned(distance_between(own, other))));
    };
  }

  template <Write W, class D>
  void write_run(Index /*index*/, std::int64_t first, D* to, Index count) const {
    write_linear_bias<W>({nullptr, -static_cast<double>(first), *slopes}, to, count);
  }

  template <class D>
  void add(const std::int32_t* offsets, std::int64_t own, D* to, Index count) const {
    write_linear_bias<Write::Add>({offsets, static_cast<double>(own), *slopes}, to, count);
  }
};

/// T5: an entry for each bucket. A side, behind the query or ahead of it, is a list of bands of
/// distance.
template <class S>
struct BucketBias {
  using C = Compute<S>;

  View<const S> weights;
  const std::int64_t* starts;  // the first distance of each band
  Index last_band;
  bool causal;
  bool rows_are_keys = false;

  /// From this distance on, either way, the bucket no longer changes.
  [[nodiscard]] std::int64_t reach() const { return starts[last_band]; }
  [[nodiscard]] bool takes_lists() const { return reach() <= tuning::max_bias_reach; }
  static std::int64_t id(Position position) { return position.whole; }

  [[nodiscard]] BucketBias of(Index /*sequence*/, Index head, bool transposed) const {
    return {weights.middle_cols(head, 1), starts, last_band, causal, transposed};
  }

  [[nodiscard]] Index band_of(std::int64_t distance) const {
    if (distance <= -reach() || distance >= reach()) return last_band;
    return std::upper_bound(starts, starts + last_band, std::abs(distance)) - starts - 1;
  }

  [[nodiscard]] Index bucket(std::int64_t distance, Index band) const {
    if (rows_are_keys ? distance >= 0 : distance <= 0) return band;
    return causal ? 0 : last_band + 1 + band;
  }

  [[nodiscard]] Index entry(std::int64_t own, std::int64_t other) const {
    return bucket(other - own, band_of(other - own));
  }

  [[nodiscard]] auto row(Index /*index*/, std::int64_t own) const {
    return [this, own](std::int64_t other) { return load_one(weights.at(entry(own, other), 0)); };
  }

  /// A run goes down through the bands of one side to a distance of 0, and then up through those of
  /// the other. Each band is one value.
  template <Write W, class D>
  void write_run(Index /*index*/, std::int64_t first, D* to, Index count) const {
    for (Index band = band_of(first), i = 0; i < count; band += first + i <= 0 ? -1 : 1) {
      std::int64_t end = first + count;
      if (first + i <= 0) end = 1 - starts[band];
      if (first + i > 0 && band < last_band) end = starts[band + 1];
      const auto length = static_cast<Index>((std::min<std::int64_t>)(end - first, count)) - i;
      write_constant<W>(load_one(weights.at(bucket(first + i, band), 0)), to + i, length);
      i += length;
    }
  }

  /// The bias of every distance within reach, to look up.
  class Listed {
   public:
    explicit Listed(const BucketBias& bias) : reach_(static_cast<std::int32_t>(bias.reach())) {
      bias.write_run<Write::Assign>(0, -reach_, table_, 2 * reach_ + 1);
    }

    template <class D>
    void add(const std::int32_t* offsets, std::int64_t own, D* to, Index count) const {
      // A row that is further off than this is out of reach of every offset all the same.
      constexpr std::int64_t bound = 2 * std::int64_t{max_key_offset};
      const LookedUpBiasRow<C> row{offsets,
                                   static_cast<std::int32_t>(std::clamp(own, -bound, bound)),
                                   table_ + reach_, reach_};
      add_looked_up_bias(row, to, count);
    }

   private:
    C table_[2 * tuning::max_bias_reach + 1];
    std::int32_t reach_;
  };
};

/// Swin and BEiT: an entry for each offset in y and x. The table is a grid of (2 height - 1) lines
/// of (2 width - 1) entries, and its centre is the offset (0, 0).
///
/// A patch's grid index is y * line() + x, as if the window were as wide as that grid. The row of
/// two patches is then the centre plus the difference of their grid indices. A class token adds
/// three rows after the grid: for it as the query, as the key, and as both.
template <class S>
struct Window {
  Index height;
  Index width;
  Index class_tokens;  // 0 or 1, before the patches
  View<const S> weights;
  bool rows_are_keys = false;

  [[nodiscard]] Window of(Index /*sequence*/, Index head, bool transposed) const {
    return {height, width, class_tokens, weights.middle_cols(head, 1), transposed};
  }

  [[nodiscard]] Index line() const { return 2 * width - 1; }
  [[nodiscard]] Index offsets() const { return (2 * height - 1) * line(); }
  [[nodiscard]] Index centre() const { return offsets() / 2; }

  /// How far an entry moves in memory when the column's grid index grows by one.
  [[nodiscard]] Index stride() const {
    return rows_are_keys ? weights.row_stride : -weights.row_stride;
  }

  /// The grid index, or -1 for the class token.
  [[nodiscard]] Index id(Position token) const {
    const Index patch = static_cast<Index>(token.whole) - class_tokens;
    return patch < 0 ? -1 : patch + patch / width * (width - 1);
  }

  [[nodiscard]] Index entry(Index own, Index other) const {
    const Index query = rows_are_keys ? other : own;
    const Index key = rows_are_keys ? own : other;
    if (query < 0) return offsets() + (key < 0 ? 2 : 0);
    return key < 0 ? offsets() + 1 : centre() + query - key;
  }

  /// The entries for the patches are evenly spaced, and are all one for the class token.
  [[nodiscard]] auto row(Index /*index*/, Index own) const {
    const S* for_class = weights.at(entry(own, -1), 0);
    const S* first = weights.at(entry(own, 0), 0);
    return [for_class, first, step = own < 0 ? 0 : stride()](Index other) {
      return load_one(other < 0 ? for_class : first + other * step);
    };
  }
};

/// The column of each distance from `lowest` to `highest`. A distance outside that range gets the
/// column of the nearer end.
struct DistanceColumns {
  std::int64_t lowest;
  std::int64_t highest;
  std::vector<std::int32_t> columns{};
  bool consecutive = true;  // the columns are 0, 1, 2, ...

  [[nodiscard]] std::int32_t of(std::int64_t distance) const {
    return columns[static_cast<std::size_t>(std::clamp(distance, lowest, highest) - lowest)];
  }
};

/// Relative logits: an entry for each distance, in a table that each row has for itself. So it is
/// never transposed. If the logits belong to the keys, the caller transposes the scores.
template <class S>
struct LogitBias {
  const DistanceColumns& map;
  const BatchView<const S>& all;
  View<const S> logits{};

  static std::int64_t id(Position position) { return position.whole; }

  [[nodiscard]] LogitBias of(Index sequence, Index head, bool /*transposed*/) const {
    return {map, all, all.matrix(sequence, head)};
  }

  [[nodiscard]] Index entry(std::int64_t own, std::int64_t other) const {
    return map.of(other - own);
  }

  [[nodiscard]] auto row(Index index, std::int64_t own) const {
    return [this, own, values = logits.middle_rows(index, 1)](std::int64_t other) {
      return load_one(values.at(0, entry(own, other)));
    };
  }

  /// A run has three parts: the distances below the map all get its first logit, those within it
  /// are looked up, and those above it all get its last. If the map's columns are consecutive, the
  /// middle part is a slice of the logits, which is all that Transformer-XL's "relative shift"
  /// does.
  template <Write W, class D>
  void write_run(Index index, std::int64_t first, D* to, Index count) const {
    const auto within = static_cast<Index>(std::clamp<std::int64_t>(map.lowest - first, 0, count));
    const auto after =
        static_cast<Index>(std::clamp<std::int64_t>(map.highest + 1 - first, 0, count));
    const View<const S> own = logits.middle_rows(index, 1);
    if (within > 0) write_constant<W>(load_one(own.at(0, map.columns.front())), to, within);
    if (after > within) {
      const std::int32_t* columns = map.columns.data() + (first + within - map.lowest);
      look_up<W>(own, columns, View<D>{to + within, 1, after - within});
    }
    if (after < count)
      write_constant<W>(load_one(own.at(0, map.columns.back())), to + after, count - after);
  }

  template <Write W, class D>
  POSENC_DETAIL_INLINE void look_up(View<const S> own, const std::int32_t* columns,
                                    View<D> to) const {
    if (map.consecutive && own.row_major())
      return transfer_by_rows<W>(own.middle_cols(*columns, to.cols), to);
    if constexpr (std::is_same_v<S, Compute<D>>) {
      if (own.row_major()) return write_gathered<W>(own.data, columns, to.data, to.cols);
    }
    write_each<W>(to, [&](Index i) { return load_one(own.at(0, columns[i])); });
  }
};

/// scores(q, k) += the bias between the positions of query q and key k, for each head.
template <class D, class Bias>
void add_bias(const Scores<D>& scores, const Bias& bias, ExecutorRef executor);

/// Adds each score of the blocks `block_of(0)` to `block_of(blocks - 1)` to its entry of `sums`,
/// which is one column. An entry may collect most of a matrix, which would swamp a narrow running
/// sum, so the totals are doubles. They are on the stack, and a long column takes several passes.
template <class D, class Bias, class BlockOf>
void add_gradient(View<D> sums, const Bias& bias, Index blocks, const BlockOf& block_of) {
  Scratch<double, tuning::totals_per_pass> totals;
  for (Index first = 0; first < sums.rows; first += tuning::totals_per_pass) {
    const Index count = (std::min)(tuning::totals_per_pass, sums.rows - first);
    std::fill_n(totals.data(), count, 0.0);
    for (Index block = 0; block < blocks; ++block) {
      const auto x = block_of(block);
      for (Index row = 0; row < x.rows; ++row) {
        const auto own = bias.id(x.down.at(row));
        for (Index col = 0; col < x.cols; ++col) {
          const Index i = bias.entry(own, bias.id(x.across.at(col))) - first;
          if (i >= 0 && i < count) totals[i] += static_cast<double>(load_one(x.at(row, col)));
        }
      }
    }
    for (Index i = 0; i < count; ++i) {
      D* sum = sums.at(first + i, 0);
      store_one(sum, load_one(sum) + static_cast<Compute<D>>(totals[i]));
    }
  }
}

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

template <class Bias>
concept SameInEveryRow = requires {
  typename Bias::Listed;
};

/// Distances below this are exact in a double, with room for the length of a run.
inline constexpr std::int64_t max_vector_distance = std::int64_t{1} << 52;

/// The path for any bias, positions and strides. The columns' ids are made once for all the rows.
template <Write W, class D, class Bias>
POSENC_DETAIL_NOINLINE void write_by_definition(const ScoreBlock<D>& x, const Bias bias) {
  Scratch<decltype(bias.id({})), tuning::bias_strip> ids;
  for (Index col = 0; col < x.cols; col += tuning::bias_strip) {
    const Index width = (std::min)(tuning::bias_strip, x.cols - col);
    for (Index i = 0; i < width; ++i) ids[i] = bias.id(x.across.at(col + i));
    for (Index row = 0; row < x.rows; ++row) {
      const auto value = bias.row(x.down.first + row, bias.id(x.down.at(row)));
      write_each<W>(x.block(row, col, 1, width), [&](Index i) { return value(ids[i]); });
    }
  }
}

/// The path for columns at consecutive positions.
///
/// Where the rows are consecutive too, and have the same function, each row's bias is that of the
/// row above, moved one column to the right. So the bias of every distance is made once, as one
/// long row, and a view of it with a row stride of -1 is the whole tile.
template <Write W, class D, class Bias>
POSENC_DETAIL_NOINLINE void write_to_run(const ScoreBlock<D> x, const Bias bias) {
  const std::int64_t first_col = x.across.at(0).whole;
  for (Index row = 0, height = 1; row < x.rows; row += height) {
    const std::int64_t distance = first_col - x.down.at(row).whole;
    if constexpr (SameInEveryRow<Bias>)
      height = x.down.run_length(row, (std::min)(tuning::bias_tile_rows, x.rows - row));
    if (std::abs(distance) >= max_vector_distance) {
      write_by_definition<W>(x.part(row, 0, height, x.cols), bias);
    } else if (height == 1) {
      bias.template write_run<W>(x.down.first + row, distance, x.at(row, 0), x.cols);
    } else if constexpr (SameInEveryRow<Bias>) {
      Scratch<Compute<D>, tuning::bias_tile_rows + tuning::bias_tile_cols> values;
      for (Index col = 0; col < x.cols; col += tuning::bias_tile_cols) {
        const Index width = (std::min)(tuning::bias_tile_cols, x.cols - col);
        bias.template write_run<Write::Assign>(0, distance + col - (height - 1), values.data(),
                                               width + height - 1);
        transfer_by_rows<W, Compute<D>>({&values[height - 1], height, width, -1, 1},
                                        x.block(row, col, height, width));
      }
    }
  }
}

/// Whole positions as 32-bit offsets from `base`, which it sets. Returns false if they are too far
/// apart for that.
inline bool write_offsets(const Tokens& tokens, Index count, std::int64_t& base,
                          std::int32_t* offsets) {
  const PositionList& list = tokens.reader.list();
  base = tokens.at(0).whole;
  const auto from_dense = [&]<class Id>(Id id_base) {
    return write_key_offsets(reinterpret_cast<const Id*>(list.ids.at(tokens.index(0), 0)), id_base,
                             offsets, count);
  };
  if (!list.dense_integers()) {
    bool fit = true;
    for (Index i = 0; i < count; ++i) {
      const std::int64_t offset = tokens.at(i).whole - base;
      offsets[i] = static_cast<std::int32_t>(offset);
      fit = fit && std::abs(offset) < max_key_offset;
    }
    return fit;
  }
  if (list.id_bytes() == 8) return from_dense(static_cast<std::uint64_t>(base));
  // The subtraction wraps at 32 bits, so an id at one end of its type would look close to a base
  // at the other. The base is therefore kept away from both ends.
  const std::int64_t lowest = list.unsigned_32 ? 0 : INT32_MIN;
  base = std::clamp(base, lowest + max_key_offset, lowest + UINT32_MAX - max_key_offset);
  return from_dense(static_cast<std::uint32_t>(base));
}

/// The path for columns at listed positions. They are narrowed to 32 bits once, for all the rows.
template <class D, class Bias>
POSENC_DETAIL_NOINLINE void add_to_list(const ScoreBlock<D>& x, const Bias& bias) {
  const typename Bias::Listed listed(bias);
  Scratch<std::int32_t, tuning::bias_keys_per_pass> offsets;
  for (Index col = 0; col < x.cols; col += tuning::bias_keys_per_pass) {
    const Index width = (std::min)(tuning::bias_keys_per_pass, x.cols - col);
    std::int64_t base = 0;
    if (!write_offsets(x.across.from(col), width, base, offsets.data())) {
      write_by_definition<Write::Add>(x.part(0, col, x.rows, width), bias);
      continue;
    }
    for (Index row = 0; row < x.rows; ++row) {
      const std::int64_t own = x.down.at(row).whole - base;
      if (std::abs(own) < max_vector_distance) {
        listed.add(offsets.data(), own, x.at(row, col), width);
      } else {
        write_by_definition<Write::Add>(x.part(row, col, 1, width), bias);
      }
    }
  }
}

/// Picks the path of a function of the distance. A list is cut into runs where it has them.
template <Write W = Write::Add, class D, class Bias>
void write_by_distance(const ScoreBlock<D>& x, const Bias& bias) {
  const PositionReader& cols = x.across.reader;
  const auto fraction = cols.common_fraction();
  if (!x.row_major() || !fraction || fraction != x.down.reader.common_fraction())
    return write_by_definition<W>(x, bias);
  const bool in_runs = cols.is_run() || cols.wrap() > 0;
  if constexpr (SameInEveryRow<Bias>) {
    if (!in_runs && bias.takes_lists()) return add_to_list(x, bias);
  }
  for (Index col = 0, width = 0; col < x.cols; col += width) {
    width = x.across.run_length(col, x.cols - col);
    if (in_runs || width >= tuning::min_bias_run) {
      write_to_run<W>(x.part(0, col, x.rows, width), bias);
    } else {
      width = (std::min)(tuning::bias_strip, x.cols - col);
      write_by_definition<W>(x.part(0, col, x.rows, width), bias);
    }
  }
}

template <class D, SameInEveryRow Bias>
void add_to_block(const ScoreBlock<D>& x, const Bias& bias) {
  write_by_distance(x, bias);
}

/// Where the rows of the scores are not contiguous, the logits are looked up by rows all the same,
/// into a tile, which is transposed as it is added.
template <class D, class S>
POSENC_DETAIL_NOINLINE void add_to_block(const ScoreBlock<D>& x, const LogitBias<S>& bias) {
  using C = Compute<D>;
  if (x.row_major()) return write_by_distance(x, bias);
  constexpr Index height = tuning::transposed_side;
  constexpr Index width = tuning::logit_tile_bytes / height / Index{sizeof(C)};
  Scratch<C, height * width> space;
  for (Index col = 0; col < x.cols; col += width) {
    for (Index row = 0; row < x.rows; row += height) {
      const View<C> tile =
          space.view((std::min)(height, x.rows - row), (std::min)(width, x.cols - col));
      write_by_distance<Write::Assign>(ScoreBlock<C>{tile, x.down.from(row), x.across.from(col)},
                                       bias);
      transfer_block<Write::Add>(tile.read_only(), x.block(row, col, tile.rows, tile.cols));
    }
  }
}

/// The strip below, with the room that it moves through, takes two entries for each patch.
template <class C>
inline constexpr Index max_sliced_patches = tuning::window_strip_bytes / 2 / Index{sizeof(C)};

/// Consecutive patches on both sides, from `first_row` and `first_col` on.
///
/// Take the rows whose patches have one x. From the table they need only `width` neighbouring
/// entries of each line. With those laid end to end as a strip, each such row's whole bias is a
/// slice of the strip, which starts `width` entries before that of the patch above:
///
///     3 x 2 window, x = 0    strip    a b c d e f g h i j
///                            y = 0            e f g h i j
///                            y = 1        c d e f g h
///                            y = 2    a b c d e f
///
/// For the next x, every line of the strip moves one entry to the right: it loses its last entry
/// and gains a first. So the strip starts one element earlier, and each line's new entry replaces
/// the one that the line before has lost. Every entry of the table is read once.
template <class D, class S>
POSENC_DETAIL_NOINLINE void add_window_by_slices(View<D> scores, Index first_row, Index first_col,
                                                 const Window<S> window) {
  using C = Compute<D>;
  const Index width = window.width;
  const Index stride = window.stride();
  // The entry in the middle of the first line that the strip takes, where the offset in x is 0.
  const S* first_line =
      window.weights.at(window.centre(), 0) - (window.height - 1) * window.line() * stride;
  Scratch<C, 2 * max_sliced_patches<C>> space;
  // The rounds before x = 0 only fill the first strip.
  for (Index x = 1 - width; x < width; ++x) {
    C* strip = &space[width - 1 - x];
    for (Index line = 0; line < 2 * window.height - 1; ++line)
      strip[line * width] = load_one(first_line + (line * window.line() - x) * stride);
    if (x < 0) continue;
    // The first row of scores whose patch has this x. The others follow `width` rows apart.
    const Index y = divide_up(first_row - x, width);
    const Index row = y * width + x - first_row;
    if (row >= scores.rows) continue;
    const Index count = divide_up(scores.rows - row, width);
    transfer_by_rows<Write::Add, C, D>(
        {strip + (window.height - 1 - y) * width + first_col, count, scores.cols, -width, 1},
        {scores.at(row, 0), count, scores.cols, width * scores.row_stride, scores.col_stride});
  }
}

/// Runs of patches are added as slices, and the class token's row and column apart from them.
template <class D, class S>
void add_to_block(const ScoreBlock<D>& x, const Window<S>& window) {
  // Slicing reads the whole table, so it pays only if there are more scores than entries. That also
  // rules out a side that is the class token alone.
  const bool slices = x.down.reader.is_run() && x.across.reader.is_run() &&
                      window.height * window.width <= max_sliced_patches<Compute<D>> &&
                      x.rows * x.cols > window.offsets() + 1;
  if (!slices) return write_by_definition<Write::Add>(x, window);
  // In a run, only the first token can be the class token. Every patch has the same entry with it.
  const Index first_row = static_cast<Index>(x.down.at(0).whole) - window.class_tokens;
  const Index first_col = static_cast<Index>(x.across.at(0).whole) - window.class_tokens;
  const Index top = first_row < 0 ? 1 : 0;
  const Index left = first_col < 0 ? 1 : 0;
  const auto add_entry = [&](Index own, Index other, View<D> to) {
    if (to.empty()) return;
    const S* entry = window.weights.at(window.entry(own, other), 0);
    transfer_by_rows<Write::Add, S>({entry, to.rows, to.cols, 0, 0}, to);
  };
  add_entry(-1, -1, x.block(0, 0, top, left));
  add_entry(-1, 0, x.block(0, left, top, x.cols - left));
  add_entry(0, -1, x.block(top, 0, x.rows - top, left));
  add_window_by_slices(x.block(top, left, x.rows - top, x.cols - left), first_row + top,
                       first_col + left, window);
}

template <class D, class Bias>
void add_bias(const Scores<D>& scores, const Bias& bias, ExecutorRef executor) {
  constexpr bool transposable = !requires(Bias given) { given.logits; };
  for_each_matrix(scores.view, scores.queries, executor,
                  [&](Index sequence, Index head, View<D> x, const Tokens& queries) {
                    const Tokens keys = Tokens::of(scores.keys, sequence, x.cols);
                    const bool transposed = transposable && x.column_major();
                    add_to_block(transposed ? ScoreBlock<D>{x.transposed(), keys, queries}
                                            : ScoreBlock<D>{x, queries, keys},
                                 bias.of(sequence, head, transposed));
                  });
}

#endif  // POSENC_DETAIL_DEFINE_ENCODERS

}  // namespace posenc::detail
