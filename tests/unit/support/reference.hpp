// The truth that the kernels are held to. It shares no arithmetic with them.
#pragma once

namespace test {

struct Pair {
  long double x;
  long double y;
};

/// The pair turned by the exact product position * frequency.
Pair turned(Pair pair, double position, double frequency);

}  // namespace test
