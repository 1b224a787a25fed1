#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "posenc/detail/positions/patches.hpp"
#include "posenc/positions/grid.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

struct MaskOptions {
  std::int64_t start = 0;    ///< The position of the first real token.
  std::int64_t padding = 0;  ///< The position that masked tokens get.
};

struct PatchOptions {
  std::int64_t start = 0;  ///< Added on every axis.
  Index merge = 1;  ///< List patches by merge x merge block, as Qwen2-VL's vision tower does.
  Index frames = 1;
  double frame_step = 1.0;  ///< Time between frames. Each frame's time is rounded down.
};

/// Builds the positions of a batch piece by piece, and converts to `Positions`. `clear` keeps the
/// memory, so one that is reused stops allocating. A call that fails appends nothing.
class PositionBuilder {
 public:
  /// Text gets the same position on every axis.
  explicit PositionBuilder(int axes = 1) : axes_(axes) {
    detail::require_within("PositionBuilder", "axes", axes, 1, detail::max_axes);
  }

  /// start, start + 1, ... for one sequence.
  PositionBuilder& append_run(std::int64_t start, Index tokens) {
    return append_sequences("PositionBuilder::append_run", 1, [&](Index) {
      return Sequence{start, tokens};
    });
  }

  /// One padded sequence: tokens whose mask is 1 count up, wherever the padding lies.
  template <detail::MaskList Mask>
  PositionBuilder& append_mask(const Mask& mask, const MaskOptions& options = {}) {
    const char* call = "PositionBuilder::append_mask";
    const auto tokens = static_cast<Index>(std::size(mask));
    detail::checked_position(call, options.padding);
    Index real_tokens = 0;
    for (Index token = 0; token < tokens; ++token) {
      // An additive mask, 0 for real tokens and very negative for padding, would read inside out.
      const double flag = detail::mask_at(mask, token);
      if (!detail::is_finite(flag) || (flag != 0.0 && flag != 1.0)) {
        detail::fail(call, {"a mask holds 1 for a real token and 0 for padding, got ", flag});
      }
      if (flag != 0.0) ++real_tokens;
    }
    check_span(call, options.start, real_tokens);
    const Ids retired = make_room(call, tokens);
    next_ = options.start;
    for (Index token = 0; token < tokens; ++token)
      push(detail::mask_at(mask, token) != 0.0 ? next_++ : options.padding);
    return *this;
  }

  /// Packed sequences: sequence i is tokens boundaries[i] to boundaries[i + 1], and starts at 0.
  template <detail::IntegerList Boundaries>
  PositionBuilder& append_packed(const Boundaries& boundaries) {
    return append_between(detail::column_of(boundaries), [](Index) { return std::int64_t{0}; });
  }

  /// The same, with sequence i starting at offsets[i].
  template <detail::IntegerList Boundaries, detail::IntegerList Offsets>
  PositionBuilder& append_packed(const Boundaries& boundaries, const Offsets& offsets) {
    const auto edges = detail::column_of(boundaries);
    const auto starts = detail::column_of(offsets);
    const Index edge_count = edges.rows;
    const Index start_count = starts.rows;
    if (start_count + 1 != edge_count) {
      detail::fail(packed_call, {"there must be one more boundary than offsets, got ", edge_count,
                                 " and ", start_count});
    }
    return append_between(edges, [&](Index i) { return entry(packed_call, starts, i); });
  }

  /// A batch of sequences of one length, with sequence i starting at offsets[i].
  template <detail::IntegerList Offsets>
  PositionBuilder& append_batch(const Offsets& offsets, Index tokens_each) {
    const char* call = "PositionBuilder::append_batch";
    const auto starts = detail::column_of(offsets);
    check_count(call, "tokens_each", tokens_each);
    return append_sequences(call, starts.rows, [&](Index i) {
      return Sequence{entry(call, starts, i), tokens_each};
    });
  }

  /// An image or a video: (row, column) on two axes, or (time, row, column) on three.
  PositionBuilder& append_grid(Grid grid, const PatchOptions& options = {}) {
    const char* call = "PositionBuilder::append_grid";
    const std::int64_t patches = check_grid(call, grid, options);
    const auto time_of = [&](Index frame) {
      return static_cast<std::int64_t>(static_cast<double>(frame) * options.frame_step);
    };
    const std::int64_t duration = axes_ == 3 ? time_of(options.frames - 1) + 1 : 0;
    const std::int64_t span = (std::max)(duration, std::int64_t{(std::max)(grid.rows, grid.cols)});
    check_span(call, options.start, span);
    make_room(call, options.frames * patches);
    const Index merge = options.merge;
    for (Index frame = 0; frame < options.frames; ++frame) {
      for (Index patch = 0; patch < patches; ++patch) {
        const Index block = patch / (merge * merge);
        const Index within = patch % (merge * merge);
        if (axes_ == 3) ids_.push_back(options.start + time_of(frame));
        ids_.push_back(options.start + block / (grid.cols / merge) * merge + within / merge);
        ids_.push_back(options.start + block % (grid.cols / merge) * merge + within % merge);
      }
    }
    next_ = options.start + span;
    return *this;
  }

  /// Gets the memory for this many tokens in all.
  void reserve(Index tokens) {
    const char* call = "PositionBuilder::reserve";
    check_count(call, "tokens", tokens);
    if (tokens > this->tokens()) make_room(call, tokens - this->tokens());
  }

