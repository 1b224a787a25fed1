#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <posenc/posenc.hpp>
#include <random>
#include <string>
#include <vector>

#include "reference.hpp"

namespace test {

using namespace posenc;

using Floats = RowMatrix<float>;
using Doubles = RowMatrix<double>;
using Ids = std::vector<std::int64_t>;

template <class T>
using Strided =
    Eigen::Map<RowMatrix<T>, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

inline constexpr std::array<Pairing, 2> pairings{Pairing::Halves, Pairing::Interleaved};

/// From bits, because -ffast-math may assume away the standard constants.
inline double double_with_bits(std::uint64_t bits) {
  const volatile std::uint64_t hidden = bits;
  return std::bit_cast<double>(std::uint64_t{hidden});
}

/// Uniform in [-1, 1], the same on every platform.
template <class T = float>
RowMatrix<T> uniform(Index rows, Index cols, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  RowMatrix<T> x(rows, cols);
  for (Index i = 0; i < x.size(); ++i) {
    const double value = static_cast<double>(random() >> 11U) * 0x1p-52 - 1.0;
    x.data()[i] = static_cast<T>(static_cast<detail::Compute<T>>(value));
  }
  return x;
}

/// One value at a time, since Eigen's vectorised cast to bfloat16 may turn subnormals to zero.
template <class T, class C>
RowMatrix<T> narrowed(const RowMatrix<C>& wide) {
  RowMatrix<T> x(wide.rows(), wide.cols());
  for (Index i = 0; i < x.size(); ++i) {
    detail::store_one(reinterpret_cast<detail::Stored<T>*>(x.data() + i), wide(i));
  }
  return x;
}

inline Floats row_of(std::initializer_list<float> values) {
  return Eigen::Map<const Floats>(values.begin(), 1, std::ssize(values));
}

template <class T>
testing::AssertionResult same_bits_as(const RowMatrix<T>& a, const RowMatrix<T>& b) {
  if (a.rows() != b.rows() || a.cols() != b.cols())
    return testing::AssertionFailure() << "shapes differ";
  for (Index i = 0; i < a.size(); ++i) {
    const auto* left = reinterpret_cast<const unsigned char*>(a.data() + i);
    const auto* right = reinterpret_cast<const unsigned char*>(b.data() + i);
    if (std::memcmp(left, right, sizeof(T)) == 0) continue;
    return testing::AssertionFailure()
           << "(" << i / a.cols() << ", " << i % a.cols() << ") is "
           << static_cast<double>(a.data()[i]) << " and " << static_cast<double>(b.data()[i]);
  }
  return testing::AssertionSuccess();
}

template <class A, class B>
testing::AssertionResult same_bits(const A& a, const B& b) {
  return same_bits_as<typename A::Scalar>(a, b);
}

inline testing::AssertionResult near_doubles(const Doubles& a, const Doubles& b, double tolerance) {
  if (a.rows() != b.rows() || a.cols() != b.cols())
    return testing::AssertionFailure() << "shapes differ";
  for (Index i = 0; i < a.size(); ++i) {
    const double error = std::abs(a.data()[i] - b.data()[i]);
    if (!detail::is_nan(error) && error <= tolerance) continue;
    return testing::AssertionFailure()
           << "(" << i / a.cols() << ", " << i % a.cols() << ") is " << a.data()[i] << " and "
           << b.data()[i] << ", " << error << " apart";
  }
  return testing::AssertionSuccess();
}

template <class A, class B>
testing::AssertionResult close_to(const A& a, const B& b, double tolerance) {
  return near_doubles(a.template cast<double>(), b.template cast<double>(), tolerance);
}

/// A copy of x after `encoder.apply`.
template <class Encoder, class X, class... Rest>
RowMatrix<typename X::Scalar> applied(const Encoder& encoder, const X& x, const Rest&... rest) {
  RowMatrix<typename X::Scalar> copy = x;
  encoder.apply(copy, rest...);
  return copy;
}

/// What `rope.apply` should give, for positions of tokens x axes.
template <class T>
Doubles true_rotation(const RoPE<T>& rope, Doubles x, const Doubles& positions) {
  const Index pairs = rope.rotary_dim() / 2;
  const Index group = rope.pairing() == Pairing::Halves ? pairs / rope.options().pairing_groups : 1;
  for (Index token = 0; token < x.rows(); ++token) {
    for (Index i = 0; i < pairs; ++i) {
      const auto pair = static_cast<std::size_t>(i);
      const double position = positions(token, positions.cols() == 1 ? 0 : rope.pair_axes()[pair]);
      const auto [cos, sin] =
          turned({rope.attention_factor(), 0}, position, rope.frequencies()[pair]);
      for (Index head = 0; head < x.cols(); head += rope.head_dim()) {
        const Index channel = head + i / group * 2 * group + i % group;
        double& first = x(token, channel);
        double& second = x(token, channel + group);
        const Pair before{first, second};
        first = static_cast<double>(before.x * cos - before.y * sin);
        second = static_cast<double>(before.y * cos + before.x * sin);
      }
    }
  }
  return x;
}

/// The derivative of `loss()` in `variable`, by central differences.
template <class Loss>
double slope_of(Loss loss, double& variable) {
  constexpr double step = 1e-5;
  const double centre = variable;
  variable = centre + step;
  const double above = loss();
  variable = centre - step;
  const double below = loss();
  variable = centre;
  return (above - below) / (2 * step);
}

#ifdef __cpp_exceptions
template <class Call>
std::string error_from(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline void expect_words(const std::string& message, const char* words, const char* file,
                         int line) {
  if (message.find(words) == std::string::npos)
    ADD_FAILURE_AT(file, line) << "wanted \"" << words << "\", got: " << message;
}

#define EXPECT_REFUSED(words, ...)                                                         \
  ::test::expect_words(::test::error_from([&] { static_cast<void>(__VA_ARGS__); }), words, \
                       __FILE__, __LINE__)
#else
#define EXPECT_REFUSED(words, ...) EXPECT_DEATH(static_cast<void>(__VA_ARGS__), words)
#endif

}  // namespace test
