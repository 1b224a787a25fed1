/** \file
 * posenc for C99, for C++11 and later, and for any language with a foreign-function interface.
 *
 * Link the CMake target `posenc::c`, or compile posenc/c/posenc.cpp as C++20 with your program.
 *
 * - Every call but posenc_last_error() returns a status, and one that fails changes nothing. It
 *   refuses what its C++ counterpart does, an unknown enumerator, and a missing pointer.
 * - Start every struct from zeros. An option left at 0 has its default, and `reserved` must stay 0:
 *   later releases give it a meaning, and keep the size of the struct.
 * - A handle does not borrow from what it was made of, and a const one is safe on any thread. Free
 *   each with the `_free` call of its type, which also takes NULL. Calls run on the calling thread.
 * - Position ids are one per token, which the sequences of a batch share, or batch x tokens of
 *   them, one sequence after another. Each lies strictly between -2^62 and 2^62, and the list lies
 *   outside the data that the call writes.
 */
#ifndef POSENC_POSENC_H
#define POSENC_POSENC_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stdint.h>

/** \def POSENC_API
 * Exports a function from a shared library. */
#if defined(__GNUC__) && !defined(_WIN32)
#define POSENC_API __attribute__((visibility("default")))
#else
#define POSENC_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Enumerations are passed as int32_t, so that their size is fixed and a wrong value is defined. */

/** What a call returns: #POSENC_OK, or the kind of failure. posenc_last_error() has the details. */
typedef int32_t posenc_status;
enum {
  POSENC_OK = 0,
  POSENC_BAD_INPUT = 1, /**< An argument or a file is wrong. */
  POSENC_OUT_OF_MEMORY = 2,
  POSENC_NOT_BUILT_IN = 3, /**< Reading a config.json needs a build with nlohmann/json. */
  POSENC_FAILED = 4        /**< Something else went wrong. */
};

/** Says why this thread's last failing call failed, or is "" if none has. The text is valid until
 * the next call fails on this thread. */
POSENC_API const char* posenc_last_error(void);

/** \name Tensors and positions
 * \{ */

/** The type of a tensor's elements, or of position ids. */
typedef int32_t posenc_type;
enum {
  POSENC_F32 = 1,  /**< `float`, for tensors and ids. */
  POSENC_F16 = 2,  /**< IEEE half precision, for tensors. */
  POSENC_BF16 = 3, /**< bfloat16, for tensors. */
  POSENC_F64 = 4,  /**< `double`, for ids. */
  POSENC_I32 = 5,  /**< `int32_t`, for ids. */
  POSENC_I64 = 6   /**< `int64_t`, for ids. */
};

/** The stride that repeats the same elements, in a tensor that is only read. */
#define POSENC_BROADCAST INT64_MIN

/** A borrowed view of batch x tokens x heads x dim. Strides count elements, not bytes, and may be
 * negative. A `channel_stride` of 0 means 1, and a contiguous table, of one sequence and one head,
 * needs no strides. Any other index that is longer than 1 needs its stride, whether it is read or
 * written. Where a call writes, the strides must not give two elements one address. */
typedef struct posenc_tensor {
  void* data;       /**< The element whose indices are all 0. It may be NULL if there is none. */
  posenc_type type; /**< #POSENC_F32, #POSENC_F16 or #POSENC_BF16. */
  int64_t batch;    /**< The number of sequences, at least 1. */
  int64_t tokens;   /**< The tokens of one sequence. An empty tensor has 0. */
  int64_t heads;    /**< The heads of one token, at least 1. */
  int64_t dim;      /**< The channels of one head. */
  int64_t batch_stride;
  int64_t token_stride;
  int64_t head_stride;
  int64_t channel_stride;
  int64_t reserved[2];
} posenc_tensor;

/** How a list holds ids that have several axes, such as time, row and column. */
typedef int32_t posenc_id_order;
enum {
  POSENC_TOKEN_BY_TOKEN = 1, /**< t h w t h w: each token's ids lie side by side. */
  POSENC_AXIS_BY_AXIS = 2    /**< t t h h w w, as in ggml, whose spare fourth axis may follow. */
};

