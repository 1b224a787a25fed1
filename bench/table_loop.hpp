// RoPE as most projects write it: a plain loop over precomputed tables. Each file that includes
// this has its own flags, so the functions are private to it.
#pragma once

#include "work.hpp"

namespace bench {

template <bool Interleaved>
static void table_loop(const Work& work, const Tables& tables, float* data) {
  const std::ptrdiff_t pairs = work.head_dim / 2;
  for (std::ptrdiff_t token = 0; token < work.tokens; ++token) {
    const float* __restrict cos = tables.cos.data() + token * pairs;
    const float* __restrict sin = tables.sin.data() + token * pairs;
    for (std::ptrdiff_t head = 0; head < work.heads; ++head) {
      float* __restrict x = data + (token * work.heads + head) * work.head_dim;
      for (std::ptrdiff_t i = 0; i < pairs; ++i) {
        const std::ptrdiff_t first = Interleaved ? 2 * i : i;
        const std::ptrdiff_t second = Interleaved ? 2 * i + 1 : i + pairs;
        const float a = x[first];
        const float b = x[second];
        x[first] = a * cos[i] - b * sin[i];
        x[second] = b * cos[i] + a * sin[i];
      }
    }
  }
}

static Run table_loop_for(const Work& work, void* data) {
  const auto loop = work.interleaved ? table_loop<true> : table_loop<false>;
  return [=, tables = tables_for(work)] { loop(work, tables, static_cast<float*>(data)); };
}

}  // namespace bench
