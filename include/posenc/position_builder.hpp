/// \file
/// The position ids of a batch or a prompt, built piece by piece.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/grid.hpp"
#include "posenc/positions.hpp"

namespace posenc {

/// How `append_mask` numbers a padded sequence.
struct MaskOptions {
  std::int64_t start = 0;    ///< The position of the first real token.
  std::int64_t padding = 0;  ///< The position that masked tokens get.
};

/// Where `append_grid` puts an image or a video, and how it lists the patches. Frame f has the time
/// `start + f * frame_step * time_scale`, which a builder of whole numbers rounds down.
template <class Id>
struct BasicPatchOptions {
  /// The position of the first patch, on every axis. It is the builder's `next()` if unset. Right
  /// after another grid it is required, since a prompt goes on there and a tower starts again at 0.
  std::optional<Id> start{};

  /// Lists the patches by blocks of `merge` x `merge`, as Qwen2-VL's vision tower takes them. Their
  /// number stays the same. Leave it at 1 for a prompt, which holds one token per block, and divide
  /// the grid's sides by `spatial_merge_size` instead.
  Index merge = 1;

  Index frames = 1;  ///< The t of `grid_thw`, from 1 to 65,536.

  /// Qwen2.5-VL's `tokens_per_second * second_per_grid_ts`, or the Omni models' `second_per_grids`.
  double frame_step = 1.0;

  /// Rounds each factor of a time, and each product, to `float`, as the models do. Without that, a
  /// time that is close to a whole number can come out one position apart from theirs.
  bool float_times = true;

  double time_scale = 1.0;  ///< The Omni models' `position_id_per_seconds`.

  /// A video's sound, whose tokens count up from `start` on every axis. They are listed among the
  /// patches, in the order of time, as in Qwen3-Omni.
  Index audio_tokens = 0;

  /// Makes the patches and the sound take turns of this many positions instead, as in Qwen2.5-Omni,
  /// where it is `position_id_per_seconds * seconds_per_chunk`.
  std::optional<Index> chunk{};
};

/// Builds the position ids of a batch or a prompt piece by piece, and converts to `Positions`. Use
/// it as `PositionBuilder` or `FloatPositionBuilder`.
///
/// `clear()` keeps the memory, so a builder that is reused stops allocating. Each `append_` call
/// returns the builder, so that calls can be chained, and one that fails appends nothing. The ids
/// may take 1 GiB.
template <class Id>
class BasicPositionBuilder {
  static_assert(std::is_same_v<Id, std::int64_t> || std::is_same_v<Id, float>);

 public:
  /// `axes` is from 1 to 8: 2 for (row, column), and 3 for M-RoPE's (time, row, column). Text gets
  /// the same position on every axis.
  explicit BasicPositionBuilder(int axes = 1) : axes_(axes) {
    detail::require_within("PositionBuilder", "axes", axes, 1, detail::max_axes);
  }

  /// Appends one sequence, or a prompt's piece of text, at `start`, `start + 1`, and so on. Pass
  /// `next()` to go on from the last piece.
  BasicPositionBuilder& append_run(Id start, Index tokens) {
    return append_sequences("PositionBuilder::append_run", 1, [&](Index) {
      return Sequence{start, tokens};
    });
  }

  /// Appends one padded sequence, from a list with 1 for each real token and 0 for padding. The
  /// real tokens count up, wherever the padding lies, so the mask 0 0 1 1 1 gives 0 0 0 1 2.
  template <class Mask>
  BasicPositionBuilder& append_mask(const Mask& mask, const MaskOptions& options = {}) {
    const char* call = "PositionBuilder::append_mask";
    const auto tokens = static_cast<Index>(std::size(mask));
    const auto start = static_cast<Id>(options.start);
    const auto padding = static_cast<Id>(options.padding);
    check_count(call, "tokens", tokens);
    Index real_tokens = 0;
    for (Index token = 0; token < tokens; ++token) {
      // An additive mask, 0 for real tokens and very negative for padding, would read inside out.
      const double flag = detail::mask_at(mask, token);
      if (!detail::is_finite(flag) || (flag != 0.0 && flag != 1.0))
        detail::fail(call, {"a mask holds 1 for a real token and 0 for padding, got ", flag});
      if (flag != 0.0) ++real_tokens;
    }
    check_span(call, padding, 1);
    check_span(call, start, real_tokens);
    const Ids retired = make_room(call, tokens);
    end_ = {start};
    for (Index token = 0; token < tokens; ++token)
      push(detail::mask_at(mask, token) != 0.0 ? end_.next++ : padding);
    return *this;
  }

