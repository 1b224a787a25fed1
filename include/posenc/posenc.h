/** \file
 * posenc for C99, for C++11 and later, and for any language with a foreign-function interface.
 *
 * Link the CMake target `posenc::c`, or compile posenc/c/posenc.cpp as C++20 with your program.
 *
 * - Every call but posenc_last_error() returns a status, and one that fails changes nothing.
 * - Any call returns #POSENC_BAD_INPUT for an unknown enumerator, a malformed posenc_tensor, or a
 *   null pointer where none is allowed. Each call's comment names its further reasons.
 * - Start every struct from zeros. An option left at 0 has its default, and `reserved` must stay 0:
 *   later releases give it a meaning, and keep the size of the struct.
 * - A handle does not borrow from what it was made of, and a const one is safe on any thread. Free
 *   each with the `_free` call of its type. Calls run on the calling thread.
 * - `ids` are `count` position ids: one per token, which the sequences of a batch share, or
 *   batch x tokens of them, one sequence after another. Each lies strictly between -2^62 and 2^62,
 *   and the list lies outside the data that the call writes. Other ids are bad input.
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
  POSENC_OK = 0,            /**< The call succeeded. */
  POSENC_BAD_INPUT = 1,     /**< An argument or a file is wrong. */
  POSENC_OUT_OF_MEMORY = 2, /**< An allocation failed. */
  POSENC_NOT_BUILT_IN = 3,  /**< Reading a config.json needs a build with nlohmann/json. */
  POSENC_FAILED = 4         /**< Something else went wrong. */
};

/** Says why this thread's last failing call failed, or is "" if none has. The text is valid until
 * the next call fails on this thread. */
POSENC_API const char* posenc_last_error(void);

/** \name Tensors
 * \{ */

/** The type of a tensor's elements: #POSENC_F32, #POSENC_F16 or #POSENC_BF16. */
typedef int32_t posenc_type;
enum {
  POSENC_F32 = 1, /**< `float`. */
  POSENC_F16 = 2, /**< IEEE half precision. */
  POSENC_BF16 = 3 /**< bfloat16. */
};

/** A borrowed view of batch x tokens x heads x dim. Strides count elements, not bytes, and may be
 * negative. Where a call writes, they must not give two elements one address. */
typedef struct posenc_tensor {
  void* data;       /**< The element whose indices are all 0. It may be NULL if there is none. */
  posenc_type type; /**< The type of the elements. */
  int64_t batch;    /**< The number of sequences, at least 1. */
  int64_t tokens;   /**< The tokens of one sequence. An empty tensor has 0. */
  int64_t heads;    /**< The heads of one token, at least 1. */
  int64_t dim;      /**< The channels of one head. */
  int64_t batch_stride;   /**< From one sequence to the next. */
  int64_t token_stride;   /**< From one token to the next. */
  int64_t head_stride;    /**< From one head to the next. */
  int64_t channel_stride; /**< From one channel to the next. 0 means 1. */
  int64_t reserved[2];    /**< Must be 0. */
} posenc_tensor;

/** \} */

/** \name RoPE
 * \{ */

/** A rotary position embedding, which rotates queries and keys. It is a posenc::RoPE. */
typedef struct posenc_rope posenc_rope;

/** Which two of the r rotated channels form pair i: #POSENC_HALVES or #POSENC_INTERLEAVED. */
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
  int64_t reserved[7];            /**< Must be 0. */
} posenc_rope_options;

/** What posenc_rope_describe() says about a RoPE. */
typedef struct posenc_rope_info {
  int64_t head_dim;            /**< The channels of one head. */
  int64_t rotary_dim;          /**< How many leading channels of a head rotate. */
  posenc_pairing pairing;      /**< Which two channels form a pair. */
  int32_t axes;                /**< How many position axes there are. */
  int64_t max_length;          /**< Positions must stay below it. 0 means no limit. */
  double attention_factor;     /**< What the rotation multiplies queries and keys by. */
  double softmax_scale_factor; /**< What you should multiply the softmax scale by. */
  int64_t pairing_groups;      /**< Pairs form within this many equal groups of channels. */
  int64_t reserved[3];         /**< The call sets it to 0. */
} posenc_rope_info;

/** Creates a RoPE that rotates whole heads, with no scaling.
 * \param head_dim The channels of one head: an even number from 2 to 65,536.
 * \param pairing The pairing that the weights are in.
 * \param base A config's `rope_theta`, often 10,000. It must be positive, and has no default.
 * \param[out] rope Receives the new handle. */
