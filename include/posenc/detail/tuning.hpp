// Every threshold that changes only the speed. The words in quotes name the rows of `bench/run` to
// watch when changing one. The sizes of stack buffers also count against the promised 64 KiB.
#pragma once

#include "posenc/core.hpp"

namespace posenc::detail::tuning {

/// How many pairs' anchors are made at once. Wider heads and tables take several passes.
inline constexpr Index pairs_per_pass = 256;

/// The loop over a head is unrolled for this many vectors. Each then has a load of its own with an
/// even stride, which prefetchers follow ("head_dim 96").
inline constexpr Index unrolled_vectors = 8;

/// In [batch, heads, tokens, dim], `head_streams` heads are walked at once, if there are at least
/// `min_head_stream_tokens` tokens ("Time over the matrix call's").
inline constexpr Index head_streams = 4;
inline constexpr Index min_head_stream_tokens = 4;

/// The slots of a paged write are checked for repeats with a stack bitmap of this many bits.
inline constexpr Index slots_per_pass = 262144;

/// `apply_to` rotates this many tokens or elements, whichever is more, and then copies their other
/// channels while those are still in cache ("apply_to").
inline constexpr Index tokens_per_copy = 16;
inline constexpr Index elements_per_copy = 16384;

/// Column-major data with fewer tokens than this, and gaps between its columns, is rotated one pair
/// at a time, since no vector would fit a column.
inline constexpr Index min_column_tokens = 8;

/// Packed columns of interleaved pairs are rotated this many values at a time. With fewer heads
/// than `min_packed_heads`, a column at a time is quicker, if it fills a vector ("column-major").
inline constexpr Index packed_values = 1024;
inline constexpr Index min_packed_heads = 8;

/// The angles of column-major data are made in tiles of this size. The taller a tile, the longer
/// the stretches in which memory is read ("column-major").
inline constexpr Index column_tile_bytes = 32768;

/// Relative logits that have to be transposed are made in tiles of this size ("DeBERTa's p2c").
inline constexpr Index logit_tile_bytes = 16384;

/// From this many consecutive positions on, a column tile is computed directly, and not as rows
/// that are then transposed ("column-major").
inline constexpr Index min_direct_column_tokens = 128;

/// A transposed tile has at least this many pairs, so that its rows fill a vector.
inline constexpr Index min_transposed_pairs = 8;

/// Copies between storage orders go through stack squares of this side.
inline constexpr Index transposed_side = 32;

/// A transposition prefetches this many rows ahead, if its rows are at least so many bytes apart
/// and at most so many long ("apply_to" at 512x32).
inline constexpr Index prefetch_rows = 32;
inline constexpr Index min_prefetch_stride = 1024;
inline constexpr Index max_prefetch_bytes = 256;

/// `apply_to` between storage orders goes through a stack buffer of this size ("apply_to").
inline constexpr Index staged_bytes = 16384;

/// A bias between two runs of positions is added in tiles of this many rows and columns. A tile has
/// about rows + columns different distances, whose biases are kept on the stack ("ALiBi", "T5").
inline constexpr Index bias_tile_rows = 512;
inline constexpr Index bias_tile_cols = 2560;

/// A bias that is made one distance at a time is added in strips of this length.
inline constexpr Index bias_strip = 256;

/// A bias with no kernel for lists takes this many consecutive keys as a run ("Shaw").
inline constexpr Index min_bias_run = 16;

/// How many listed keys are converted at a time for a bias ("listed").
inline constexpr Index bias_keys_per_pass = 2048;

/// T5's bias of listed keys is vectorised if its last bucket starts within this distance.
inline constexpr Index max_bias_reach = 1024;

/// A window's bias is added as slices of one strip, if that fits this much stack ("Swin", "BEiT").
inline constexpr Index window_strip_bytes = 32768;

/// The gradient of a bias is summed for this many entries of its table at a time.
inline constexpr Index totals_per_pass = 4096;

/// With less work than this for each thread, waking one costs more than it saves ("two threads").
inline constexpr Index min_elements_per_part = Index{1} << 17;

/// Parts start at multiples of this many tokens: whole cache lines of a column, so that no two
/// threads write to one.
inline constexpr Index part_alignment = 32;

/// How often a caller yields to an Eigen pool's threads before it sleeps ("two threads").
inline constexpr int yields_before_sleep = 200;

}  // namespace posenc::detail::tuning