  /// Appends packed sequences that each start at position 0. `boundaries` is FlashAttention's
  /// `cu_seqlens`, so 0 2 5 gives 0 1 0 1 2.
  template <class Boundaries>
  BasicPositionBuilder& append_packed(const Boundaries& boundaries) {
    return append_between(boundaries, [](Index) { return Id{0}; });
  }

  /// The same, with each sequence starting at its offset, usually the length of its KV cache.
  template <class Boundaries, class Offsets>
  BasicPositionBuilder& append_packed(const Boundaries& boundaries, const Offsets& offsets) {
    if (std::ssize(offsets) + 1 != std::ssize(boundaries)) {
      detail::fail(packed_call, {"there must be one more boundary than offsets, got ",
                                 std::ssize(boundaries), " and ", std::ssize(offsets)});
    }
    return append_between(boundaries,
                          [&](Index i) { return static_cast<Id>(entry(packed_call, offsets, i)); });
  }

  /// Appends sequences of one length, which is 1 when decoding. Each starts at its offset.
  template <class Offsets>
  BasicPositionBuilder& append_batch(const Offsets& offsets, Index tokens_each) {
    const char* call = "PositionBuilder::append_batch";
    check_count(call, "tokens_each", tokens_each);
    return append_sequences(call, std::ssize(offsets), [&](Index i) {
      return Sequence{static_cast<Id>(entry(call, offsets, i)), tokens_each};
    });
  }

  /// Appends an image or a video, frame by frame and row by row. `grid` is the tokens of one frame.
  /// A patch stands at (row, column) on two axes, and at (time, row, column) on three.
  BasicPositionBuilder& append_grid(Grid grid, const BasicPatchOptions<Id>& options = {}) {
    const char* call = "PositionBuilder::append_grid";
    const std::int64_t patches = checked_grid(call, grid, options);
    const std::int64_t sounds = options.audio_tokens;
    const Id start = options.start.value_or(next());
    const auto duration =
        static_cast<std::int64_t>(axes_ == 3 ? time_of(options.frames - 1, options) : 0);
    check_span(call, start, (std::max<std::int64_t>)({duration + 1, grid.rows, grid.cols, sounds}));
    make_room(call, patches + sounds);

    // Patches and sounds take turns of at least one token. Without sound there is one turn.
    const Index per_frame = grid.rows * grid.cols;
    const auto time = [&](Index patch) { return start + time_of(patch / per_frame, options); };
    const auto at = [&](std::int64_t offset) { return start + static_cast<Id>(offset); };
    const Index chunk = sounds > 0 ? options.chunk.value_or(0) : 0;
    for (Index patch = 0, sound = 0, turn = 1; patch < patches || sound < sounds; ++turn) {
      const auto patch_is_due = [&] {
        if (chunk > 0) return time(patch) - start < static_cast<Id>(std::int64_t{turn} * chunk);
        return sound == sounds || time(patch) <= at(sound);
      };
      const auto sound_is_due = [&] {
        return chunk > 0 ? sound < std::int64_t{turn} * chunk : patch == patches || !patch_is_due();
      };
      take_turn(patch, patches, patch_is_due, [&] {
        const auto [row, col] = detail::patch_at(grid, options.merge, patch % per_frame);
        if (axes_ == 3) ids_.push_back(time(patch));
        ids_.push_back(at(row));
        ids_.push_back(at(col));
      });
      take_turn(sound, sounds, sound_is_due, [&] { push(at(sound)); });
    }
    return *this;
  }

  /// Makes room for this many tokens in all, so that appending does not allocate.
  void reserve(Index tokens) {
    const char* call = "PositionBuilder::reserve";
    check_count(call, "tokens", tokens);
    if (tokens > this->tokens()) make_room(call, tokens - this->tokens());
  }

