// What the programs share: checks, inputs, and RoPE written out from its formula. It uses nothing
// of posenc, so that no expected value comes from the library.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#define CHECK(...) check::record(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

namespace check {

using Table = Eigen::MatrixXd;
using Floats = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Numbers = std::vector<double>;

inline int passed = 0;
inline int failed = 0;

inline void record(bool holds, const char* claim, const char* file, int line) {
  ++(holds ? passed : failed);
  if (!holds) std::printf("%s:%d: FAILED: %s\n", file, line, claim);
}

inline int exit_status() {
  std::printf("%d checks passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

// A copy in double. It goes element by element, which compiles far faster than Eigen's casts.
template <class Matrix>
Table table_of(const Matrix& matrix) {
  Table table(matrix.rows(), matrix.cols());
  for (Eigen::Index row = 0; row < table.rows(); ++row) {
    for (Eigen::Index col = 0; col < table.cols(); ++col)
      table(row, col) = static_cast<double>(matrix(row, col));
  }
  return table;
}

template <class Function>
Table tabulate(Eigen::Index rows, Eigen::Index cols, const Function& entry) {
  Table table(rows, cols);
  for (Eigen::Index row = 0; row < rows; ++row) {
    for (Eigen::Index col = 0; col < cols; ++col) table(row, col) = entry(row, col);
  }
  return table;
}

// Multiples of 1/16 within [-1, 1], which every scalar type holds exactly.
template <class Matrix = Floats>
Matrix input(Eigen::Index rows, Eigen::Index cols) {
  Matrix matrix(rows, cols);
  for (Eigen::Index row = 0; row < rows; ++row) {
    for (Eigen::Index col = 0; col < cols; ++col) {
      const auto sixteenths = static_cast<float>((row * 7 + col * 13 + 5) % 33 - 16);
      matrix(row, col) = static_cast<typename Matrix::Scalar>(sixteenths / 16);
    }
  }
  return matrix;
}

inline bool close(double actual, double expected, double tolerance = 1e-12) {
  return std::abs(actual - expected) <= tolerance;
}

template <class Actual, class Expected>
bool agree(const Actual& actual, const Expected& expected, double tolerance = 1e-6) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) return false;
  for (Eigen::Index row = 0; row < actual.rows(); ++row) {
    for (Eigen::Index col = 0; col < actual.cols(); ++col) {
      const auto value = static_cast<double>(actual(row, col));
      if (!close(value, static_cast<double>(expected(row, col)), tolerance)) return false;
    }
  }
  return true;
}

inline bool same_numbers(std::span<const double> actual, const Numbers& expected) {
  if (actual.size() != expected.size()) return false;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!close(actual[i], expected[i])) return false;
  }
  return true;
}

// Whether the call throws an Exception whose message has this text in it.
template <class Exception, class Call>
bool throws(std::string_view text, const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return std::string_view(error.what()).find(text) != std::string_view::npos;
  }
  return false;
}

// base^(-2i/width) / slowdown, for each pair i.
inline Numbers plain_frequencies(int width, double base = 10000.0, double slowdown = 1.0) {
  Numbers frequencies;
  for (int channel = 0; channel < width; channel += 2)
    frequencies.push_back(std::pow(base, -static_cast<double>(channel) / width) / slowdown);
  return frequencies;
}

// Tokens x pairs.
inline Table angles_at(const Numbers& positions, const Numbers& frequencies) {
  return tabulate(std::ssize(positions), std::ssize(frequencies), [&](auto token, auto pair) {
    return positions[static_cast<std::size_t>(token)] * frequencies[static_cast<std::size_t>(pair)];
  });
}

struct HeadShape {
  Eigen::Index stride = 8;
  Eigen::Index offset = 0;
  bool interleaved = false;
};

inline Table rotated(Table x, const Table& angles, HeadShape heads = {}) {
  for (Eigen::Index token = 0; token < x.rows(); ++token) {
    for (Eigen::Index head = heads.offset; head < x.cols(); head += heads.stride) {
      for (Eigen::Index pair = 0; pair < angles.cols(); ++pair) {
        const Eigen::Index first = head + (heads.interleaved ? 2 * pair : pair);
        const Eigen::Index second = first + (heads.interleaved ? 1 : angles.cols());
        const double a = x(token, first);
        const double b = x(token, second);
        const double angle = angles(token, pair);
        x(token, first) = a * std::cos(angle) - b * std::sin(angle);
        x(token, second) = b * std::cos(angle) + a * std::sin(angle);
      }
    }
  }
  return x;
}

}  // namespace check
