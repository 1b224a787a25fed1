#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/eigen/views.hpp"
#include "posenc/detail/tables/sinusoid_writer.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/frequencies/sinusoidal_options.hpp"
#include "posenc/kernels/instruction_set.hpp"

namespace posenc {

/// The fixed table of "Attention Is All You Need" (Vaswani et al., 2017), at any position:
///
///     PE(p, 2i) = sin(p * frequencies()[i])      PE(p, 2i + 1) = cos(p * frequencies()[i])
///
/// An encoder is immutable, and copies share its tables.
template <class T>
class SinusoidalPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Embeddings;

  explicit SinusoidalPE(Index dim, const SinusoidalOptions& options = {})
      : writer_(std::make_shared<const Writer>(dim, options)) {}

  // A move copies, so that no encoder is ever left empty.
  SinusoidalPE(const SinusoidalPE&) = default;
  SinusoidalPE& operator=(const SinusoidalPE&) = default;
  ~SinusoidalPE() = default;

  /// x += PE, for a matrix of tokens x dim, or a `TensorView` with one head.
  template <class X>
  void apply(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    const char* call = "SinusoidalPE::apply";
    writer_->template write<detail::Write::Add>(call, detail::writable_data<T>(call, x), positions,
                                                executor);
  }

  /// x = PE.
  template <class X>
  void fill(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    const char* call = "SinusoidalPE::fill";
    writer_->template write<detail::Write::Assign>(call, detail::writable_data<T>(call, x),
                                                   positions, executor);
  }

  template <class X>
  void encode_embeddings(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    apply(x, positions, executor);
  }

  /// The rows for positions 0 to `positions - 1`.
  [[nodiscard]] RowMatrix<T> table(Index positions) const {
    RowMatrix<T> rows = detail::new_matrix<T>("SinusoidalPE::table", "positions", positions, dim());
    fill(rows, starting_at(0));
    return rows;
  }

  /// The dim x dim matrix R with PE(p + offset) = R * PE(p) at every p, for PE as a column.
  template <detail::PositionNumber Number>
  [[nodiscard]] RowMatrix<T> shift_matrix(const Number& offset) const {
    const char* call = "SinusoidalPE::shift_matrix";
    const std::vector<double> angles = angles_at(call, offset);
    RowMatrix<T> matrix = detail::new_matrix<T>(call, "dim", dim(), dim());
    matrix.setIdentity();
    const auto rounded = [](double value) { return static_cast<T>(static_cast<C>(value)); };
    const Pairing layout = options().layout;
    Eigen::Index sine = 0;
    for (const double angle : angles) {
      const auto cosine = sine + detail::eigen_index(detail::partner_distance(layout, pairs()));
      matrix(sine, sine) = matrix(cosine, cosine) = rounded(std::cos(angle));
      matrix(sine, cosine) = rounded(std::sin(angle));
      matrix(cosine, sine) = rounded(-std::sin(angle));
      sine += detail::eigen_index(detail::pair_spacing(layout));
    }
    return matrix;
  }

  /// PE(p) . PE(p + offset), which is the sum of cos(offset * frequency) at every p.
  template <detail::PositionNumber Number>
  [[nodiscard]] double dot_at_offset(const Number& offset) const {
    double sum = 0.0;
    for (const double angle : angles_at("SinusoidalPE::dot_at_offset", offset))
      sum += std::cos(angle);
    return sum;
  }

  [[nodiscard]] Index dim() const { return writer_->dim(); }
  [[nodiscard]] SinusoidalOptions options() const { return writer_->options(); }

  /// Each sine's frequency, in radians per position.
  [[nodiscard]] std::span<const double> frequencies() const& { return writer_->frequencies(); }
  void frequencies() const&& = delete;  // the span would outlive this temporary

 private:
  using C = detail::Compute<T>;

  using Writer = detail::SinusoidWriter<C>;

  [[nodiscard]] Index pairs() const { return std::ssize(writer_->frequencies()); }

  template <class Number>
  [[nodiscard]] std::vector<double> angles_at(const char* call, const Number& offset) const {
    const Index width = dim();
    if (2 * pairs() > width) {
      detail::fail(call, {"every sine needs its cosine, so dim must be even, got ", width});
    }
    const detail::Position position = detail::checked_distance(call, offset);
    std::vector<double> angles(writer_->frequencies().size());
    for (std::size_t pair = 0; pair < angles.size(); ++pair) {
      angles[pair] = detail::radians_of(writer_->angles().rates()[pair].phase_at(position));
    }
    return angles;
  }

  std::shared_ptr<const Writer> writer_;
};

}  // namespace posenc