  /// Removes all tokens and sets `next()` to 0, but keeps the memory.
  void clear() {
    ids_.clear();
    end_ = {};
  }

  /// Where the next piece of a prompt starts: one past the largest position, on any axis, of the
  /// last sequence or grid. Of a video with sound, only the last turn counts, as in the models.
  [[nodiscard]] Id next() const { return end_.next; }

  /// One past the largest position of all, which is where decoding starts after a prompt. That is
  /// `next()`, unless a video with sound reached further than the text after it.
  [[nodiscard]] Id past_all() const { return ids_.empty() ? next() : past_largest(0); }

  [[nodiscard]] Index tokens() const { return std::ssize(ids_) / axes_; }
  [[nodiscard]] int axes() const { return axes_; }

  /// The position ids as a row-major array of tokens x axes, valid until the next change.
  [[nodiscard]] std::span<const Id> ids() const& { return ids_; }
  void ids() const&& = delete;  // the span would outlive this temporary

  /// Converts to `Positions` that borrow the ids, and are valid until the next change.
  operator Positions() const POSENC_DETAIL_LIFETIMEBOUND {
    const detail::View<const Id> view{ids_.data(), tokens(), axes_, axes_, 1};
    return Positions(detail::PositionList::of_ids(view));
  }

  BasicPositionBuilder(const BasicPositionBuilder&) = default;
  ~BasicPositionBuilder() = default;

  /// A move leaves the source empty.
  BasicPositionBuilder(BasicPositionBuilder&& other) noexcept
      : ids_(std::move(other.ids_)), axes_(other.axes_), end_(std::exchange(other.end_, {})) {}

  /// Any copy is made before the call, so if memory runs out, this builder stays as it was.
  BasicPositionBuilder& operator=(BasicPositionBuilder other) noexcept {
    ids_.swap(other.ids_);
    axes_ = other.axes_;
    end_ = other.end_;
    return *this;
  }

 private:
  using Ids = std::vector<Id>;

  static constexpr const char* packed_call = "PositionBuilder::append_packed";

  struct Sequence {
    Id start;
    std::int64_t tokens;
  };

  struct End {
    Id next = 0;
    bool of_grid = false;
  };

  template <class List>
  static std::int64_t entry(const char* call, const List& list, Index index) {
    static_assert(detail::IntegerList<List>,
                  "posenc: pass a vector, span, array or Eigen vector of 32- or 64-bit integers");
    return detail::checked_position(call, *detail::column_of(list).at(index, 0)).whole;
  }

  void check_count(const char* call, const char* name, std::int64_t tokens) const {
    detail::checked_rows<Id>(call, name, tokens, axes_);
  }

  /// Checks the first and the last of `count` positions from `start` on.
  static void check_span(const char* call, Id start, std::int64_t count) {
    const std::int64_t first = detail::checked_position(call, start).whole;
    const std::int64_t last = first + (std::max<std::int64_t>)(count - 1, 0);
    detail::checked_position(call, last);
    if constexpr (std::is_same_v<Id, float>) {
      constexpr std::int64_t most = (1 << 24) - 1;  // further out, neighbours may be one float
      detail::require_within(call, "a float position", first < -most ? first : last, -most, most);
    }
  }

  /// Gives the patches of all frames.
  [[nodiscard]] std::int64_t checked_grid(const char* call, Grid grid,
                                          const BasicPatchOptions<Id>& options) const {
    const std::int64_t patches = detail::checked_video(call, grid, options.merge, options.frames);
    if (axes_ != 2 && axes_ != 3) detail::fail(call, {"a grid needs 2 or 3 axes, got ", axes_});
    if (!options.start && end_.of_grid) {
      detail::fail(call, {"a grid right after another needs a start: next() in a prompt, or 0 for "
                          "each image of a vision tower"});
    }
    check_time_factor(call, "frame_step", options.frame_step, options.frames);
    check_time_factor(call, "time_scale", options.time_scale, options.frames);
    check_count(call, "audio_tokens", options.audio_tokens);
    if (options.audio_tokens > 0 && axes_ != 3) detail::fail(call, {"audio_tokens need 3 axes"});
    if (options.chunk) detail::require_at_least(call, "chunk", *options.chunk, 1);
    return patches;
  }