POSENC_API posenc_status posenc_rope_create(int64_t head_dim, posenc_pairing pairing, double base,
                                            posenc_rope** rope);

/** Creates a RoPE with a rotated width, a scaling or position axes.
 * \param options The definition. Its lists are copied.
 * \param[out] rope Receives the new handle.
 * \return #POSENC_BAD_INPUT if a field is set that the scaling and the axes do not read, or if the
 *   constructor of posenc::RoPE refuses the values. */
POSENC_API posenc_status posenc_rope_create_with(const posenc_rope_options* options,
                                                 posenc_rope** rope);

/** Creates the RoPE for sequences of up to `length` tokens. It differs from the old one only under
 * dynamic NTK, stepped NTK and LongRoPE, where a position at or past `length` is then an error.
 * \param rope The RoPE to start from, which is not changed.
 * \param length The whole length of the sequence, cached tokens included. It is at least 1.
 * \param[out] longer Receives the new handle.
 * \param[out] keys_stale Receives 1 if the keys that `rope` put in a KV cache must be computed
 *   again, and 0 otherwise. */
POSENC_API posenc_status posenc_rope_for_length(const posenc_rope* rope, int64_t length,
                                                posenc_rope** longer, int32_t* keys_stale);

/** Gives a RoPE's sizes and factors.
 * \param rope The RoPE.
 * \param[out] info Receives the description. */
POSENC_API posenc_status posenc_rope_describe(const posenc_rope* rope, posenc_rope_info* info);

/** Rotates queries or keys in place. Positions on several axes go through posenc_rotation_fill().
 * \param rope The RoPE.
 * \param x The queries or keys, whose `dim` is the RoPE's `head_dim`. To rotate a slice of wider
 *   heads, point `data` at the slice and keep the strides.
 * \param ids,count The position ids, and how many there are.
 * \return #POSENC_BAD_INPUT if `x` has another `dim`, or if a position is at or past the RoPE's
 *   `max_length`. */
POSENC_API posenc_status posenc_rope_apply(const posenc_rope* rope, const posenc_tensor* x,
                                           const int64_t* ids, int64_t count);

/** Rotates queries or keys into other memory. Channels that do not rotate are copied.
 * \param rope The RoPE.
 * \param source The queries or keys, whose `dim` is the RoPE's `head_dim`.
 * \param destination A tensor of the same shape, and of any type.
 * \param ids,count The position ids, and how many there are.
 * \return #POSENC_BAD_INPUT as posenc_rope_apply() does, if the shapes differ, or if the two
 *   overlap without being the same view. */
POSENC_API posenc_status posenc_rope_apply_to(const posenc_rope* rope, const posenc_tensor* source,
                                              const posenc_tensor* destination, const int64_t* ids,
                                              int64_t count);

/** Rotates keys into a paged KV cache.
 * \param rope The RoPE.
 * \param source The keys, whose `dim` is the RoPE's `head_dim`.
 * \param cache A tensor of any type with the source's `heads` and `dim`, whose batch is its
 *   blocks. Slot s is token `s % cache->tokens` of block `s / cache->tokens`.
 * \param slots The slot of each token of each sequence, or -1 to skip the token.
 * \param ids,count The position ids, and how many there are.
 * \return #POSENC_BAD_INPUT as posenc_rope_apply() does, if a slot is outside the cache or named
 *   twice, or if the cache has other heads or overlaps `source` or `slots`. */
POSENC_API posenc_status posenc_rope_apply_to_slots(const posenc_rope* rope,
                                                    const posenc_tensor* source,
                                                    const posenc_tensor* cache,
                                                    const int64_t* slots, const int64_t* ids,
                                                    int64_t count);

/** Moves keys that are already rotated to other positions, in place.
 * \param rope The RoPE that rotated them.
 * \param keys The keys, whose `dim` is the RoPE's `head_dim`.
 * \param distances,count Each key's new position minus its old one, given as position ids are.
 *   With a `count` of 1, every key moves by that distance.
 * \return #POSENC_BAD_INPUT if `keys` has another `dim`. */
POSENC_API posenc_status posenc_rope_shift(const posenc_rope* rope, const posenc_tensor* keys,
                                           const int64_t* distances, int64_t count);

/** Frees a RoPE.
 * \param rope The handle, or NULL to do nothing. */
POSENC_API posenc_status posenc_rope_free(posenc_rope* rope);

/** \} */

/** \name Rotations
 * \{ */

/** The sines and cosines of one batch of positions, computed once and applied in every layer. It is
 * a posenc::Rotation. */