/** The positions of some tokens: a borrowed list of ids, or else consecutive ones from `first`. */
typedef struct posenc_positions {
  int64_t first;         /**< Where every sequence starts, if no other field is set. */
  const void* ids;       /**< `count` x `axes` numbers. */
  int64_t count;         /**< The number of tokens. */
  posenc_type type;      /**< #POSENC_I32, #POSENC_I64, #POSENC_F32 or #POSENC_F64. */
  int32_t axes;          /**< The ids of one token. 0 means 1, which stands for every axis. */
  posenc_id_order order; /**< It is required for more than one axis. */
  int64_t reserved[3];
} posenc_positions;

/** \} */

/** \name RoPE
 * \{ */

/** A rotary position embedding, which rotates queries and keys. It is a posenc::RoPE. */
typedef struct posenc_rope posenc_rope;

/** Which two of the r rotated channels form pair i. */
typedef int32_t posenc_pairing;
enum {
  POSENC_HALVES = 1,     /**< Channels i and i + r/2: NeoX style, or `rotate_half`. */
  POSENC_INTERLEAVED = 2 /**< Channels 2i and 2i + 1: GPT-J style. */
};

/** How the context is extended: a config's `rope_scaling`. Each `POSENC_SCALING_` value names the
 * fields of posenc_rope_options that it reads, and setting those of another is an error. */
typedef int32_t posenc_scaling;
enum {
  /** No scaling. It reads no fields. */
  POSENC_SCALING_NONE = 0,
  /** posenc::LinearScaling reads `factor`. */
  POSENC_SCALING_LINEAR = 1,
  /** posenc::NtkScaling reads `factor` as its alpha. */
  POSENC_SCALING_NTK = 2,
  /** posenc::DynamicNtkScaling reads `factor` and `trained_length`. */
  POSENC_SCALING_DYNAMIC_NTK = 3,
  /** posenc::SteppedNtkScaling reads `trained_length`. */
  POSENC_SCALING_STEPPED_NTK = 4,
  /** posenc::YarnScaling reads `factor`, `trained_length`, `beta_fast`, `beta_slow`, `no_truncate`,
   * `mscale`, `mscale_all_dim` and `attention_factor`. */
  POSENC_SCALING_YARN = 5,
  /** posenc::Llama3Scaling reads `factor`, `trained_length`, `low_freq_factor` and
   * `high_freq_factor`. */
  POSENC_SCALING_LLAMA3 = 6,
  /** posenc::LongRopeScaling reads `factor`, `trained_length`, `per_pair`, `long_per_pair`,
   * `pairs`, `attention_factor` and `long_attention_factor`. */
  POSENC_SCALING_LONGROPE = 7,
  /** posenc::ProportionalScaling reads `fraction` and `factor`. */
  POSENC_SCALING_PROPORTIONAL = 8,
  /** posenc::FrequencyFactors reads `per_pair` as divisors, `pairs` and `attention_factor`. */
  POSENC_SCALING_FACTORS = 9,
  /** posenc::CustomFrequencies reads `per_pair` as frequencies, `pairs` and `attention_factor`. */
  POSENC_SCALING_CUSTOM = 10
};

/** Which position axis turns each pair, for images and video: one of the `POSENC_AXES_` values.
 * posenc::Axes has the layouts. */
typedef int32_t posenc_axis_layout;
enum {
  POSENC_AXES_SINGLE = 0,      /**< One axis, as in text models. */
  POSENC_AXES_BLOCKED = 1,     /**< Qwen2-VL's M-RoPE: axis j takes the next `sections[j]` pairs. */
  POSENC_AXES_ALTERNATING = 2, /**< Qwen3-VL's M-RoPE: the axes take turns, within `sections`. */
  POSENC_AXES_OF_PAIRS = 3,    /**< `sections` holds each pair's axis. */
  /** Each axis has a whole range of frequencies. With `sections` it is FLUX's layout. Without, two
   * axes have half of the pairs each, as in Qwen2-VL's vision tower. */
  POSENC_AXES_AXIAL = 4,
  POSENC_AXES_AXIAL_STAGGERED = 5,  /**< Pixtral: two axes, with other frequencies on the second. */
  POSENC_AXES_AXIAL_ALTERNATING = 6 /**< Kimi's vision tower: two axes that take turns. */
};