  static void check_time_factor(const char* call, const char* name, const double& value,
                                Index frames) {
    if (!detail::is_finite(value) || value < 0.0 || value > 1e6)
      detail::fail(call, {name, " must be from 0 to 1e6, got ", value});
    if (value == 0.0 && frames > 1)
      detail::fail(call, {"a ", name, " of 0 gives every frame the same time"});
  }

  static Id time_of(Index frame, const BasicPatchOptions<Id>& options) {
    const auto rounded = [&](double value) -> double {
      // Volatile, so that the rounding happens under -ffast-math and in x87's wider registers.
      const volatile auto narrow = static_cast<float>(value);
      return options.float_times ? narrow : value;
    };
    const double unscaled = rounded(static_cast<double>(frame) * rounded(options.frame_step));
    return static_cast<Id>(rounded(unscaled * rounded(options.time_scale)));
  }

  /// Pushes the next of `count` tokens, if any is left, and then those that are due.
  template <class IsDue, class Push>
  void take_turn(Index& token, std::int64_t count, const IsDue& is_due, const Push& push_token) {
    if (token == count) return;
    const Index first = std::ssize(ids_);
    do {
      push_token();
    } while (++token < count && is_due());
    end_ = {past_largest(first), true};
  }

  [[nodiscard]] Id past_largest(Index first_id) const {
    return *std::max_element(ids_.begin() + first_id, ids_.end()) + 1;
  }

  template <class Boundaries, class StartOf>
  BasicPositionBuilder& append_between(const Boundaries& edges, StartOf start_of) {
    const char* rule = "boundaries must start with 0, as in [0, 2, 5]; got ";
    if (std::ssize(edges) == 0) detail::fail(packed_call, {rule, "none"});
    const std::int64_t first = entry(packed_call, edges, 0);
    if (first != 0) detail::fail(packed_call, {rule, first, " first"});
    return append_sequences(packed_call, std::ssize(edges) - 1, [&](Index i) {
      const std::int64_t begin = entry(packed_call, edges, i);
      const std::int64_t end = entry(packed_call, edges, i + 1);
      if (end < begin)
        detail::fail(packed_call, {"boundaries must not fall, got ", begin, " then ", end});
      return Sequence{start_of(i), end - begin};
    });
  }

  template <class SequenceOf>
  BasicPositionBuilder& append_sequences(const char* call, Index count, SequenceOf sequence_of) {
    std::int64_t total = 0;
    for (Index i = 0; i < count; ++i) {
      const auto [start, length] = sequence_of(i);
      check_count(call, "tokens", length);
      check_span(call, start, length);
      check_count(call, "tokens", total += length);
    }
    const Ids retired = make_room(call, total);
    for (Index i = 0; i < count; ++i) {
      const auto [start, length] = sequence_of(i);
      for (std::int64_t token = 0; token < length; ++token) push(start + static_cast<Id>(token));
      end_ = {start + static_cast<Id>(length)};
    }
    return *this;
  }

  /// Allocates before the first push, so that running out of memory appends nothing either. The
  /// call's input may be this builder's own `ids()`, so the old memory is handed back, to be kept
  /// until that has been read.
  Ids make_room(const char* call, std::int64_t more_tokens) {
    const std::int64_t total = tokens() + more_tokens;
    check_count(call, "tokens", total);
    const auto needed = static_cast<std::size_t>(total * axes_);
    if (needed <= ids_.capacity()) return {};
    Ids larger;
    larger.reserve(detail::grown_capacity(ids_, needed));
    larger.assign(ids_.begin(), ids_.end());
    return std::exchange(ids_, std::move(larger));
  }

  void push(Id position) {
    for (int axis = 0; axis < axes_; ++axis) ids_.push_back(position);
  }

  Ids ids_;
  int axes_;
  End end_;
};

/// Whole positions, within ±2^62, as nearly every model has them.
using PositionBuilder = BasicPositionBuilder<std::int64_t>;
using PatchOptions = BasicPatchOptions<std::int64_t>;

/// For Qwen3-Omni, which keeps the fraction of a frame's time, and so of all that follows a video.
/// Positions are `float`, as in the model, and lie within ±2^24.
using FloatPositionBuilder = BasicPositionBuilder<float>;

}  // namespace posenc