typedef struct posenc_rotation posenc_rotation;

/** Creates an empty rotation, for posenc_rotation_fill().
 * \param[out] rotation Receives the new handle. */
POSENC_API posenc_status posenc_rotation_create(posenc_rotation** rotation);

/** Computes the sines and cosines of some positions. It allocates only if the rotation must grow.
 * \param rotation The rotation to overwrite.
 * \param rope The RoPE whose angles to compute.
 * \param ids The position ids, as `count` x `axes` numbers with each token's side by side.
 * \param count The number of tokens.
 * \param axes The RoPE's number of position axes, or 1 for the same position on all of them.
 * \return #POSENC_BAD_INPUT if `axes` is neither, or if a position is at or past the RoPE's
 *   `max_length`. */
POSENC_API posenc_status posenc_rotation_fill(posenc_rotation* rotation, const posenc_rope* rope,
                                              const int64_t* ids, int64_t count, int32_t axes);

/** Rotates queries or keys in place, as posenc_rope_apply() does.
 * \param rotation A rotation that has been filled.
 * \param x The queries or keys. Each sequence, or the whole batch, has the rotation's tokens.
 * \return #POSENC_BAD_INPUT if the rotation was never filled, or if `x` has other tokens or
 *   another `dim`. */
POSENC_API posenc_status posenc_rotation_apply(const posenc_rotation* rotation,
                                               const posenc_tensor* x);

/** Rotates queries or keys into other memory.
 * \param rotation A rotation that has been filled.
 * \param source,destination As for posenc_rope_apply_to(), with the rotation's tokens.
 * \return #POSENC_BAD_INPUT as posenc_rotation_apply() does, or for a destination that
 *   posenc_rope_apply_to() would refuse. */
POSENC_API posenc_status posenc_rotation_apply_to(const posenc_rotation* rotation,
                                                  const posenc_tensor* source,
                                                  const posenc_tensor* destination);

/** Rotates keys into a paged KV cache.
 * \param rotation A rotation that has been filled.
 * \param source,cache,slots As for posenc_rope_apply_to_slots(), with the rotation's tokens.
 * \return #POSENC_BAD_INPUT as posenc_rotation_apply() does, or for a cache or slots that
 *   posenc_rope_apply_to_slots() would refuse. */
POSENC_API posenc_status posenc_rotation_apply_to_slots(const posenc_rotation* rotation,
                                                        const posenc_tensor* source,
                                                        const posenc_tensor* cache,
                                                        const int64_t* slots);

/** Writes out the cosines and sines, for a kernel of your own. They include the attention factor.
 * \param rotation A rotation that has been filled.
 * \param cos,sin Tensors of one type, with the rotation's tokens, one head and a `dim` of
 *   `rotary_dim / 2`.
 * \return #POSENC_BAD_INPUT if they have another shape, differ in type or overlap. */
POSENC_API posenc_status posenc_rotation_export(const posenc_rotation* rotation,
                                                const posenc_tensor* cos, const posenc_tensor* sin);

/** Frees a rotation.
 * \param rotation The handle, or NULL to do nothing. */
POSENC_API posenc_status posenc_rotation_free(posenc_rotation* rotation);

/** \} */

/** \name Embeddings
 * \{ */

/** A table whose rows are added to the token embeddings: a posenc::SinusoidalPE or a
 * posenc::LearnedPE. */
typedef struct posenc_embedding posenc_embedding;

/** Everything that defines a sinusoidal table, for posenc_sinusoidal_create(). */
typedef struct posenc_sinusoidal_options {
  /** The width of the embeddings, up to 65,536. It is required. */
  int64_t dim;
  /** #POSENC_INTERLEAVED for sin, cos, sin, cos, or #POSENC_HALVES for all sines and then all
   * cosines. It is required. */
  posenc_pairing layout;
  /** 1 for the frequencies of Whisper and fairseq, which need a `dim` of 4 or more. 0 for the
   * paper's. */
  int32_t inclusive;
  /** The base of the frequencies. 0 means 10,000. */
  double base;
  /** 1 if one position gets a row of zeros, and 0 otherwise. */
  int32_t has_padding_row;
  /** That position. It must be 0 if there is none. */
  int64_t padding_row;
  /** Must be 0. */
  int64_t reserved[4];
} posenc_sinusoidal_options;

/** Creates the fixed table of "Attention Is All You Need", which has a row for any position.
 * \param options The definition.
 * \param[out] embedding Receives the new handle.
 * \return #POSENC_BAD_INPUT if a field is outside its range. */
