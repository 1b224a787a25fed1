// The kernels and drivers for every type, for programs that define POSENC_COMPILED. The target
// posenc::compiled builds it.
#define POSENC_DETAIL_DEFINE_ENCODERS

#include "posenc/diagnose.hpp"
#include "posenc/model.hpp"
#include "posenc/posenc.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
namespace posenc::detail {

#define POSENC_DETAIL_FOR_ARITHMETIC(C)                                           \
  template struct RoPETables<C>;                                                  \
  template void rotate(const RotaryJob<C>&, Operands<C>, const ExecutorRef&);     \
  template void rotate_into(const RotaryJob<C>&, const Operand<C>&, ExecutorRef); \
  template void write_anchors(const Phase<C>*, Index, C, AnchorAngles<C>&);       \
  template void write_angle_column(Angle<const C*>, const AnchorAngles<C>&, Index, Angle<C*>);

#define POSENC_DETAIL_FOR_WRITE(W, D)                                                          \
  template void write_angle_rows<W, Pairing::Halves>(const AngleRows<Compute<D>>&, Index,      \
                                                     const PairView<D>&, bool);                \
  template void write_angle_rows<W, Pairing::Interleaved>(const AngleRows<Compute<D>>&, Index, \
                                                          const PairView<D>&, bool);           \
  template void write_linear_bias<W>(LinearBiasRow, D*, Index);                                \
  template void write_constant<W>(Compute<D>, D*, Index);                                      \
  template void write_gathered<W>(const Compute<D>*, const std::int32_t*, D*, Index);

#define POSENC_DETAIL_FOR_STORED(D)                                                     \
  POSENC_DETAIL_FOR_WRITE(Write::Assign, D)                                             \
  POSENC_DETAIL_FOR_WRITE(Write::Add, D)                                                \
  template void write_constant<Write::Multiply>(Compute<D>, D*, Index);                 \
  template void add_looked_up_bias(LookedUpBiasRow<Compute<D>>, D*, Index);             \
  template void add_bias(const Scores<D>&, const LinearBias<Compute<D>>&, ExecutorRef); \
  template void transpose_block(View<const D>, View<D>);

#define POSENC_DETAIL_FOR_PAIR(S, D)                                           \
  template RowKernel<Compute<S>> row_kernel<S, D>(Pairing, Index);             \
  template ColumnKernel<Compute<S>> column_kernel<S, D>(Index, Index);         \
  template void add_bias(const Scores<D>&, const BucketBias<S>&, ExecutorRef); \
  template void add_bias(const Scores<D>&, const LogitBias<S>&, ExecutorRef);  \
  template void add_bias(const Scores<D>&, const Window<S>&, ExecutorRef);     \
  template void transfer_by_rows<Write::Assign>(View<const S>, View<D>);       \
  template void transfer_by_rows<Write::Add>(View<const S>, View<D>);          \
  template void transfer_block<Write::Assign>(View<const S>, View<D>);         \
  template void transfer_block<Write::Add>(View<const S>, View<D>);

#define POSENC_DETAIL_FOR_FLOAT_ARITHMETIC(D) \
  POSENC_DETAIL_FOR_STORED(D)                 \
  POSENC_DETAIL_FOR_PAIR(float, D)            \
  POSENC_DETAIL_FOR_PAIR(Half, D)             \
  POSENC_DETAIL_FOR_PAIR(BFloat16, D)

POSENC_DETAIL_FOR_ARITHMETIC(float)
POSENC_DETAIL_FOR_FLOAT_ARITHMETIC(float)
POSENC_DETAIL_FOR_FLOAT_ARITHMETIC(Half)
POSENC_DETAIL_FOR_FLOAT_ARITHMETIC(BFloat16)

POSENC_DETAIL_FOR_ARITHMETIC(double)
POSENC_DETAIL_FOR_STORED(double)
POSENC_DETAIL_FOR_PAIR(double, double)

template Index count_run(const std::uint32_t*, std::uint32_t, Index);
template Index count_run(const std::uint64_t*, std::uint64_t, Index);
template bool write_key_offsets(const std::uint32_t*, std::uint32_t, std::int32_t*, Index);
template bool write_key_offsets(const std::uint64_t*, std::uint64_t, std::int32_t*, Index);

}  // namespace posenc::detail

namespace posenc {

#define POSENC_DETAIL_FOR_SCALAR(T)                                  \
  template class LayerPE<T>;                                         \
  template LayerPE<T> ModelPositions::make_layer(const char*, Index, \
                                                 const detail::Shared<T5Bias<T>>&) const;

POSENC_DETAIL_FOR_SCALAR(float)
POSENC_DETAIL_FOR_SCALAR(double)
POSENC_DETAIL_FOR_SCALAR(Eigen::half)
POSENC_DETAIL_FOR_SCALAR(Eigen::bfloat16)

}  // namespace posenc
// NOLINTEND(bugprone-macro-parentheses)