/** Everything that defines a RoPE, for posenc_rope_create_with(). The C++ struct of each scaling
 * has its formula, and the rules for its fields. */
typedef struct posenc_rope_options {
  int64_t head_dim;               /**< The channels of one head. It is required. */
  posenc_pairing pairing;         /**< Which two channels form a pair. It is required. */
  posenc_scaling scaling;         /**< The scaling, which decides the fields that are read. */
  double base;                    /**< A config's `rope_theta`. 0 means 10,000. */
  int64_t rotary_dim;             /**< How many leading channels of a head rotate. 0 means all. */
  double factor;                  /**< How far the scaling extends the context. 0 means 1. */
  int64_t trained_length;         /**< The context length before scaling. It has no default. */
  double beta_fast;               /**< The fast end of YaRN's ramp, in turns. 0 means 32. */
  double beta_slow;               /**< The slow end of YaRN's ramp, in turns. 0 means 1. */
  double mscale;                  /**< DeepSeek's weight in YaRN's attention factor. */
  double mscale_all_dim;          /**< DeepSeek's weight in that and in the softmax scale. */
  double low_freq_factor;         /**< The slow end of Llama 3's blend, in turns. 0 means 1. */
  double high_freq_factor;        /**< The fast end of Llama 3's blend, in turns. 0 means 4. */
  double fraction;                /**< The share of the pairs that turn. 0 means all. */
  double attention_factor;        /**< Multiplies queries and keys. 0 means the scaling's own. */
  double long_attention_factor;   /**< Replaces it past LongRoPE's trained length, unless 0. */
  const double* per_pair;         /**< Divisors, frequencies, or LongRoPE's short factors. */
  const double* long_per_pair;    /**< LongRoPE's long factors. */
  int64_t pairs;                  /**< The length of `per_pair` and `long_per_pair`. */
  int32_t no_truncate;            /**< 1 keeps the ends of YaRN's ramp fractional. */
  posenc_axis_layout axis_layout; /**< The layout of the position axes, and not their number. */
  const int32_t* sections;        /**< The pairs per axis (`mrope_section`), or each pair's axis. */
  int64_t section_count;          /**< The length of `sections`. */
  int64_t pairing_groups;         /**< Pairs form within this many groups of channels. 0 means 1. */
  int64_t reserved[7];
} posenc_rope_options;

/** What posenc_rope_describe() says about a RoPE. */
typedef struct posenc_rope_info {
  int64_t head_dim;               /**< The channels of one head. */
  int64_t rotary_dim;             /**< How many leading channels of a head rotate. */
  posenc_pairing pairing;         /**< Which two channels form a pair. */
  int32_t axes;                   /**< How many position axes there are. */
  int64_t max_length;             /**< Positions must stay below it. 0 means no limit. */
  double attention_factor;        /**< What the rotation multiplies queries and keys by. */
  double softmax_scale_factor;    /**< Yours to apply, unless by a model's query scale. */
  int64_t pairing_groups;         /**< Pairs form within this many equal groups of channels. */
  double base;                    /**< The base of the frequencies before any scaling. */
  posenc_axis_layout axis_layout; /**< How the pairs are dealt out to the axes. */
  int64_t reserved[1];
} posenc_rope_info;

/** Creates a RoPE that rotates whole heads, with no scaling. `base` is a config's `rope_theta`,
 * and has no default. */
POSENC_API posenc_status posenc_rope_create(int64_t head_dim, posenc_pairing pairing, double base,
                                            posenc_rope** rope);

