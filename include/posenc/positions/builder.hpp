#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "posenc/core/error.hpp"
#include "posenc/positions/grid.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {
namespace detail {

/// Anything that can be indexed, so a `std::vector<bool>` or an Eigen expression too.
template <class List>
concept MaskList = requires(const List& list) {
  static_cast<double>(list[std::size(list)]);
};

template <class List>
concept IntegerList = IdList<List> && Integer<ElementOf<List>>;

}  // namespace detail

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
    check_run("PositionBuilder::append_run", start, tokens);
    make_room(tokens);
    for (Index token = 0; token < tokens; ++token) push(start + token);
    next_ = start + tokens;
    return *this;
  }

  /// One padded sequence: tokens whose mask is 1 count up, wherever the padding lies.
  template <detail::MaskList Mask>
  PositionBuilder& append_mask(const Mask& mask, const MaskOptions& options = {}) {
    const char* call = "PositionBuilder::append_mask";
    const auto tokens = static_cast<Index>(std::size(mask));
    const auto flag_at = [&](Index token) {
      return static_cast<double>(mask[static_cast<decltype(std::size(mask))>(token)]);
    };
    check_run(call, options.start, tokens);
    detail::checked_position(call, options.padding);
    for (Index token = 0; token < tokens; ++token) {
      // An additive mask, 0 for real tokens and very negative for padding, would read inside out.
      const double flag = flag_at(token);
      if (!detail::is_finite(flag) || (flag != 0.0 && flag != 1.0)) {
        detail::fail(call, {"a mask holds 1 for a real token and 0 for padding, got ", flag});
      }
    }
    make_room(tokens);
    next_ = options.start;
    for (Index token = 0; token < tokens; ++token)
      push(flag_at(token) != 0.0 ? next_++ : options.padding);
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
    if (starts.rows + 1 != edges.rows) {
      detail::fail(packed_call, {"there must be one more boundary than offsets, got ", edges.rows,
                                 " and ", starts.rows});
    }
    return append_between(edges, [&](Index i) { return entry(packed_call, starts, i); });
  }

  /// A batch of sequences of one length, with sequence i starting at offsets[i].
  template <detail::IntegerList Offsets>
  PositionBuilder& append_batch(const Offsets& offsets, Index tokens_each) {
    const char* call = "PositionBuilder::append_batch";
    const auto starts = detail::column_of(offsets);
    detail::check_row_count(call, "tokens_each", tokens_each);
    return append_runs(call, starts.rows, [&](Index i) {
      return Run{entry(call, starts, i), tokens_each};
    });
  }

  /// An image or a video: (row, column) on two axes, or (time, row, column) on three.
  PositionBuilder& append_grid(Grid grid, const PatchOptions& options = {}) {
    const Index patches = check_grid(grid, options);
    make_room(options.frames * patches);
    const Index merge = options.merge;
    std::int64_t time = 0;
    for (Index frame = 0; frame < options.frames; ++frame) {
      time = static_cast<std::int64_t>(static_cast<double>(frame) * options.frame_step);
      for (Index patch = 0; patch < patches; ++patch) {
        const Index block = patch / (merge * merge);
        const Index within = patch % (merge * merge);
        if (axes_ == 3) ids_.push_back(options.start + time);
        ids_.push_back(options.start + block / (grid.cols / merge) * merge + within / merge);
        ids_.push_back(options.start + block % (grid.cols / merge) * merge + within % merge);
      }
    }
    next_ = options.start + detail::greater<std::int64_t>(axes_ == 3 ? time + 1 : 0,
                                                          detail::greater(grid.rows, grid.cols));
    return *this;
  }

  void reserve(Index tokens) {
    detail::check_row_count("PositionBuilder::reserve", "tokens", tokens);
    ids_.reserve(static_cast<std::size_t>(tokens * axes_));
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
  operator Positions() const {
    return detail::PositionReader::matrix<std::int64_t>({ids_.data(), tokens(), axes_, axes_, 1});
  }

 private:
  static constexpr const char* packed_call = "PositionBuilder::append_packed";

  struct Run {
    std::int64_t start;
    Index tokens;
  };

  template <class Id>
  static std::int64_t entry(const char* call, const detail::View<const Id>& list, Index index) {
    return detail::checked_position(call, *list.at(index, 0)).whole;
  }

  static void check_run(const char* call, std::int64_t start, Index tokens) {
    detail::check_row_count(call, "tokens", tokens);
    detail::checked_position(call, start);
    detail::checked_position(call, start + tokens);
  }

  [[nodiscard]] Index check_grid(Grid grid, const PatchOptions& options) const {
    const char* call = "PositionBuilder::append_grid";
    const Index patches = detail::checked_patches(call, grid);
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
    check_run(call, options.start, options.frames * patches);
    return patches;
  }

  template <class Id, class StartOf>
  PositionBuilder& append_between(detail::View<const Id> edges, StartOf start_of) {
    if (edges.rows == 0 || entry(packed_call, edges, 0) != 0) {
      detail::fail(packed_call, {"boundaries must start with 0, as in [0, 2, 5]; got ", edges.rows,
                                 " that do not"});
    }
    return append_runs(packed_call, edges.rows - 1, [&](Index i) {
      const std::int64_t begin = entry(packed_call, edges, i);
      const std::int64_t end = entry(packed_call, edges, i + 1);
      if (end < begin)
        detail::fail(packed_call, {"boundaries must not fall, got ", begin, " then ", end});
      return Run{start_of(i), static_cast<Index>(end - begin)};
    });
  }

  template <class RunOf>
  PositionBuilder& append_runs(const char* call, Index count, RunOf run_of) {
    Index total = 0;
    for (Index i = 0; i < count; ++i) {
      const Run run = run_of(i);
      check_run(call, run.start, run.tokens);
      total += run.tokens;
      detail::check_row_count(call, "tokens", total);
    }
    make_room(total);
    for (Index i = 0; i < count; ++i) {
      const Run run = run_of(i);
      append_run(run.start, run.tokens);
    }
    return *this;
  }

  /// Allocates before the first push, so that running out of memory appends nothing either.
  void make_room(Index tokens) {
    const std::size_t needed = ids_.size() + static_cast<std::size_t>(tokens * axes_);
    if (needed > ids_.capacity()) ids_.reserve(detail::greater(needed, 2 * ids_.capacity()));
  }

  void push(std::int64_t position) {
    for (int axis = 0; axis < axes_; ++axis) ids_.push_back(position);
  }

  std::vector<std::int64_t> ids_;
  int axes_;
  std::int64_t next_ = 0;
};

}  // namespace posenc
