// What the encoders that add to their data share: who owns a trained table, and how a call's data
// is cut into matrices with their positions.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/detail/simd/float16.hpp"
#include "posenc/detail/threads.hpp"
#include "posenc/positions.hpp"
#include "posenc/tensor.hpp"

namespace posenc {

/// The trained table of a `LearnedPE`, a `T5Bias` or a `WindowBias`: its own row-major copy, which
/// may take 1 GiB, or the caller's memory. It is at most 65,536 wide.
///
/// A copy of an owned table is a table of its own. A move hands the table over, so that maps of it
/// stay valid. The source keeps a share and can still read the table, so no encoder is ever empty,
/// but it makes its own copy before it gives out a writable map.
template <class T>
class TrainedTable {
 public:
  /// A read-only Eigen map of the whole table.
  [[nodiscard]] detail::StridedMap<T> weights() const& { return detail::map_of(elements_); }
  void weights() const&& = delete;  // the map would outlive this temporary

  /// A writable Eigen map of it, for an optimiser's step. Copies do not see the changes.
  /// \throws Error if the encoder borrows its weights.
  [[nodiscard]] Eigen::Map<RowMatrix<T>> mutable_weights() & {
    if (!owned_)
      detail::fail("mutable_weights",
                   {"the weights are borrowed; write to the matrix that owns them"});
    if (moved_from_) *this = TrainedTable(std::as_const(*this));
    return {owned_->data(), detail::eigen_index(elements_.rows),
            detail::eigen_index(elements_.cols)};
  }

  TrainedTable(const TrainedTable& other) : elements_(other.elements_) {
    if (other.owned_) own(*other.owned_);
  }

  // NOLINTBEGIN(performance-move-constructor-init): the source keeps a share.
  TrainedTable(TrainedTable&& other) noexcept
      : elements_(other.elements_),
        owned_(other.owned_),
        moved_from_(std::exchange(other.moved_from_, true)) {}
  // NOLINTEND(performance-move-constructor-init)

  ~TrainedTable() = default;

 protected:
  // Only a whole encoder may be assigned, or its table could have the wrong shape.

  /// Writes over a table of the same shape, so that maps of it stay valid.
  TrainedTable& operator=(const TrainedTable& other) {
    if (this == &other) return *this;
    const bool fits = owned_ && !moved_from_ && other.owned_ &&
                      elements_.rows == other.elements_.rows &&
                      elements_.cols == other.elements_.cols;
    if (!fits) return *this = TrainedTable(other);
    *owned_ = *other.owned_;
    return *this;
  }

  TrainedTable& operator=(TrainedTable&& other) noexcept {
    elements_ = other.elements_;
    owned_ = other.owned_;
    moved_from_ = std::exchange(other.moved_from_, true);
    return *this;
  }

  /// Zeros.
  TrainedTable(const char* call, std::int64_t rows, Index cols) {
    check_size(call, rows, cols);
    elements_ = {nullptr, detail::checked_rows<T>(call, "the table's rows", rows, cols), cols,
                 cols};
    own(std::vector<T>(static_cast<std::size_t>(rows * cols)));
  }

  template <class Matrix>
  static TrainedTable copy(const char* call, const Eigen::DenseBase<Matrix>& matrix) {
    static_assert(detail::Takes<T, detail::ScalarOf<Matrix>>,
                  "posenc: pass weights of the encoder's scalar type. A float encoder also takes "
                  "Eigen::half and Eigen::bfloat16");
    TrainedTable table(call, matrix.rows(), matrix.cols());
    // Not cast(): g++ 12 warns falsely about its vectorised copy into a very small table.
    table.mutable_weights() = detail::with_true_strides(matrix).unaryExpr(
        [](detail::ScalarOf<Matrix> value) { return static_cast<T>(value); });
    return table;
  }

  template <class Matrix>
  static TrainedTable borrow(const char* call, Matrix&& matrix) {
    static_assert(
        detail::Direct<Matrix> && std::same_as<detail::ScalarOf<Matrix>, T>,
        "posenc: pass view an Eigen matrix with direct access, of the encoder's scalar type");
    static_assert(std::is_lvalue_reference_v<Matrix> ||
                      !detail::may_own_elements<std::remove_cvref_t<Matrix>>,
                  "posenc: view would outlive this temporary matrix; pass it to the constructor, "
                  "which copies");
    check_size(call, matrix.rows(), matrix.cols());
    return TrainedTable(detail::view_of<const T>(matrix));
  }

  [[nodiscard]] detail::View<const detail::Stored<T>> table() const {
    return elements_.template as<const detail::Stored<T>>();
  }

 private:
  explicit TrainedTable(const detail::View<const T>& borrowed) : elements_(borrowed) {}

  static void check_size(const char* call, std::int64_t rows, Index cols) {
    detail::checked_target(call);
    detail::require_at_least(call, "the table's rows", rows, 1);
    detail::require_within(call, "the table's columns", cols, 1, detail::max_width);
  }

  void own(std::vector<T> values) {
    owned_ = std::make_shared<std::vector<T>>(std::move(values));
    elements_.data = owned_->data();
  }

  detail::View<const T> elements_;
  std::shared_ptr<std::vector<T>> owned_;
  bool moved_from_ = false;
};

namespace detail {

/// The positions of one sequence's tokens, from token `first` on.
struct Tokens {
  /// `reader` covers one sequence if they share their positions, and all of them otherwise.
  static Tokens of(const PositionReader& reader, Index sequence, Index length) {
    return {reader, reader.tokens() == length ? 0 : sequence * length, 0};
  }

  [[nodiscard]] Index index(Index token) const { return sequence_start + first + token; }
  [[nodiscard]] Position at(Index token) const { return reader.at(index(token)); }
  [[nodiscard]] Tokens from(Index token) const { return {reader, sequence_start, first + token}; }

  /// How many tokens from this one on, up to `most`, count upwards. A ring buffer's two runs were
  /// found when its ids were checked, so they are not read again.
  [[nodiscard]] Index run_length(Index token, Index most) const {
    if (reader.wrap() == 0) return reader.run_length(index(token), at(token), most);
    return index(token) < reader.wrap() ? (std::min)(most, reader.wrap() - index(token)) : most;
  }

  const PositionReader& reader;
  Index sequence_start;
  Index first;
};

/// Calls `work(sequence, head, some rows of that matrix, their tokens)` on parts that cover x.
/// Threads share out the rows of all the matrices, one matrix after another.
template <class D, class Work>
void for_each_matrix(const BatchView<D>& x, const PositionReader& positions, ExecutorRef executor,
                     const Work& work) {
  split_rows(executor, x.rows() * x.heads, x.channels, [&](Range rows) {
    for_each_sequence(rows, x.tokens, [&](Index index, Range some) {
      // The test spares a single sequence the division.
      const Index sequence = index < x.heads ? 0 : index / x.heads;
      const Index head = index - sequence * x.heads;
      work(sequence, head, x.matrix(sequence, head).middle_rows(some.first, some.count),
           Tokens::of(positions, sequence, x.tokens).from(some.first));
    });
  });
}

}  // namespace detail
}  // namespace posenc
