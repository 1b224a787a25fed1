#pragma once

#include <cmath>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "posenc/angles/column_tiles.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/executors/executor.hpp"
#include "posenc/frequencies/sinusoidal_options.hpp"
#include "posenc/positions/positions.hpp"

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
      : dim_(dim), options_(options), state_(std::make_shared<const State>(dim, options)) {}

  // A move copies, so that no encoder is ever left empty.
  SinusoidalPE(const SinusoidalPE&) = default;
  SinusoidalPE& operator=(const SinusoidalPE&) = default;
  ~SinusoidalPE() = default;

  /// x += PE, for x of tokens x dim.
  template <class X>
  void apply(X&& x, Positions positions, Executor executor = {}) const {
    const char* call = "SinusoidalPE::apply";
    write<detail::Write::Add>(call, detail::writable<T>(call, x), positions, executor);
  }

  /// x = PE.
  template <class X>
  void fill(X&& x, Positions positions, Executor executor = {}) const {
    const char* call = "SinusoidalPE::fill";
    write<detail::Write::Assign>(call, detail::writable<T>(call, x), positions, executor);
  }

  template <class X>
  void encode_embeddings(X&& x, Positions positions) const {
    apply(x, positions);
  }

  /// The rows for positions 0 to `positions - 1`.
  [[nodiscard]] RowMatrix<T> table(Index positions) const {
    detail::check_row_count("SinusoidalPE::table", "positions", positions);
    RowMatrix<T> rows(positions, dim_);
    fill(rows, starting_at(0));
    return rows;
  }

  /// The dim x dim matrix R with PE(p + offset) = R * PE(p) at every p, for PE as a column.
  template <detail::PositionNumber Number>
  [[nodiscard]] RowMatrix<T> shift_matrix(const Number& offset) const {
    const std::vector<double> angles = angles_at("SinusoidalPE::shift_matrix", offset);
    RowMatrix<T> matrix = RowMatrix<T>::Identity(dim_, dim_);
    const auto rounded = [](double value) { return static_cast<T>(static_cast<C>(value)); };
    Index sine = 0;
    for (const double angle : angles) {
      const Index cosine = sine + (interleaved() ? 1 : pairs());
      matrix(sine, sine) = matrix(cosine, cosine) = rounded(std::cos(angle));
      matrix(sine, cosine) = rounded(std::sin(angle));
      matrix(cosine, sine) = rounded(-std::sin(angle));
      sine += detail::spacing_of(options_.layout);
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

  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] SinusoidalOptions options() const { return options_; }

  /// Radians a position, one for each sine.
  [[nodiscard]] std::span<const double> frequencies() const& { return state_->frequencies; }
  void frequencies() const&& = delete;  // the span would outlive this temporary

 private:
  using C = detail::Compute<T>;

  struct State {
    State(Index dim, const SinusoidalOptions& options)
        : frequencies(detail::sinusoidal_frequencies(dim, options)),
          waves(frequencies, options.layout) {}

    std::vector<double> frequencies;
    detail::Waves<C> waves;
  };

  [[nodiscard]] Index pairs() const { return std::ssize(state_->frequencies); }
  [[nodiscard]] bool interleaved() const { return options_.layout == Pairing::Interleaved; }

  template <class Number>
  [[nodiscard]] std::vector<double> angles_at(const char* call, const Number& offset) const {
    if (2 * pairs() > dim_) {
      detail::fail(call, {"every sine needs its cosine, so dim must be even, got ", dim_});
    }
    const detail::Position position = detail::checked_position(call, offset);
    std::vector<double> angles(state_->frequencies.size());
    for (std::size_t pair = 0; pair < angles.size(); ++pair) {
      angles[pair] = detail::radians_of(state_->waves.rates[pair].phase_at(position));
    }
    return angles;
  }

  template <detail::Write W, class D>
  void write(const char* call, detail::View<D> x, const Positions& positions,
             const Executor& executor) const {
    detail::check_width(call, x, dim_);
    const detail::PositionReader reader(call, positions, x.rows);
    detail::TokenSplitter::run(executor, x.rows, dim_, [&](detail::TokenRange range) {
      for (Index first = range.first; first < range.end();) {
        const Index padding = next_padding(reader, first, range.end());
        if (padding > first) write_rows<W>(x, reader, {first, padding - first});
        if (W == detail::Write::Assign && padding < range.end()) clear(x.middle_rows(padding, 1));
        first = padding + 1;
      }
    });
  }

  [[nodiscard]] Index next_padding(const detail::PositionReader& reader, Index token,
                                   Index end) const {
    if (!options_.padding_row) return end;
    while (token < end && reader.at(token) != detail::Position{*options_.padding_row}) ++token;
    return token;
  }

  template <detail::Write W, class D>
  void write_rows(detail::View<D> x, const detail::PositionReader& reader,
                  detail::TokenRange range) const {
    const detail::AngleSource<C> source{&state_->waves, &reader};
    if constexpr (std::is_same_v<D, C>) {
      if (x.row_major() && dim_ % (2 * detail::widest_vector) == 0) {
        return detail::write_angles<W>(source, range, pairs(), x.at(range.first, 0), x.row_stride);
      }
    }
    detail::for_each_tile<C>(
        source, range, pairs(), x.column_major(), [&](const detail::AngleTile<C>& tile) {
          const auto put = [&](detail::View<const C> waves, Index channel) {
            const Index count =
                detail::lesser(waves.cols, dim_ - channel);  // an odd width lacks a cosine
            if (count == 0) return;
            detail::transfer_block<W>(waves.middle_cols(0, count),
                                      x.block(tile.first_token, channel, waves.rows, count));
          };
          if (interleaved()) return put(tile.interleaved(), 2 * tile.first_pair);
          put(tile.sin, tile.first_pair);
          put(tile.cos, pairs() + tile.first_pair);
        });
    if (W == detail::Write::Assign && 2 * pairs() < dim_)
      clear(x.block(range.first, dim_ - 1, range.count, 1));
  }

  template <class D>
  static void clear(detail::View<D> block) {
    const D zero{};
    detail::copy_elements<D>({&zero, block.rows, block.cols, 0, 0}, block);
  }

  Index dim_;
  SinusoidalOptions options_;
  std::shared_ptr<const State> state_;
};

}  // namespace posenc
