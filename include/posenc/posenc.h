/* posenc for C99, for C++11 and later, and for any language with a foreign-function interface.
 *
 * Link the CMake target posenc::c, or compile posenc/c/posenc.cpp as C++20 with your program.
 *
 * - Every call but posenc_last_error returns a status. One that fails changes nothing.
 * - Start every struct from zeros. An option left at 0 has its default, and `reserved` must stay 0:
 *   later releases give it a meaning, and keep the size of the struct.
 * - A handle does not borrow from what it was made of, and a const one is safe on any thread.
 *   Calls run on the calling thread.
 * - `ids` are `count` positions: one per token, which the sequences of a batch share, or
 *   batch x tokens of them.
 */
#ifndef POSENC_POSENC_H
#define POSENC_POSENC_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define POSENC_API __attribute__((visibility("default")))
#else
#define POSENC_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The enumerations are passed as int32_t, so that their size is fixed and a wrong value is defined.
 */

typedef int32_t posenc_status;
enum {
  POSENC_OK = 0,
  POSENC_BAD_INPUT = 1,     /**< An argument or a file is wrong. */
  POSENC_OUT_OF_MEMORY = 2, /**< An allocation failed. */
  POSENC_NOT_BUILT_IN = 3,  /**< A config.json, in a build without nlohmann/json. */
  POSENC_FAILED = 4         /**< Anything else. */
};

/** Why this thread's last failing call failed, or "". It is valid until the next one fails. */
POSENC_API const char* posenc_last_error(void);

/* ---- Tensors ---- */

typedef int32_t posenc_type;
enum { POSENC_F32 = 1, POSENC_F16 = 2, POSENC_BF16 = 3 };

/** A view of batch x tokens x heads x dim. `batch` and `heads` are at least 1, and an empty one has
 * no tokens. Strides count elements, and may be negative. */
typedef struct posenc_tensor {
  void* data;
  posenc_type type;
  int64_t batch;
  int64_t tokens;
  int64_t heads;
  int64_t dim;
  int64_t batch_stride;
  int64_t token_stride;
  int64_t head_stride;
  int64_t channel_stride; /**< 0 means 1. */
  int64_t reserved[2];
} posenc_tensor;

/* ---- RoPE ---- */

typedef struct posenc_rope posenc_rope;

typedef int32_t posenc_pairing;
enum {
  POSENC_HALVES = 1,     /**< Channels i and i + r/2: GPT-NeoX style, `rotate_half`. */
  POSENC_INTERLEAVED = 2 /**< Channels 2i and 2i + 1: GPT-J style. */
};

/** Each names the fields of posenc_rope_options that it reads. Setting any other is an error. */
typedef int32_t posenc_scaling;
enum {
  POSENC_SCALING_NONE = 0,
  POSENC_SCALING_LINEAR = 1,      /**< factor */
  POSENC_SCALING_NTK = 2,         /**< factor, as NTK's alpha */
  POSENC_SCALING_DYNAMIC_NTK = 3, /**< factor, trained_length */
  POSENC_SCALING_STEPPED_NTK = 4, /**< trained_length */
  /** factor, trained_length, beta_fast, beta_slow, no_truncate, mscale, mscale_all_dim,
   * attention_factor */
  POSENC_SCALING_YARN = 5,
  POSENC_SCALING_LLAMA3 = 6, /**< factor, trained_length, low_freq_factor, high_freq_factor */
  /** factor, trained_length, per_pair, long_per_pair, pairs, attention_factor,
   * long_attention_factor */
  POSENC_SCALING_LONGROPE = 7,
  POSENC_SCALING_PROPORTIONAL = 8, /**< fraction, factor */
  POSENC_SCALING_FACTORS = 9,      /**< per_pair as divisors, pairs, attention_factor */
  POSENC_SCALING_CUSTOM = 10       /**< per_pair as frequencies, pairs, attention_factor */
};

/** As posenc::Axes. */
typedef int32_t posenc_axes;
enum {
  POSENC_AXES_SINGLE = 0,
  POSENC_AXES_BLOCKED = 1,
  POSENC_AXES_ALTERNATING = 2,
  POSENC_AXES_OF_PAIRS = 3, /**< `sections` holds each pair's axis. */
  POSENC_AXES_AXIAL = 4,
  POSENC_AXES_AXIAL_STAGGERED = 5
};