/** Creates a RoPE with a rotated width, a scaling or position axes. The lists are copied. */
POSENC_API posenc_status posenc_rope_create_with(const posenc_rope_options* options,
                                                 posenc_rope** rope);

/** Creates the RoPE for sequences of up to `length` tokens, cached ones included. It differs from
 * `rope` only under dynamic NTK, stepped NTK and LongRoPE, where a position at or past `length` is
 * then an error. `keys_stale` receives 1 if the keys that `rope` put in a KV cache must be computed
 * again, and 0 otherwise. */
POSENC_API posenc_status posenc_rope_for_length(const posenc_rope* rope, int64_t length,
                                                posenc_rope** longer, int32_t* keys_stale);

POSENC_API posenc_status posenc_rope_describe(const posenc_rope* rope, posenc_rope_info* info);

/** Fills three lists of `pairs` entries, which is `rotary_dim / 2`. Any of them may be NULL.
 * \param frequencies Each pair's radians per position, after scaling: transformers' `inv_freq`.
 * \param divisors What the scaling divided each frequency by: ggml's `freq_factors`, which then
 *   stand for any scaling. A pair that does not turn has 1e30.
 * \param axes The position axis that turns each pair. */
POSENC_API posenc_status posenc_rope_pairs(const posenc_rope* rope, int64_t pairs,
                                           double* frequencies, float* divisors, int32_t* axes);

/** Gives the pairs of each of `count` axes, as in `mrope_section`. Spare axes get 0, so a `count`
 * of 4 gives the sections of `ggml_rope_multi`. */
POSENC_API posenc_status posenc_rope_sections(const posenc_rope* rope, int64_t count,
                                              int32_t* sections);

/** Rotates queries or keys in place. Their `dim` is the RoPE's `head_dim`: to rotate a slice of
 * wider heads, point `data` at the slice and state the strides. Ids of another type or on several
 * axes go through posenc_rotation_fill_at(). */
POSENC_API posenc_status posenc_rope_apply(const posenc_rope* rope, const posenc_tensor* x,
                                           const int64_t* ids, int64_t count);

/** Rotates into a tensor of the same shape and of any type. Channels that do not rotate are
 * copied. */
POSENC_API posenc_status posenc_rope_apply_to(const posenc_rope* rope, const posenc_tensor* source,
                                              const posenc_tensor* destination, const int64_t* ids,
                                              int64_t count);

/** Rotates keys into a paged KV cache.
 * \param cache A tensor of any type with the source's `heads` and `dim`, whose batch is its
 *   blocks. Slot s is token `s % cache->tokens` of block `s / cache->tokens`.
 * \param slots The slot of each token of each sequence, or -1 to skip the token. No slot may be
 *   named twice. */
POSENC_API posenc_status posenc_rope_apply_to_slots(const posenc_rope* rope,
                                                    const posenc_tensor* source,
                                                    const posenc_tensor* cache,
                                                    const int64_t* slots, const int64_t* ids,
                                                    int64_t count);

/** Moves keys that are already rotated, in place. A distance is a key's new position minus its old
 * one. With a `count` of 1, every key moves by that distance. */
POSENC_API posenc_status posenc_rope_shift(const posenc_rope* rope, const posenc_tensor* keys,
                                           const int64_t* distances, int64_t count);

/** What is wrong with a kernel. posenc::Fault describes each. */
typedef int32_t posenc_fault;
enum {
  POSENC_FAULT_NONE = 0,
  POSENC_FAULT_PAIRING = 1,
  POSENC_FAULT_ROTARY_DIM = 2,
  POSENC_FAULT_BASE = 3,
  POSENC_FAULT_SCALING = 4,
  POSENC_FAULT_ATTENTION_FACTOR = 5,
  POSENC_FAULT_POSITION_OFFSET = 6,
  POSENC_FAULT_DIRECTION = 7,
  POSENC_FAULT_NOT_APPLIED = 8,
  POSENC_FAULT_APPLIED_TWICE = 9,
  POSENC_FAULT_ANGLE_PRECISION = 10,
  POSENC_FAULT_OTHER = 11 /**< Something else, or the data cannot tell. */
};

