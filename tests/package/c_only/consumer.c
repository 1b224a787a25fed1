/* Valid as C99 and as C++11. Define WITH_JSON if posenc::c is built with nlohmann/json. */
#include <posenc/posenc.h>
#include <string.h>

#if defined(__cplusplus) && __cplusplus != 201103L
#error "posenc::c raised the language standard"
#endif

int main(void) {
  float pair[2] = {1.0F, 0.0F};
  const posenc_tensor x = {pair, POSENC_F32, 1, 1, 1, 2, 0, 0, 0, 0, {0, 0}};
  const int64_t position = 1;
  posenc_rope* rope = 0;
  posenc_model* model = 0;
  if (posenc_rope_create(2, POSENC_HALVES, 10000.0, &rope) != POSENC_OK) return 1;
  if (posenc_rope_apply(rope, &x, &position, 1) != POSENC_OK) return 2;
  if (pair[1] < 0.841470F || pair[1] > 0.841472F) return 3;
#ifdef WITH_JSON
  if (posenc_model_open("absent/config.json", &model) != POSENC_BAD_INPUT) return 4;
  if (!strstr(posenc_last_error(), "absent/config.json")) return 5;
#else
  if (posenc_model_open("absent/config.json", &model) != POSENC_NOT_BUILT_IN) return 4;
  if (!strstr(posenc_last_error(), "nlohmann/json")) return 5;
#endif
  return posenc_rope_free(rope);
}
