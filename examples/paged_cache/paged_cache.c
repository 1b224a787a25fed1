/* One serving step from C99: two sequences share a batch, and their keys go into a paged fp16
 * cache.
 *
 * usage: posenc_paged_cache [MODEL]      a GGUF file, a config.json or a folder
 */
#include <posenc/posenc.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS = 4, Q_HEADS = 4, K_HEADS = 2, BLOCKS = 8, BLOCK_TOKENS = 16 };

static void check(posenc_status status) {
  if (status == POSENC_OK) return;
  fprintf(stderr, "%s\n", posenc_last_error());
  exit(EXIT_FAILURE);
}

/* The first layer's RoPE, or Llama 2's if no model is named. */
static posenc_rope* open_rope(const char* path) {
  posenc_rope* rope = NULL;
  posenc_model* model = NULL;
  if (path == NULL) {
    check(posenc_rope_create(128, POSENC_HALVES, 10000.0, &rope));
    return rope;
  }
  check(posenc_model_open(path, &model));
  check(posenc_model_rope(model, 0, &rope));
  check(posenc_model_free(model));
  return rope;
}

int main(int argc, char** argv) {
  posenc_rope* rope = open_rope(argc > 1 ? argv[1] : NULL);
  if (rope == NULL) {
    fputs("the first layer has no RoPE\n", stderr);
    return EXIT_FAILURE;
  }
  posenc_rope_info info;
  check(posenc_rope_describe(rope, &info));
  const int64_t dim = info.head_dim;
  const int64_t row = (Q_HEADS + K_HEADS) * dim;

  /* One sequence prefills three tokens into block 5. The other decodes its token 1,000 into
   * block 2. */
  const int64_t ids[TOKENS] = {0, 1, 2, 1000};
  const int64_t slots[TOKENS] = {80, 81, 82, 40};
  posenc_rotation* rotation = NULL;
  check(posenc_rotation_create(&rotation));
  check(posenc_rotation_fill(rotation, rope, ids, TOKENS, 1));

  float* qk = calloc((size_t)(TOKENS * row), sizeof(float));
  uint16_t* blocks = calloc((size_t)(dim * BLOCKS * BLOCK_TOKENS * K_HEADS), sizeof(uint16_t));
  if (qk == NULL || blocks == NULL) abort();
  for (int64_t i = 0; i < TOKENS * row; i += dim) qk[i] = 1.0F;

  /* In every layer: the queries in place, and the keys on their way into the cache. */
  const posenc_tensor q = {.data = qk,
                           .type = POSENC_F32,
                           .batch = 1,
                           .tokens = TOKENS,
                           .heads = Q_HEADS,
                           .dim = dim,
                           .token_stride = row,
                           .head_stride = dim};
  posenc_tensor k = q;
  k.data = qk + Q_HEADS * dim;
  k.heads = K_HEADS;
  const posenc_tensor cache = {.data = blocks,
                               .type = POSENC_F16,
                               .batch = BLOCKS,
                               .tokens = BLOCK_TOKENS,
                               .heads = K_HEADS,
                               .dim = dim,
                               .batch_stride = dim * BLOCK_TOKENS * K_HEADS,
                               .token_stride = K_HEADS * dim,
                               .head_stride = dim};
  check(posenc_rotation_apply(rotation, &q));
  check(posenc_rotation_apply_to_slots(rotation, &k, &cache, slots));

  for (int token = 0; token < TOKENS; ++token) {
    printf("position %4d: query starts %9.6f, slot %d starts with the fp16 bits %04X\n",
           (int)ids[token], (double)qk[token * row], (int)slots[token],
           (unsigned)blocks[slots[token] * K_HEADS * dim]);
  }
  free(blocks);
  free(qk);
  check(posenc_rotation_free(rotation));
  check(posenc_rope_free(rope));
  return EXIT_SUCCESS;
}