/** The defaults and the formulas are those of the C++ structs in posenc/frequencies. */
typedef struct posenc_rope_options {
  int64_t head_dim;       /**< Required. */
  posenc_pairing pairing; /**< Required. */
  posenc_scaling scaling;
  double base;
  int64_t rotary_dim;
  double factor;
  int64_t trained_length;
  double beta_fast;
  double beta_slow;
  double mscale;
  double mscale_all_dim;
  double low_freq_factor;
  double high_freq_factor;
  double fraction;
  double attention_factor;
  double long_attention_factor;
  const double* per_pair;
  const double* long_per_pair;
  int64_t pairs; /**< The length of those two. */
  int32_t no_truncate;
  posenc_axes axes;
  const int32_t* sections;
  int64_t section_count;
  int64_t reserved[8];
} posenc_rope_options;

typedef struct posenc_rope_info {
  int64_t head_dim;
  int64_t rotary_dim;
  posenc_pairing pairing;
  int32_t axes;
  int64_t max_length;          /**< See posenc_rope_for_length; 0 where there is no limit. */
  double attention_factor;     /**< The rotation includes it. */
  double softmax_scale_factor; /**< The caller multiplies its softmax scale by it. */
  int64_t reserved[4];
} posenc_rope_info;

POSENC_API posenc_status posenc_rope_create(int64_t head_dim, posenc_pairing pairing, double base,
                                            posenc_rope** rope);
POSENC_API posenc_status posenc_rope_create_with(const posenc_rope_options* options,
                                                 posenc_rope** rope);

/** A new encoder for sequences of up to `length` tokens. It differs only under dynamic NTK and
 * LongRoPE. If `keys_stale` is set to 1, keys that `rope` made must be encoded afresh. */
POSENC_API posenc_status posenc_rope_for_length(const posenc_rope* rope, int64_t length,
                                                posenc_rope** longer, int32_t* keys_stale);
POSENC_API posenc_status posenc_rope_describe(const posenc_rope* rope, posenc_rope_info* info);

/** Rotates queries or keys in place. `x->dim` is the encoder's head_dim: to reach a part of wider
 * heads, point `data` at that part. Positions on several axes go through a posenc_rotation. */
POSENC_API posenc_status posenc_rope_apply(const posenc_rope* rope, const posenc_tensor* x,
                                           const int64_t* ids, int64_t count);

/** Rotates into a tensor of the same shape and any type. */
POSENC_API posenc_status posenc_rope_apply_to(const posenc_rope* rope, const posenc_tensor* source,
                                              const posenc_tensor* destination, const int64_t* ids,
                                              int64_t count);

/** Rotates into a paged cache of any type, whose batch is its blocks. `slots` has one entry for
 * each token of each sequence: slot s is token `s % cache->tokens` of block `s / cache->tokens`,
 * and -1 skips a token. */
POSENC_API posenc_status posenc_rope_apply_to_slots(const posenc_rope* rope,
                                                    const posenc_tensor* source,
                                                    const posenc_tensor* cache,
                                                    const int64_t* slots, const int64_t* ids,
                                                    int64_t count);

/** Moves encoded keys. `distances` are given as `ids` are, or as one distance for all. */
POSENC_API posenc_status posenc_rope_shift(const posenc_rope* rope, const posenc_tensor* keys,
                                           const int64_t* distances, int64_t count);

/** Like every call that frees, this does nothing with NULL. */
POSENC_API posenc_status posenc_rope_free(posenc_rope* rope);

/* ---- Sines and cosines that are computed once and used in every layer ---- */

typedef struct posenc_rotation posenc_rotation;

/** An empty one. */
POSENC_API posenc_status posenc_rotation_create(posenc_rotation** rotation);

/** `ids` holds `axes` numbers for each of `count` tokens. It allocates only to grow. */
POSENC_API posenc_status posenc_rotation_fill(posenc_rotation* rotation, const posenc_rope* rope,
                                              const int64_t* ids, int64_t count, int32_t axes);

/* As the calls of posenc_rope. */
POSENC_API posenc_status posenc_rotation_apply(const posenc_rotation* rotation,
                                               const posenc_tensor* x);
POSENC_API posenc_status posenc_rotation_apply_to(const posenc_rotation* rotation,
                                                  const posenc_tensor* source,
                                                  const posenc_tensor* destination);
POSENC_API posenc_status posenc_rotation_apply_to_slots(const posenc_rotation* rotation,
                                                        const posenc_tensor* source,
                                                        const posenc_tensor* cache,
                                                        const int64_t* slots);

/** Writes two tables of one type, with one head, a row per token and a `dim` of rotary_dim / 2. */
POSENC_API posenc_status posenc_rotation_export(const posenc_rotation* rotation,
                                                const posenc_tensor* cos, const posenc_tensor* sin);
POSENC_API posenc_status posenc_rotation_free(posenc_rotation* rotation);

/* ---- Embeddings ---- */

typedef struct posenc_embedding posenc_embedding;

