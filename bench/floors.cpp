// What the CPU allows: loops that do only one part of posenc's work, built like the native loops.
#include <cstddef>
#include <memory>

#include "work.hpp"

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define POSENC_BENCH_AVX
#include <immintrin.h>
#endif

namespace bench {
namespace {

#ifdef __AVX512F__
constexpr std::ptrdiff_t lanes = 16;
#else
constexpr std::ptrdiff_t lanes = 8;
#endif

using Vector [[gnu::vector_size(lanes * sizeof(float)), gnu::aligned(4), gnu::may_alias]] = float;

/// Swaps each run of values with the next, a vector at a time.
void swap_runs(void* data, std::ptrdiff_t run, std::ptrdiff_t count) {
  auto* x = static_cast<float*>(data);
  for (const float* end = x + count; x < end; x += 2 * run) {
    const auto at = [x](std::ptrdiff_t i) -> Vector& { return *reinterpret_cast<Vector*>(x + i); };
    const Vector last_x = at(run - lanes);
    const Vector last_y = at(2 * run - lanes);
    for (std::ptrdiff_t i = 0; i < run - lanes; i += lanes) {
      const Vector first = at(i);
      at(i) = at(run + i);
      at(run + i) = first;
    }
    at(run - lanes) = last_y;
    at(2 * run - lanes) = last_x;
  }
}

template <std::ptrdiff_t Count>
void copy_vectors(const float* from, float* to) {
  for (std::ptrdiff_t i = 0; i < Count; i += lanes) {
    *reinterpret_cast<Vector*>(to + i) = *reinterpret_cast<const Vector*>(from + i);
    __asm__ volatile("" : : : "memory");  // or the loop would become a call to memcpy
  }
}

/// Copies 32 tokens of a head's columns to a buffer, and the buffer to their rows.
void stage(const Work& work, const float* columns, float* rows) {
  constexpr std::ptrdiff_t tokens = 32;
  constexpr std::ptrdiff_t channels = 128;
  alignas(64) float buffer[tokens * channels];
  for (std::ptrdiff_t token = 0; token < work.tokens; token += tokens) {
    for (std::ptrdiff_t first = 0; first < work.width(); first += channels) {
      for (std::ptrdiff_t i = 0; i < channels; ++i)
        copy_vectors<tokens>(columns + (first + i) * work.tokens + token, buffer + i * tokens);
      for (std::ptrdiff_t i = 0; i < tokens; ++i)
        copy_vectors<channels>(buffer + i * channels, rows + (token + i) * work.width() + first);
    }
  }
}

#ifdef POSENC_BENCH_AVX

#ifdef __AVX512F__
Vector load_fp16(const std::byte* from) {
  return _mm512_maskz_cvtph_ps(0xFFFF, *reinterpret_cast<const __m256i*>(from));
}
void store_fp16(std::byte* to, Vector v) {
  *reinterpret_cast<__m256i*>(to) = _mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT);
}
#else
Vector load_fp16(const std::byte* from) {
  return _mm256_cvtph_ps(*reinterpret_cast<const __m128i*>(from));
}
void store_fp16(std::byte* to, Vector v) {
  __m128i halves = _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
  __asm__("" : "+v"(halves));  // converting straight into memory is slower
  *reinterpret_cast<__m128i*>(to) = halves;
}
#endif

/// Gives each vector so many instructions of each kind, none of which changes its value. They go
/// round four vectors, so that none waits for the one before.
template <int Products, int Shuffles, int Others, bool Fp16>
void operate(std::byte* data, std::ptrdiff_t bytes) {
  constexpr std::ptrdiff_t size = lanes * (Fp16 ? 2 : 4);
  const Vector zero{};
  const Vector one = zero + 1;
  for (const std::byte* end = data + bytes; data < end; data += 4 * size) {
    Vector x[4];
    const auto rounds = [&x](int count, const auto& operation) {
      for (int round = 0; round < count; ++round) {
        for (Vector& v : x) operation(v);
      }
    };
    for (int i = 0; i < 4; ++i)
      x[i] = Fp16 ? load_fp16(data + i * size) : *reinterpret_cast<Vector*>(data + i * size);
    rounds(Shuffles, [](Vector& v) { __asm__("vpermilps $0xE4, %0, %0" : "+v"(v)); });
    rounds(Products / 2, [&](Vector& v) { __asm__("vmulps %1, %0, %0" : "+v"(v) : "v"(one)); });
    rounds(Products / 2, [&](Vector& v) {
      __asm__("vfmadd231ps %1, %2, %0" : "+v"(v) : "v"(one), "v"(zero));
    });
    rounds(Others, [&](Vector& v) { __asm__("vxorps %1, %0, %0" : "+v"(v) : "v"(zero)); });
    for (int i = 0; i < 4; ++i) {
      if constexpr (Fp16) store_fp16(data + i * size, x[i]);
      if constexpr (!Fp16) *reinterpret_cast<Vector*>(data + i * size) = x[i];
    }
  }
}

#endif

}  // namespace

template <int Products, int Shuffles, int Others>
Run instructions_alone([[maybe_unused]] const Work& work, [[maybe_unused]] void* data) {
#ifdef POSENC_BENCH_AVX
  const auto loop = work.format == Format::Fp16 ? operate<Products, Shuffles, Others, true>
                                                : operate<Products, Shuffles, Others, false>;
  return [=] { loop(static_cast<std::byte*>(data), work.bytes()); };
#else
  return {};
#endif
}

template Run instructions_alone<2, 0, 0>(const Work&, void*);
template Run instructions_alone<2, 1, 0>(const Work&, void*);
template Run instructions_alone<4, 0, 1>(const Work&, void*);
template Run instructions_alone<4, 0, 8>(const Work&, void*);
template Run instructions_alone<4, 3, 2>(const Work&, void*);
template Run instructions_alone<8, 2, 10>(const Work&, void*);

Run columns_swapped(const Work& work, void* data) {
  return [=] { swap_runs(data, work.tokens, work.elements()); };
}

Run columns_staged(const Work& work, void* data) {
  const auto rows = std::make_shared<Floats>(work.elements());
  return [=] { stage(work, static_cast<const float*>(data), rows->data()); };
}

}  // namespace bench