/** What posenc_rope_diagnose found. */
typedef struct posenc_diagnosis {
  posenc_fault fault;  /**< Of several faults, the first to mend. */
  char message[1020];  /**< What was measured, as text that ends in a 0. */
  int64_t reserved[4]; /**< It is set to 0. */
} posenc_diagnosis;

/** Says whether a kernel of your own that made `after` from `before` rotated as this RoPE does, and
 * if not, what it did instead. The status is POSENC_OK either way. See posenc::diagnose. */
POSENC_API posenc_status posenc_rope_diagnose(const posenc_rope* rope, const posenc_tensor* before,
                                              const posenc_tensor* after,
                                              const posenc_positions* positions,
                                              posenc_diagnosis* diagnosis);

POSENC_API posenc_status posenc_rope_free(posenc_rope* rope);

/** \} */

/** \name Rotations
 * \{ */

/** The sines and cosines of one batch of positions, computed once and applied in every layer. It is
 * a posenc::Rotation, and its `apply` calls are those of a RoPE without the ids. */
typedef struct posenc_rotation posenc_rotation;

/** Creates an empty rotation, for posenc_rotation_fill(). */
POSENC_API posenc_status posenc_rotation_create(posenc_rotation** rotation);

/** Computes the sines and cosines of `count` tokens, each with `axes` ids side by side. It
 * allocates only if the rotation must grow. */
POSENC_API posenc_status posenc_rotation_fill(posenc_rotation* rotation, const posenc_rope* rope,
                                              const int64_t* ids, int64_t count, int32_t axes);

/** The same for a list of any type and order. */
POSENC_API posenc_status posenc_rotation_fill_at(posenc_rotation* rotation, const posenc_rope* rope,
                                                 const posenc_positions* positions);

POSENC_API posenc_status posenc_rotation_apply(const posenc_rotation* rotation,
                                               const posenc_tensor* x);

POSENC_API posenc_status posenc_rotation_apply_to(const posenc_rotation* rotation,
                                                  const posenc_tensor* source,
                                                  const posenc_tensor* destination);

POSENC_API posenc_status posenc_rotation_apply_to_slots(const posenc_rotation* rotation,
                                                        const posenc_tensor* source,
                                                        const posenc_tensor* cache,
                                                        const int64_t* slots);

/** Writes out the cosines and sines, times the attention factor, for a kernel of your own. The two
 * tensors have one type, the rotation's tokens, one head and a `dim` of `rotary_dim / 2`. */
POSENC_API posenc_status posenc_rotation_export(const posenc_rotation* rotation,
                                                const posenc_tensor* cos, const posenc_tensor* sin);

POSENC_API posenc_status posenc_rotation_free(posenc_rotation* rotation);

/** \} */

/** \name Embeddings
 * \{ */

/** What is added to the token embeddings: a posenc::SinusoidalPE, a posenc::LearnedPE, or a model's
 * posenc::EmbeddingPE. */
typedef struct posenc_embedding posenc_embedding;

/** Everything that defines a sinusoidal table, for posenc_sinusoidal_create(). */
typedef struct posenc_sinusoidal_options {
  int64_t dim; /**< The width of the embeddings, up to 65,536. It is required. */
  /** #POSENC_INTERLEAVED for sin, cos, sin, cos, or #POSENC_HALVES for all sines and then all
   * cosines. It is required. */
  posenc_pairing layout;
  int32_t inclusive; /**< 1 for the frequencies of Whisper and fairseq, and 0 for the paper's. */
  double base;       /**< The base of the frequencies. 0 means 10,000. */
  int32_t has_padding_row; /**< 1 if one position gets a row of zeros, and 0 otherwise. */
  int64_t padding_row;     /**< That position. It must be 0 if there is none. */
  int64_t reserved[4];
} posenc_sinusoidal_options;

