// Included inside each instruction set's namespace, after its `Simd<float>` and `Simd<double>`.
// No lambdas or outside templates may touch a vector here: they would not inherit the target.

/// The first argument of every kernel. Argument-dependent lookup finds this namespace's by it.
struct Tag {};

#include "posenc/kernels/rotate.inl"
#include "posenc/kernels/sincos.inl"
#include "posenc/kernels/transfer.inl"
