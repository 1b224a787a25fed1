// C++17: posenc as a custom operator in a ggml graph, set up from the GGUF file of a Llama 3.1.
#include <ggml-cpu.h>
#include <ggml.h>
#include <gguf.h>
#include <posenc/posenc.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int dim = 128;
constexpr int heads = 4;
constexpr int tokens = 8;

void check(posenc_status status) {
  if (status == POSENC_OK) return;
  std::fprintf(stderr, "%s\n", posenc_last_error());
  std::abort();
}

/// The glue. ggml lists sizes from the channels outwards, and counts strides in bytes.
void rope_operator(ggml_tensor* x, const ggml_tensor* /*x*/, const ggml_tensor* ids, int thread,
                   int /*threads*/, void* rope) {
  if (thread != 0) return;  // ggml calls it on every thread
  const auto stride = [x](int index) { return static_cast<int64_t>(x->nb[index] / sizeof(float)); };
  const posenc_tensor view{x->data,   POSENC_F32, x->ne[3],  x->ne[2],  x->ne[1], x->ne[0],
                           stride(3), stride(2),  stride(1), stride(0), {}};
  check(posenc_rope_apply(static_cast<posenc_rope*>(rope), &view,
                          static_cast<const int64_t*>(ids->data), ids->ne[0]));
}

/// What ggml's own reader finds in the file.
struct FileValues {
  explicit FileValues(const char* path) {
    ggml_context* tensors = nullptr;
    gguf_context* file = gguf_init_from_file(path, {false, &tensors});
    base = gguf_get_val_f32(file, gguf_find_key(file, "llama.rope.freq_base"));
    const auto* values = ggml_get_data_f32(ggml_get_tensor(tensors, "rope_freqs.weight"));
    factors.assign(values, values + dim / 2);
    gguf_free(file);
    ggml_free(tensors);
  }

  float base;
  std::vector<float> factors;
};

struct Errors {
  double ours = 0;
  double theirs = 0;
  double between = 0;
};

Errors run_graph(posenc_rope* rope, const FileValues& file, int first) {
  ggml_context* context = ggml_init({1U << 22U, nullptr, false});
  ggml_tensor* x = ggml_new_tensor_3d(context, GGML_TYPE_F32, dim, heads, tokens);
  ggml_tensor* ids = ggml_new_tensor_1d(context, GGML_TYPE_I32, tokens);
  ggml_tensor* wide_ids = ggml_new_tensor_1d(context, GGML_TYPE_I64, tokens);
  ggml_tensor* factors = ggml_new_tensor_1d(context, GGML_TYPE_F32, dim / 2);
  std::copy(file.factors.begin(), file.factors.end(), ggml_get_data_f32(factors));
  float* values = ggml_get_data_f32(x);
  for (int i = 0; i < dim * heads * tokens; ++i)
    values[i] = static_cast<float>(i * 7919 % 2001) / 1000 - 1;
  for (int token = 0; token < tokens; ++token) {
    static_cast<int32_t*>(ids->data)[token] = first + token;
    static_cast<int64_t*>(wide_ids->data)[token] = first + token;
  }

  ggml_tensor* ours =
      ggml_map_custom2_inplace(context, ggml_dup(context, x), wide_ids, rope_operator, 1, rope);
  ggml_tensor* theirs = ggml_rope_ext(context, x, ids, factors, dim, GGML_ROPE_TYPE_NORMAL, 0,
                                      file.base, 1, 0, 1, 32, 1);
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, ours);
  ggml_build_forward_expand(graph, theirs);
  ggml_graph_compute_with_ctx(context, graph, 2);

  Errors errors;
  for (int i = 0; i < dim * heads * tokens; ++i) {
    const int pair = i % dim / 2;
    const int position = first + i / (dim * heads);
    const double angle = position * std::pow(double{file.base}, -2.0 * pair / dim) /
                         file.factors[static_cast<std::size_t>(pair)];
    const double exact =
        values[i] * std::cos(angle) + (i % 2 == 0 ? -1.0 : 1.0) * values[i ^ 1] * std::sin(angle);
    const double a = ggml_get_data_f32(ours)[i];
    const double b = ggml_get_data_f32(theirs)[i];
    errors = {std::max(errors.ours, std::abs(a - exact)),
              std::max(errors.theirs, std::abs(b - exact)),
              std::max(errors.between, std::abs(a - b))};
  }
  ggml_free(context);
  std::printf("from position %d: posenc is off by %.2g and ggml by %.2g; they differ by %.2g\n",
              first, errors.ours, errors.theirs, errors.between);
  return errors;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  posenc_model* model = nullptr;
  posenc_rope* rope = nullptr;
  check(posenc_model_open(argv[1], &model));
  check(posenc_model_rope(model, 0, &rope));
  const FileValues file(argv[1]);
  const bool right =
      run_graph(rope, file, 0).between < 1e-5 && run_graph(rope, file, 1'000'000).ours < 5e-7;
  check(posenc_rope_free(rope));
  check(posenc_model_free(model));
  return right ? 0 : 1;
}