/** Creates the fixed table of "Attention Is All You Need", which has a row for any position. */
POSENC_API posenc_status posenc_sinusoidal_create(const posenc_sinusoidal_options* options,
                                                  posenc_embedding** embedding);

/** Creates a table from trained position embeddings, as in GPT-2 and BERT.
 * \param weights The table, which is copied. It has one head, and its tokens are its rows.
 * \param row_offset The row of position 0. It is 0 in most models, and 2 in BART, OPT and RoBERTa.
 * \param padding_row The row before those that position -1 takes, or -1 if there is none. */
POSENC_API posenc_status posenc_learned_create(const posenc_tensor* weights, int64_t row_offset,
                                               int64_t padding_row, posenc_embedding** embedding);

/** Adds each position's row to the token embeddings `x`, which have one head. */
POSENC_API posenc_status posenc_embedding_add(const posenc_embedding* embedding,
                                              const posenc_tensor* x, const int64_t* ids,
                                              int64_t count);

/** The same for positions of any form. */
POSENC_API posenc_status posenc_embedding_add_at(const posenc_embedding* embedding,
                                                 const posenc_tensor* x,
                                                 const posenc_positions* positions);

/** Fits a model's image table to `rows` x `cols` patches, by the model's own method. */
POSENC_API posenc_status posenc_embedding_resized(const posenc_embedding* embedding, int64_t rows,
                                                  int64_t cols, posenc_embedding** resized);

POSENC_API posenc_status posenc_embedding_free(posenc_embedding* embedding);

/** \} */

/** \name Attention biases
 * \{ */

/** A bias that is added to attention scores: a posenc::ALiBi or a posenc::T5Bias. */
typedef struct posenc_bias posenc_bias;

/** Creates ALiBi, the linear bias of BLOOM and MPT. The smallest slope is `scale` x 2^-`max_bias`,
 * and those are usually 1 and 8. */
POSENC_API posenc_status posenc_alibi_create(int64_t heads, double max_bias, double scale,
                                             posenc_bias** bias);

/** Creates T5's relative bias.
 * \param weights The trained table, which is copied. It has one head, its tokens are the buckets,
 *   and its `dim` is the model's number of heads.
 * \param causal 1 for T5's decoder, and 0 for its encoder.
 * \param max_distance The distance from which on all keys share the last bucket, usually 128. */
POSENC_API posenc_status posenc_t5_create(const posenc_tensor* weights, int32_t causal,
                                          int64_t max_distance, posenc_bias** bias);

/** Adds every head's bias to the scaled dot products `scores`, whose tokens are the queries and
 * whose `dim` is the keys. */
POSENC_API posenc_status posenc_bias_add(const posenc_bias* bias, const posenc_tensor* scores,
                                         const int64_t* query_ids, int64_t query_count,
                                         const int64_t* key_ids, int64_t key_count);

POSENC_API posenc_status posenc_bias_free(posenc_bias* bias);

/** \} */

/** \name Layers
 * \{ */

/** All that one layer of a model does with positions. It is a posenc::LayerPE, so every call suits
 * every model, and leaves alone what the layer leaves alone. A tensor's `dim` is that of whole
 * heads, or in latent attention also that of rotary parts or of compressed heads. */
typedef struct posenc_layer posenc_layer;

/** Encodes queries and keys in place. Their dot products, times the model's ordinary scale, are
 * then ready for posenc_layer_bias_scores(). */
POSENC_API posenc_status posenc_layer_encode_qk(const posenc_layer* layer, const posenc_tensor* q,
                                                const posenc_tensor* k,
                                                const posenc_positions* positions);

POSENC_API posenc_status posenc_layer_encode_queries(const posenc_layer* layer,
                                                     const posenc_tensor* q,
                                                     const posenc_positions* positions);

/** Encodes the queries of latent attention, where an engine holds their two parts apart. */
POSENC_API posenc_status posenc_layer_encode_split_queries(const posenc_layer* layer,
                                                           const posenc_tensor* q_nope,
                                                           const posenc_tensor* q_pe,
                                                           const posenc_positions* positions);

