// What every contender is asked to do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <posenc/detail/views.hpp>

namespace bench {

inline constexpr double base = 10000.0;

inline constexpr double alibi_slope = 0.0123;

/// Aligned as posenc's own tables are, so that no contender is handed worse memory.
using Floats = posenc::detail::AlignedVector<float>;

enum class Format { Fp32, Fp16, Bf16 };

/// A row-major buffer of tokens x heads x head_dim, to work on in place. For a bias, the tokens are
/// queries, and the rest is keys.
struct Work {
  std::ptrdiff_t tokens = 1;
  std::ptrdiff_t heads = 1;
  std::ptrdiff_t head_dim = 128;
  std::ptrdiff_t batch = 1;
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
  Floats cos;
  Floats sin;
};

Tables tables_for(const Work& work);

/// The heap that a RoPE<float> of head_dim 128 holds, where the C library can tell; otherwise NaN.
double encoder_kibibytes();

Run ours(const Work& work, void* data);
Run ours_prepared(const Work& work, void* data);
/// Queries and a quarter as many keys, through a bare RoPE or through a model's layer.
Run ours_rope_qk(const Work& work, void* data);
Run ours_layer_qk(const Work& work, void* data);
Run ours_column_major(const Work& work, void* data);
Run ours_two_threads(const Work& work, void* data);
Run ours_listed(const Work& work, void* data);
Run ours_partial(const Work& work, void* data);
Run ours_narrow(const Work& work, void* data);
Run ours_three_axes(const Work& work, void* data);
/// FLUX's 512 text tokens, and then rows of 64 patches, on three axes.
Run ours_flux(const Work& work, void* data);
Run ours_into_cache(const Work& work, void* data);
Run ours_into_half_cache(const Work& work, void* data);
Run ours_from_columns(const Work& work, void* data);
/// `work.tokens` counts those of all `work.batch` sequences, which each have their own positions.
Run ours_batch_as_matrix(const Work& work, void* data);
Run ours_heads_first(const Work& work, void* data);
Run ours_into_half_matrix(const Work& work, void* data);
Run ours_into_pages(const Work& work, void* data);
Run ours_construction(const Work& work, void* data);

Run sinusoidal_fill(const Work& work, void* data);
Run sinusoidal_add(const Work& work, void* data);
Run learned_add(const Work& work, void* data);

/// How the keys' positions, 0 to n - 1, are given: as a run, as the list that a ring buffer holds,
/// or as a list in no order.
enum class Keys { Consecutive, Ring, Shuffled };

Run alibi_with(Keys keys, const Work& work, void* data);
Run t5_with(Keys keys, const Work& work, void* data);

template <Keys Given>
Run alibi(const Work& work, void* data) {
  return alibi_with(Given, work, data);
}

template <Keys Given>
Run t5(const Work& work, void* data) {
  return t5_with(Given, work, data);
}

/// Swin's bias, on a batch of square windows with `head_dim` keys each.
Run swin(const Work& work, void* data);
/// The same for BEiT, whose keys include a class token.
Run beit(const Work& work, void* data);

/// Each adds `RelativeLogits` to queries x keys.
Run shaw(const Work& work, void* data);
Run shaw_listed(const Work& work, void* data);
Run conformer(const Work& work, void* data);
Run deberta_c2p(const Work& work, void* data);
Run deberta_p2c(const Work& work, void* data);

Run native_rope(const Work& work, void* data);
Run native_alibi(const Work& work, void* data);
Run native_add(const Work& work, void* data);
Run native_clear(const Work& work, void* data);

/// For each vector of the data, so many multiplications, shuffles and bitwise operations, and for
/// fp16 the two conversions. There are no angles to load.
template <int Products, int Shuffles, int Others>
Run instructions_alone(const Work& work, void* data);
/// The loads and stores of interleaved pairs, a column at a time.
Run columns_swapped(const Work& work, void* data);
/// The loads and stores of `apply_to` from columns to rows.
Run columns_staged(const Work& work, void* data);

#ifdef POSENC_BENCH_PEERS
Run ggml(const Work& work, void* data);
Run onnx_runtime(const Work& work, void* data);
#endif

}  // namespace bench