POSENC_API posenc_status posenc_sinusoidal_create(const posenc_sinusoidal_options* options,
                                                  posenc_embedding** embedding);

/** Creates a table from trained position embeddings, as in GPT-2 and BERT.
 * \param weights The table, which is copied. It has one head, and its tokens are its rows.
 * \param row_offset The row of position 0. It is 0 in most models, and 2 in BART, OPT and RoBERTa.
 * \param padding_row The row that position -1 takes, or -1 if there is none.
 * \param[out] embedding Receives the new handle.
 * \return #POSENC_BAD_INPUT if `row_offset` is outside the table, or if the padding row is not one
 *   of the rows before it. */
POSENC_API posenc_status posenc_learned_create(const posenc_tensor* weights, int64_t row_offset,
                                               int64_t padding_row, posenc_embedding** embedding);

/** Adds each position's row to the token embeddings, in place.
 * \param embedding The table.
 * \param x The embeddings, with one head and the table's `dim`.
 * \param ids,count The position ids, and how many there are.
 * \return #POSENC_BAD_INPUT if `x` has another shape, or if a position is outside a trained
 *   table. */
POSENC_API posenc_status posenc_embedding_add(const posenc_embedding* embedding,
                                              const posenc_tensor* x, const int64_t* ids,
                                              int64_t count);

/** Frees a table of embeddings.
 * \param embedding The handle, or NULL to do nothing. */
POSENC_API posenc_status posenc_embedding_free(posenc_embedding* embedding);

/** \} */

/** \name Attention biases
 * \{ */

/** A bias that is added to attention scores: a posenc::ALiBi or a posenc::T5Bias. */
typedef struct posenc_bias posenc_bias;

/** Creates ALiBi, the linear bias of BLOOM and MPT.
 * \param heads The model's number of attention heads, from 1 to 65,536.
 * \param max_bias Makes the smallest slope 2^-max_bias. It must be positive, and is usually 8.
 * \param scale Multiplies the bias. It must be positive, and is usually 1.
 * \param[out] bias Receives the new handle. */
POSENC_API posenc_status posenc_alibi_create(int64_t heads, double max_bias, double scale,
                                             posenc_bias** bias);

/** Creates T5's relative bias from its trained table.
 * \param weights The table, which is copied. It has one head, its tokens are the buckets, and its
 *   `dim` is the model's number of heads.
 * \param causal 1 for T5's decoder, and 0 for its encoder.
 * \param max_distance The distance from which on all keys share the last bucket, usually 128.
 * \param[out] bias Receives the new handle.
 * \return #POSENC_BAD_INPUT if the constructor of posenc::T5Bias refuses the number of buckets or
 *   `max_distance`. */
POSENC_API posenc_status posenc_t5_create(const posenc_tensor* weights, int32_t causal,
                                          int64_t max_distance, posenc_bias** bias);

/** Adds every head's bias to attention scores, in place.
 * \param bias The bias.
 * \param scores The scaled dot products. Its tokens are the queries, and its `dim` is the keys.
 * \param query_ids,query_count The position ids of the queries, and how many there are.
 * \param key_ids,key_count The position ids of the keys, and how many there are.
 * \return #POSENC_BAD_INPUT if `scores` has another number of heads than the bias. */
POSENC_API posenc_status posenc_bias_add(const posenc_bias* bias, const posenc_tensor* scores,
                                         const int64_t* query_ids, int64_t query_count,
                                         const int64_t* key_ids, int64_t key_count);

/** Frees a bias.
 * \param bias The handle, or NULL to do nothing. */
POSENC_API posenc_status posenc_bias_free(posenc_bias* bias);

/** \} */

/** \name Models
 * \{ */

/** Everything that a model does with positions, as read from its file. It is a
 * posenc::ModelPositions. */
typedef struct posenc_model posenc_model;

/** What posenc_model_describe() says about a model. */
typedef struct posenc_model_info {
  int64_t layers;          /**< The number of layers. */
  int64_t rope_count;      /**< How many different RoPEs the layers have. */
  int64_t first_position;  /**< The position to give the first token. */
  int64_t learned_rows;    /**< The rows of its trained table of embeddings, or 0 for none. */
  int64_t t5_buckets;      /**< The buckets of its trained table of biases, or 0 for none. */
  int64_t unapplied_count; /**< How many entries posenc_model_unapplied() has. */
  int64_t t5_per_layer;    /**< 1 if each layer has a table of biases of its own, as in UMT5. */
  int64_t reserved[5];     /**< The call sets it to 0. */
} posenc_model_info;