POSENC_API posenc_status posenc_layer_encode_keys(const posenc_layer* layer, const posenc_tensor* k,
                                                  const posenc_positions* positions);

/** Encodes keys into a KV cache of any type. If `slots` is NULL, `cache` has the shape of `k`.
 * Otherwise it is paged, as for posenc_rope_apply_to_slots(). */
POSENC_API posenc_status posenc_layer_encode_keys_to(const posenc_layer* layer,
                                                     const posenc_tensor* k,
                                                     const posenc_tensor* cache,
                                                     const int64_t* slots,
                                                     const posenc_positions* positions);

/** Moves keys that are already encoded, in place. A distance is a key's new position minus its old
 * one. Without a list, every key moves by `distances->first`. */
POSENC_API posenc_status posenc_layer_shift_keys(const posenc_layer* layer, const posenc_tensor* k,
                                                 const posenc_positions* distances);

/** Adds every head's bias to `scores`, whose tokens are the queries and whose `dim` is the keys. */
POSENC_API posenc_status posenc_layer_bias_scores(const posenc_layer* layer,
                                                  const posenc_tensor* scores,
                                                  const posenc_positions* q_positions,
                                                  const posenc_positions* k_positions);

/** The same for the scores of one head, counted from 0. */
POSENC_API posenc_status posenc_layer_bias_head(const posenc_layer* layer,
                                                const posenc_tensor* scores, int64_t head,
                                                const posenc_positions* q_positions,
                                                const posenc_positions* k_positions);

/** Creates the layer for sequences of up to `length` tokens, as posenc_rope_for_length() does. */
POSENC_API posenc_status posenc_layer_for_length(const posenc_layer* layer, int64_t length,
                                                 posenc_layer** longer, int32_t* keys_stale);

/** Makes a vision tower's ids for `rows` x `cols` patches, with those of its class and register
 * tokens. `frames` is 1 for an image. The ids are doubles, token by token. */
POSENC_API posenc_status posenc_layer_grid_positions(const posenc_layer* layer, int64_t rows,
                                                     int64_t cols, int64_t frames,
                                                     posenc_positions** positions);

/** Frees what posenc_layer_grid_positions() made, and no other positions. */
POSENC_API posenc_status posenc_positions_free(posenc_positions* positions);

/** Gives the layer's rotation alone, or NULL if it has none, for a kernel of your own. That kernel
 * also needs posenc_layer_info::head_offset and posenc_model_query_scale(). */
POSENC_API posenc_status posenc_layer_rope(const posenc_layer* layer, posenc_rope** rope);

POSENC_API posenc_status posenc_layer_free(posenc_layer* layer);

/** \} */

/** \name Models
 * \{ */

/** Everything that a model does with positions, as read from its file. It is a
 * posenc::ModelPositions. While posenc_model_unapplied() has an entry that was not given to
 * posenc_model_handling(), it hands out no layer and no part of one. */
typedef struct posenc_model posenc_model;

/** What to read from a model's file, and what to override. posenc::hf::LoadOptions has the details.
 * A GGUF file takes only `base` and `scaling`. */
typedef struct posenc_model_options {
  double base; /**< Replaces the model's RoPE base, as llama.cpp's `--rope-freq-base` does. */
  /** Replaces the model's scaling. Set only its `scaling`, and the fields that this reads. */
  const posenc_rope_options* scaling;
  const char* sub_config;          /**< A part of the config, such as "vision_config". */
  const char* model_type;          /**< Reads the model as this type. */
  const char* const* handled_keys; /**< Keys of the config that are read as absent. */
  int64_t handled_key_count;
  posenc_pairing pairing; /**< Replaces the model's pairing, for weights that you permuted. */
  int64_t reserved[5];
} posenc_model_options;