typedef struct posenc_sinusoidal_options {
  int64_t dim;           /**< Required. */
  posenc_pairing layout; /**< Required: sin, cos, sin, ... or all sines and then all cosines. */
  int32_t inclusive;     /**< 1 for the frequencies of Whisper and fairseq. */
  double base;
  int32_t has_padding_row;
  int64_t padding_row; /**< The position that gets zeros. */
  int64_t reserved[4];
} posenc_sinusoidal_options;

POSENC_API posenc_status posenc_sinusoidal_create(const posenc_sinusoidal_options* options,
                                                  posenc_embedding** embedding);

/** Copies a table with one head, whose tokens are its rows. Position 0 takes row `row_offset`, and
 * position -1 takes `padding_row`, which is -1 if there is none. */
POSENC_API posenc_status posenc_learned_create(const posenc_tensor* weights, int64_t row_offset,
                                               int64_t padding_row, posenc_embedding** embedding);

/** Adds each position's row to x, which has one head. */
POSENC_API posenc_status posenc_embedding_add(const posenc_embedding* embedding,
                                              const posenc_tensor* x, const int64_t* ids,
                                              int64_t count);
POSENC_API posenc_status posenc_embedding_free(posenc_embedding* embedding);

/* ---- Attention biases ---- */

typedef struct posenc_bias posenc_bias;

/** `max_bias` is usually 8, and `scale` 1. */
POSENC_API posenc_status posenc_alibi_create(int64_t heads, double max_bias, double scale,
                                             posenc_bias** bias);

/** Copies a table with one head, whose tokens are the buckets and whose `dim` is the model's heads.
 * `causal` is 1 for T5's decoder and 0 for its encoder. */
POSENC_API posenc_status posenc_t5_create(const posenc_tensor* weights, int32_t causal,
                                          int64_t max_distance, posenc_bias** bias);

/** Adds every head's bias. The tokens of `scores` are the queries, and its `dim` is the keys. */
POSENC_API posenc_status posenc_bias_add(const posenc_bias* bias, const posenc_tensor* scores,
                                         const int64_t* query_ids, int64_t query_count,
                                         const int64_t* key_ids, int64_t key_count);
POSENC_API posenc_status posenc_bias_free(posenc_bias* bias);

/* ---- Models ---- */

typedef struct posenc_model posenc_model;

typedef struct posenc_model_info {
  int64_t layers;
  int64_t rope_count;      /**< How many different RoPEs the layers have. */
  int64_t first_position;  /**< The position to give the first token. */
  int64_t learned_rows;    /**< Of the trained table of embeddings, or 0 if there is none. */
  int64_t t5_buckets;      /**< Of the trained table of biases, or 0 if there is none. */
  int64_t unapplied_count; /**< See posenc_model_unapplied. */
  int64_t reserved[6];
} posenc_model_info;

typedef struct posenc_layer_info {
  int64_t rope_index; /**< Layers with the same one can share a rotation; -1 if there is no RoPE. */
  int64_t head_offset; /**< The channel of a query head at which the RoPE's head_dim starts. */
  int64_t reserved[6];
} posenc_layer_info;

/** Reads a GGUF file, a config.json, or a folder that holds one. The path is UTF-8. */
POSENC_API posenc_status posenc_model_open(const char* path, posenc_model** model);
POSENC_API posenc_status posenc_model_describe(const posenc_model* model, posenc_model_info* info);
POSENC_API posenc_status posenc_model_describe_layer(const posenc_model* model, int64_t layer,
                                                     posenc_layer_info* info);

/** What the layer multiplies the query at this position by. It is 1 in most models. */
POSENC_API posenc_status posenc_model_query_scale(const posenc_model* model, int64_t layer,
                                                  int64_t position, double* scale);

/** Something that the file asks for and posenc does not apply. The texts belong to the model. */
POSENC_API posenc_status posenc_model_unapplied(const posenc_model* model, int64_t index,
                                                const char** name, const char** effect);

/* Each of these gives a new handle, or NULL where the model has no such part. `weights` is the
 * trained table, or NULL for a model that has none. */
POSENC_API posenc_status posenc_model_rope(const posenc_model* model, int64_t layer,
                                           posenc_rope** rope);
POSENC_API posenc_status posenc_model_embedding(const posenc_model* model,
                                                const posenc_tensor* weights,
                                                posenc_embedding** embedding);
POSENC_API posenc_status posenc_model_bias(const posenc_model* model, const posenc_tensor* weights,
                                           posenc_bias** bias);
POSENC_API posenc_status posenc_model_encoder(const posenc_model* model, posenc_model** encoder);
POSENC_API posenc_status posenc_model_free(posenc_model* model);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