  void clear() {
    ids_.clear();
    next_ = 0;
  }

  /// Where the sequence or grid that was appended last goes on: one past its largest position.
  [[nodiscard]] std::int64_t next() const { return next_; }
  [[nodiscard]] Index tokens() const { return std::ssize(ids_) / axes_; }
  [[nodiscard]] int axes() const { return axes_; }

  /// Row-major, tokens x axes.
  [[nodiscard]] std::span<const std::int64_t> ids() const& { return ids_; }
  void ids() const&& = delete;  // the span would outlive this temporary

  /// Borrows, until the next change.
  operator Positions() const POSENC_DETAIL_LIFETIMEBOUND {
    const detail::View<const std::int64_t> view{ids_.data(), tokens(), axes_, axes_, 1};
    return Positions(detail::PositionList::of_ids(view));
  }

  PositionBuilder(const PositionBuilder&) = default;
  PositionBuilder& operator=(const PositionBuilder& other) {
    if (this == &other) return *this;
    // A vector that has to grow may give up its elements before it allocates, as libc++'s does.
    ids_.reserve(other.ids_.size());
    ids_ = other.ids_;
    axes_ = other.axes_;
    next_ = other.next_;
    return *this;
  }

  // A move leaves its source as `clear` does.
  PositionBuilder(PositionBuilder&& other) noexcept
      : ids_(std::move(other.ids_)), axes_(other.axes_), next_(std::exchange(other.next_, 0)) {}
  PositionBuilder& operator=(PositionBuilder&& other) noexcept {
    ids_ = std::exchange(other.ids_, {});
    axes_ = other.axes_;
    next_ = std::exchange(other.next_, 0);
    return *this;
  }
  ~PositionBuilder() = default;

 private:
  using Ids = std::vector<std::int64_t>;

  static constexpr const char* packed_call = "PositionBuilder::append_packed";

  struct Sequence {
    std::int64_t start;
    std::int64_t tokens;
  };

  template <class Id>
  static std::int64_t entry(const char* call, const detail::View<const Id>& list, Index index) {
    return detail::checked_position(call, *list.at(index, 0)).whole;
  }

  void check_count(const char* call, const char* name, std::int64_t tokens) const {
    detail::checked_rows<std::int64_t>(call, name, tokens, axes_);
  }

  /// The first and the last of `count` positions from `start` on.
  static void check_span(const char* call, std::int64_t start, std::int64_t count) {
    detail::checked_position(call, start);
    if (count > 0) detail::checked_position(call, start + (count - 1));
  }

  [[nodiscard]] std::int64_t check_grid(const char* call, Grid grid,
                                        const PatchOptions& options) const {
    const std::int64_t patches = detail::checked_patches(call, grid);
    if (axes_ != 2 && axes_ != 3) detail::fail(call, {"a grid needs 2 or 3 axes, got ", axes_});
    detail::require_within(call, "frames", options.frames, 1, detail::max_width);
    if (options.merge < 1 || grid.rows % options.merge != 0 || grid.cols % options.merge != 0) {
      detail::fail(call, {"merge must divide the grid of ", grid.rows, " x ", grid.cols, ", got ",
                          options.merge});
    }
    if (!detail::is_finite(options.frame_step) || options.frame_step < 0.0 ||
        options.frame_step > 1e6) {
      detail::fail(call, {"frame_step must be from 0 to 1e6, got ", options.frame_step});
    }
    return patches;
  }

  template <class Id, class StartOf>
  PositionBuilder& append_between(detail::View<const Id> edges, StartOf start_of) {
    const char* rule = "boundaries must start with 0, as in [0, 2, 5]; got ";
    if (edges.rows == 0) detail::fail(packed_call, {rule, "none"});
    const std::int64_t first = entry(packed_call, edges, 0);
    if (first != 0) detail::fail(packed_call, {rule, first, " first"});
    return append_sequences(packed_call, edges.rows - 1, [&](Index i) {
      const std::int64_t begin = entry(packed_call, edges, i);
      const std::int64_t end = entry(packed_call, edges, i + 1);
      if (end < begin)
        detail::fail(packed_call, {"boundaries must not fall, got ", begin, " then ", end});
      return Sequence{start_of(i), end - begin};
    });
  }

  template <class SequenceOf>
  PositionBuilder& append_sequences(const char* call, Index count, SequenceOf sequence_of) {
    std::int64_t total = 0;
    for (Index i = 0; i < count; ++i) {
      const Sequence sequence = sequence_of(i);
      check_count(call, "tokens", sequence.tokens);
      check_span(call, sequence.start, sequence.tokens);
      total += sequence.tokens;
      check_count(call, "tokens", total);
    }
    const Ids retired = make_room(call, total);
    for (Index i = 0; i < count; ++i) {
      const Sequence sequence = sequence_of(i);
      for (next_ = sequence.start; next_ < sequence.start + sequence.tokens; ++next_) push(next_);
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
    larger.reserve((std::max)(needed, (std::min)(2 * ids_.capacity(), ids_.max_size())));
    larger.assign(ids_.begin(), ids_.end());
    return std::exchange(ids_, std::move(larger));
  }

  void push(std::int64_t position) {
    for (int axis = 0; axis < axes_; ++axis) ids_.push_back(position);
  }

  Ids ids_;
  int axes_;
  std::int64_t next_ = 0;
};

}  // namespace posenc