/** What posenc_model_describe() says about a model. */
typedef struct posenc_model_info {
  int64_t layers;
  int64_t rope_count;      /**< How many different RoPEs the layers have. */
  int64_t first_position;  /**< It is 0, except in the ids of a few vision towers. */
  int64_t learned_rows;    /**< The rows of its trained table of embeddings, or 0 for none. */
  int64_t t5_buckets;      /**< The buckets of its trained table of biases, or 0 for none. */
  int64_t unapplied_count; /**< How many entries posenc_model_unapplied() has. */
  int64_t t5_per_layer;    /**< 1 if each layer has a table of biases of its own, as in UMT5. */
  int64_t reserved[5];
} posenc_model_info;

/** What posenc_model_describe_layer() says about a layer. */
typedef struct posenc_layer_info {
  /** Which of the model's RoPEs the layer has, or -1 for none. Layers with the same one can share a
   * rotation. */
  int64_t rope_index;
  /** The channel of a query head at which the RoPE's `head_dim` channels start. It is 0 except in
   * DeepSeek-style attention. */
  int64_t head_offset;
  int64_t reserved[6];
} posenc_layer_info;

/** Reads a model from the UTF-8 path of a GGUF file, of a config.json, or of its folder. */
POSENC_API posenc_status posenc_model_open(const char* path, posenc_model** model);

POSENC_API posenc_status posenc_model_open_with(const char* path,
                                                const posenc_model_options* options,
                                                posenc_model** model);

POSENC_API posenc_status posenc_model_describe(const posenc_model* model, posenc_model_info* info);

/** Creates the encoder of layer `index`, counted from 0. `weights` is the layer's trained table of
 * biases, as for posenc_t5_create(). Without one, it is NULL or empty. */
POSENC_API posenc_status posenc_model_layer(const posenc_model* model, int64_t index,
                                            const posenc_tensor* weights, posenc_layer** layer);

/** Creates what the model adds to its token embeddings, which may be nothing. The first token is at
 * 0 in every model, and padding is at -1. `weights` is the trained table, as for
 * posenc_learned_create(). Without one, it is NULL or empty. */
POSENC_API posenc_status posenc_model_embedding(const posenc_model* model,
                                                const posenc_tensor* weights,
                                                posenc_embedding** embedding);

/** Gives the name and the effect of something that the file asks for and posenc does not apply. The
 * texts are valid until the model is freed. */
POSENC_API posenc_status posenc_model_unapplied(const posenc_model* model, int64_t index,
                                                const char** name, const char** effect);

/** Creates a model that takes the named entries as your engine's own work. A name that is not among
 * the model's entries is ignored. */
POSENC_API posenc_status posenc_model_handling(const posenc_model* model, const char* const* names,
                                               int64_t count, posenc_model** handled);

/** Gives the encoder of an encoder-decoder model, whose own handle describes the decoder. It gives
 * NULL for any other model. */
POSENC_API posenc_status posenc_model_encoder(const posenc_model* model, posenc_model** encoder);

POSENC_API posenc_status posenc_model_describe_layer(const posenc_model* model, int64_t layer,
                                                     posenc_layer_info* info);

/** Gives all that posenc_layer_encode_qk() multiplies a query by, beside rotating it. It is 1
 * except in Llama 4, Ministral 3, Qwen-1, DeepSeek and their like, and it includes the RoPE's
 * `softmax_scale_factor`. */
POSENC_API posenc_status posenc_model_query_scale(const posenc_model* model, int64_t layer,
                                                  int64_t position, double* scale);

/** Gives a layer's RoPE, or NULL if it has none. It refuses a layer that does more than rotate
 * whole heads. */
POSENC_API posenc_status posenc_model_rope(const posenc_model* model, int64_t layer,
                                           posenc_rope** rope);

/** Gives the bias that the layers add to their scores, or NULL if they add none. `weights` is as
 * for posenc_model_layer(). */
POSENC_API posenc_status posenc_model_bias(const posenc_model* model, const posenc_tensor* weights,
                                           posenc_bias** bias);

POSENC_API posenc_status posenc_model_free(posenc_model* model);

/** \} */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
