// Baselines at -O3 -march=native.
#if defined(__F16C__)
#include <immintrin.h>
#endif

#include "table_loop.hpp"

// g++ leaves a one-vector loop rolled, which is not the limit; the pragma stops clang vectorising.
#if defined(__clang__)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 4")
#endif

namespace bench {
namespace {

// Volatile, so that the multiplication is not turned into a change of sign.
const volatile float minus_one = -1.0F;

void multiply_floats(float* data, std::ptrdiff_t count) {
  const float factor = minus_one;
  UNROLLED
  for (std::ptrdiff_t i = 0; i < count; ++i) data[i] *= factor;
}

#if defined(__F16C__)
void multiply_halves(void* data, std::ptrdiff_t count) {
  const __m256 factor = _mm256_set1_ps(minus_one);
  auto* eights = static_cast<__m128i*>(data);
  UNROLLED
  for (std::ptrdiff_t i = 0; i < count / 8; ++i) {
    const __m256 product = _mm256_mul_ps(_mm256_cvtph_ps(_mm_loadu_si128(eights + i)), factor);
    _mm_storeu_si128(eights + i, _mm256_cvtps_ph(product, _MM_FROUND_TO_NEAREST_INT));
  }
}
#endif

}  // namespace

Run table_loop_native(const Work& work, void* data) { return table_loop_for(work, data); }

Run multiply_in_place(const Work& work, void* data) {
  if (work.format == Format::Fp32)
    return [=] { multiply_floats(static_cast<float*>(data), work.elements()); };
#if defined(__F16C__)
  return [=] { multiply_halves(data, work.elements()); };
#else
  return {};
#endif
}

Run stored_table_add(const Work& work, void* data) {
  return [x = static_cast<float*>(data),
          table = std::vector<float>(static_cast<std::size_t>(work.elements()), 0.5F)] {
    for (std::size_t i = 0; i < table.size(); ++i) x[i] += table[i];
  };
}

}  // namespace bench