/** What posenc_model_describe_layer() says about a layer. */
typedef struct posenc_layer_info {
  /** Which of the model's RoPEs the layer has, or -1 for none. Layers with the same one can share a
   * rotation. */
  int64_t rope_index;
  /** The channel of a query head at which the RoPE's `head_dim` channels start. It is 0 except in
   * DeepSeek-style attention. */
  int64_t head_offset;
  /** The call sets it to 0. */
  int64_t reserved[6];
} posenc_layer_info;

/** Reads a model's position encoding from its file.
 * \param path The UTF-8 path of a GGUF file, of a config.json, or of a folder that holds a
 *   config.json.
 * \param[out] model Receives the new handle.
 * \return #POSENC_BAD_INPUT if posenc::gguf::read_model or posenc::hf::read_model refuses the
 *   file, or #POSENC_NOT_BUILT_IN if it is not GGUF and this build has no nlohmann/json. */
POSENC_API posenc_status posenc_model_open(const char* path, posenc_model** model);

/** Says how many layers a model has, and which trained tables it needs.
 * \param model The model.
 * \param[out] info Receives the description. */
POSENC_API posenc_status posenc_model_describe(const posenc_model* model, posenc_model_info* info);

/** Says which RoPE a layer has, and where in a head it acts.
 * \param model The model.
 * \param layer The layer, from 0 to `layers - 1`.
 * \param[out] info Receives the description. */
POSENC_API posenc_status posenc_model_describe_layer(const posenc_model* model, int64_t layer,
                                                     posenc_layer_info* info);

/** Gives what a layer multiplies a query by, beside the usual softmax scale.
 * \param model The model.
 * \param layer The layer, from 0 to `layers - 1`.
 * \param position The query's position, which is not negative.
 * \param[out] scale Receives the factor. It is 1 except in Llama 4, Ministral 3, Qwen-1 and their
 *   like. */
POSENC_API posenc_status posenc_model_query_scale(const posenc_model* model, int64_t layer,
                                                  int64_t position, double* scale);

/** Names something that the file asks for and posenc does not apply. An engine should apply it
 * itself, or refuse the model. The texts are valid until the model is freed.
 * \param model The model.
 * \param index The entry, from 0 to `unapplied_count - 1`.
 * \param[out] name Receives the file's key, or the part of the model.
 * \param[out] effect Receives a sentence on what it does. */
POSENC_API posenc_status posenc_model_unapplied(const posenc_model* model, int64_t index,
                                                const char** name, const char** effect);

/** Creates a layer's RoPE.
 * \param model The model.
 * \param layer The layer, from 0 to `layers - 1`.
 * \param[out] rope Receives the new handle, or NULL if the layer has no RoPE. */
POSENC_API posenc_status posenc_model_rope(const posenc_model* model, int64_t layer,
                                           posenc_rope** rope);

/** Creates the table that a model adds to its token embeddings.
 * \param model The model.
 * \param weights The trained table, as for posenc_learned_create(), or NULL if `learned_rows` is
 *   0.
 * \param[out] embedding Receives the new handle, or NULL if the model adds no table.
 * \return #POSENC_BAD_INPUT if the weights are missing, are not needed, or have another shape than
 *   the file says. */
POSENC_API posenc_status posenc_model_embedding(const posenc_model* model,
                                                const posenc_tensor* weights,
                                                posenc_embedding** embedding);

/** Creates the bias that a model adds to its attention scores.
 * \param model The model.
 * \param weights The trained table, as for posenc_t5_create(), or NULL if `t5_buckets` is 0. If
 *   `t5_per_layer` is 1, create one bias per layer.
 * \param[out] bias Receives the new handle, or NULL if the model adds no bias.
 * \return #POSENC_BAD_INPUT if the weights are missing, are not needed, or have another shape than
 *   the file says. */
POSENC_API posenc_status posenc_model_bias(const posenc_model* model, const posenc_tensor* weights,
                                           posenc_bias** bias);

/** Gives the encoder of an encoder-decoder model, whose own handle describes the decoder.
 * \param model The model.
 * \param[out] encoder Receives the new handle, or NULL if the model has no such encoder. */
POSENC_API posenc_status posenc_model_encoder(const posenc_model* model, posenc_model** encoder);

/** Frees a model. The handles that were made from it stay valid.
 * \param model The handle, or NULL to do nothing. */
POSENC_API posenc_status posenc_model_free(posenc_model* model);

/** \} */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
