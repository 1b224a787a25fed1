#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "posenc/core/platform.hpp"

#if POSENC_DETAIL_AVX2 && !POSENC_DETAIL_GNU
#include <intrin.h>
#endif

namespace posenc {
namespace detail {

enum class Isa { Scalar, Sse2, Avx2, Neon };

constexpr std::string_view isa_name(Isa isa) {
  constexpr const char* names[]{"scalar", "sse2", "avx2", "neon"};
  return names[static_cast<std::size_t>(isa)];
}

#if POSENC_DETAIL_AVX2

struct CpuId {
  std::uint32_t eax, ebx, ecx, edx;
};

inline CpuId cpu_id(int leaf) {
  CpuId id{};
#if POSENC_DETAIL_GNU
  __asm__("cpuid" : "=a"(id.eax), "=b"(id.ebx), "=c"(id.ecx), "=d"(id.edx) : "a"(leaf), "c"(0));
#else
  __cpuidex(reinterpret_cast<int*>(&id), leaf, 0);
#endif
  return id;
}

inline bool system_saves_avx_registers() {
  constexpr std::uint32_t xmm_and_ymm = 0b110;
#if POSENC_DETAIL_GNU
  std::uint32_t saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
#else
  const auto saved = _xgetbv(0);
#endif
  return (saved & xmm_and_ymm) == xmm_and_ymm;
}

inline bool cpu_has_avx2() {
  constexpr std::uint32_t fma_xgetbv_avx_f16c = 1U << 12U | 1U << 27U | 1U << 28U | 1U << 29U;
  constexpr std::uint32_t avx2 = 1U << 5U;
  return cpu_id(0).eax >= 7 && (cpu_id(1).ecx & fma_xgetbv_avx_f16c) == fma_xgetbv_avx_f16c &&
         system_saves_avx_registers() && (cpu_id(7).ebx & avx2) != 0;
}

#endif

POSENC_DETAIL_COLD inline Isa best_isa() {
#if POSENC_DETAIL_AVX2
  if (cpu_has_avx2()) return Isa::Avx2;
#endif
#if POSENC_DETAIL_SSE2
  return Isa::Sse2;
#elif POSENC_DETAIL_NEON
  return Isa::Neon;
#else
  return Isa::Scalar;
#endif
}

/// Set once from the CPU. Only the tests store to it, to run on each instruction set in turn.
inline std::atomic<Isa>& chosen_isa() {
  static std::atomic<Isa> isa{best_isa()};
  return isa;
}

POSENC_DETAIL_NOINLINE inline Isa active_isa() {
  return chosen_isa().load(std::memory_order_relaxed);
}

}  // namespace detail

/// The instruction set that the kernels use on this CPU: "avx2", "sse2", "neon" or "scalar".
inline std::string_view instruction_set() { return detail::isa_name(detail::active_isa()); }

}  // namespace posenc
