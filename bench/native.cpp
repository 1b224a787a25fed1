// The yardsticks: the plain loops that a user would write, built with -O3 for this very CPU.
#include <cstdlib>
#include <cstring>

#include "work.hpp"

namespace bench {
namespace {

constexpr std::ptrdiff_t head_dim = 128;
constexpr std::ptrdiff_t pairs = head_dim / 2;

template <bool Interleaved>
void rotate(float* __restrict data, const float* __restrict cos, const float* __restrict sin,
            std::ptrdiff_t tokens, std::ptrdiff_t heads) {
  for (std::ptrdiff_t token = 0; token < tokens; ++token, cos += pairs, sin += pairs) {
    for (std::ptrdiff_t head = 0; head < heads; ++head, data += head_dim) {
      for (std::ptrdiff_t i = 0; i < pairs; ++i) {
        const std::ptrdiff_t first = Interleaved ? 2 * i : i;
        const std::ptrdiff_t second = Interleaved ? 2 * i + 1 : i + pairs;
        const float x = data[first];
        const float y = data[second];
        data[first] = x * cos[i] - y * sin[i];
        data[second] = y * cos[i] + x * sin[i];
      }
    }
  }
}

void add_alibi(float* scores, int queries, int keys, float slope) {
  for (int query = keys - queries; query < keys; ++query, scores += keys) {
    for (int key = 0; key < keys; ++key)
      scores[key] -= slope * static_cast<float>(std::abs(query - key));
  }
}

void add(float* __restrict x, const float* __restrict table, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) x[i] += table[i];
}

}  // namespace

Run native_rope(const Work& work, void* data) {
  if (work.head_dim != head_dim || work.format != Format::Fp32) return {};
  const auto loop = work.interleaved ? rotate<true> : rotate<false>;
  return [=, tables = tables_for(work)] {
    loop(static_cast<float*>(data), tables.cos.data(), tables.sin.data(), work.tokens, work.heads);
  };
}

Run native_alibi(const Work& work, void* data) {
  return [=] {
    add_alibi(static_cast<float*>(data), static_cast<int>(work.tokens),
              static_cast<int>(work.width()), static_cast<float>(alibi_slope));
  };
}

Run native_add(const Work& work, void* data) {
  return [=, table = Floats(static_cast<std::size_t>(work.elements()), 0.5F)] {
    add(static_cast<float*>(data), table.data(), table.size());
  };
}

Run native_clear(const Work& work, void* data) {
  return [=] { std::memset(data, 0, static_cast<std::size_t>(work.bytes())); };
}

}  // namespace bench
