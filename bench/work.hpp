// What every contender is asked to do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace bench {

inline constexpr double base = 10000.0;

enum class Format { Fp32, Fp16, Bf16 };

/// Rotate a row-major buffer of tokens x heads x head_dim in place.
struct Work {
  std::ptrdiff_t tokens = 1;
  std::ptrdiff_t heads = 1;
  std::ptrdiff_t head_dim = 128;
  Format format = Format::Fp32;
  bool interleaved = false;
  std::int64_t first_position = 1000;

  [[nodiscard]] std::ptrdiff_t width() const { return heads * head_dim; }
  [[nodiscard]] std::ptrdiff_t elements() const { return tokens * width(); }
  [[nodiscard]] std::ptrdiff_t bytes() const {
    return elements() * (format == Format::Fp32 ? 4 : 2);
  }
};

/// One call, with all set-up done.
using Run = std::function<void()>;

/// Sets up the work on a buffer.
using Contender = Run (*)(const Work& work, void* data);

/// Tokens x pairs each, for the work's positions.
struct Tables {
  std::vector<float> cos;
  std::vector<float> sin;
};

Tables tables_for(const Work& work);

/// The heap that a RoPE<float> of head_dim 128 holds, where the C library can tell; otherwise NaN.
double encoder_kibibytes();

Run ours(const Work& work, void* data);
Run ours_prepared(const Work& work, void* data);
Run ours_column_major(const Work& work, void* data);
Run ours_two_threads(const Work& work, void* data);
Run ours_partial(const Work& work, void* data);
Run ours_three_axes(const Work& work, void* data);
Run ours_into_cache(const Work& work, void* data);
Run ours_into_half_cache(const Work& work, void* data);
Run ours_construction(const Work& work, void* data);
Run sinusoidal_fill(const Work& work, void* data);
Run sinusoidal_add(const Work& work, void* data);

Run table_loop_o2(const Work& work, void* data);
Run table_loop_native(const Work& work, void* data);
Run multiply_in_place(const Work& work, void* data);
Run stored_table_add(const Work& work, void* data);
Run clear(const Work& work, void* data);

#ifdef POSENC_BENCH_PEERS
Run ggml(const Work& work, void* data);
Run onnx_runtime(const Work& work, void* data);
#endif

}  // namespace bench
