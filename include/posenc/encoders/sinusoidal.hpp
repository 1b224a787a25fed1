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
/// `SinusoidalOptions` gives the variants of other models, and the timestep embeddings of diffusion
/// models. Rows are computed on demand, so there is no length to configure. An encoder is
/// immutable, and copies share its tables.
/// \tparam T `float`, `double`, `Eigen::half` or `Eigen::bfloat16`. A `float` encoder also takes
///   16-bit data.
template <class T>
class SinusoidalPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;                                      ///< The type of the embeddings.
  static constexpr ActsOn acts_on = ActsOn::Embeddings;  ///< See `PositionEncoder`.

  /// Makes an encoder whose rows have `dim` channels.
  /// \param dim The width of a row, from 1 to 65,536. It is at least 2 with a `frequency_shift`,
  ///   and at least 4 with `Spacing::Inclusive`.
  /// \param options The frequencies and the order of the channels.
  /// \throws Error if `dim` or an option is out of range, if two options contradict each other, or
  ///   if a frequency comes to more than 4,096 radians per position.
  explicit SinusoidalPE(Index dim, const SinusoidalOptions& options = {})
      : writer_(std::make_shared<const Writer>(dim, options)) {}

  // A move copies, so that no encoder is ever left empty.
  SinusoidalPE(const SinusoidalPE&) = default;
  SinusoidalPE& operator=(const SinusoidalPE&) = default;
  ~SinusoidalPE() = default;

  /// Adds each position's row to `x`, in place and without allocating.
  /// \param x A \ref matrices "matrix" of tokens x `dim()`, or a `TensorView` with one head.
  /// \param positions One position per token, on one axis. They may be negative or fractional. For
  ///   a tensor, they are either shared by all sequences or given for batch x tokens.
  /// \param executor See `Executor`.
  /// \throws Error if `x` has another shape, or if the positions break the rules of `Positions`.
  template <class X>
  void apply(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    const char* call = "SinusoidalPE::apply";
    writer_->template write<detail::Write::Add>(call, detail::writable_data<T>(call, x), positions,
                                                executor);
  }

  /// Overwrites `x` with each position's row, without allocating. This is the call for a timestep
  /// embedding, whose positions are the timesteps.
  /// \param x,positions,executor As for `apply()`.
  /// \throws Error as `apply()` does.
  template <class X>
  void fill(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    const char* call = "SinusoidalPE::fill";
    writer_->template write<detail::Write::Assign>(call, detail::writable_data<T>(call, x),
                                                   positions, executor);
  }

  /// Does what `apply()` does, under the name that `PositionEncoder` asks for.
  /// \param x,positions,executor As for `apply()`.
  /// \throws Error as `apply()` does.
  template <class X>
  void encode_embeddings(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    apply(x, positions, executor);
  }

  /// Makes a matrix with the rows of positions 0 to `positions - 1`.
  /// \param positions The number of rows, which may be 0.
  /// \return A matrix of `positions` x `dim()`.
  /// \throws Error if `positions` is negative, or if the matrix would be too large to address.
  [[nodiscard]] RowMatrix<T> table(Index positions) const {
    RowMatrix<T> rows = detail::new_matrix<T>("SinusoidalPE::table", "positions", positions, dim());
    fill(rows, starting_at(0));
    return rows;
  }

  /// Makes the matrix R with PE(p + offset) = R * PE(p) at every p, for PE as a column. The row of
  /// zeros at `padding_row` is the one exception.
  /// \param offset A distance in positions, which may be negative or fractional.
  /// \return A rotation of `dim()` x `dim()`.
  /// \throws Error if a sine lacks its cosine, as at an odd width with the paper's frequencies, or
  ///   if `offset` is not finite or not within ±2^62.
  template <detail::PositionNumber Number>
  [[nodiscard]] RowMatrix<T> shift_matrix(const Number& offset) const {
    const char* call = "SinusoidalPE::shift_matrix";
    const std::vector<double> angles = angles_at(call, offset);
    RowMatrix<T> matrix = detail::new_matrix<T>(call, "dim", dim(), dim());
    matrix.setIdentity();
    const auto rounded = [](double value) { return static_cast<T>(static_cast<C>(value)); };
    for (Index pair = 0; pair < pairs(); ++pair) {
      const double angle = angles[static_cast<std::size_t>(pair)];
      const Eigen::Index sine = detail::eigen_index(writer_->sine_channel(pair));
      const Eigen::Index cosine = detail::eigen_index(writer_->cosine_channel(pair));
      matrix(sine, sine) = matrix(cosine, cosine) = rounded(std::cos(angle));
      matrix(sine, cosine) = rounded(std::sin(angle));
      matrix(cosine, sine) = rounded(-std::sin(angle));
    }
    return matrix;
  }

  /// Computes the dot product of PE(p) and PE(p + offset). It is the sum of
  /// `cos(offset * frequency)`, and so is the same at every p, unless one of the two is
  /// `padding_row`.
  /// \param offset A distance in positions, which may be negative or fractional.
  /// \throws Error if a sine lacks its cosine, as at an odd width with the paper's frequencies, or
  ///   if `offset` is not finite or not within ±2^62.
  template <detail::PositionNumber Number>
  [[nodiscard]] double dot_at_offset(const Number& offset) const {
    double sum = 0.0;
    for (const double angle : angles_at("SinusoidalPE::dot_at_offset", offset))
      sum += std::cos(angle);
    return sum;
  }

  /// The number of channels in a row.
  [[nodiscard]] Index dim() const { return writer_->dim(); }

  /// The options that it was made with.
  [[nodiscard]] SinusoidalOptions options() const { return writer_->options(); }

  /// Each sine's frequency (`inv_freq`) in radians per position, with `scale` included. The span is
  /// valid for as long as this encoder holds its tables.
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
