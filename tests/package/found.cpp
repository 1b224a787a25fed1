// Compiles if the build was given posenc's headers, Eigen's and C++20. Those are the same headers
// whichever way they come, so consumer.cpp compiles the kernels for only one.
#include <posenc/core.hpp>

int main() { return static_cast<int>(posenc::RowMatrix<float>().size()); }
