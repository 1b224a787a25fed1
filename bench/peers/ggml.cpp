// ggml_rope_ext_inplace, with the graph planned once and a thread pool of one kept alive.
#include <ggml-cpu.h>
#include <ggml.h>

#include <memory>
#include <numeric>

#include "../work.hpp"

namespace bench {
namespace {

class GgmlRope {
 public:
  GgmlRope(const Work& work, void* data) : positions_(static_cast<std::size_t>(work.tokens)) {
    std::iota(positions_.begin(), positions_.end(), static_cast<std::int32_t>(work.first_position));
    const ggml_type type = work.format == Format::Fp32 ? GGML_TYPE_F32 : GGML_TYPE_F16;
    ggml_tensor* x =
        ggml_new_tensor_3d(context_.get(), type, work.head_dim, work.heads, work.tokens);
    ggml_tensor* positions = ggml_new_tensor_1d(context_.get(), GGML_TYPE_I32, work.tokens);
    x->data = data;
    positions->data = positions_.data();
    const int mode = work.interleaved ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX;
    ggml_build_forward_expand(
        graph_, ggml_rope_ext_inplace(context_.get(), x, positions, nullptr,
                                      static_cast<int>(work.head_dim), mode, 0,
                                      static_cast<float>(base), 1.0F, 0.0F, 1.0F, 32.0F, 1.0F));

    static ggml_threadpool_params one_thread = ggml_threadpool_params_default(1);
    static ggml_threadpool* const pool = ggml_threadpool_new(&one_thread);
    plan_ = ggml_graph_plan(graph_, 1, pool);
    scratch_.resize(plan_.work_size);
    plan_.work_data = scratch_.data();
  }

  void run() { ggml_graph_compute(graph_, &plan_); }

 private:
  std::unique_ptr<ggml_context, decltype(&ggml_free)> context_{
      ggml_init({.mem_size = 1U << 20U, .mem_buffer = nullptr, .no_alloc = true}), ggml_free};
  ggml_cgraph* graph_ = ggml_new_graph(context_.get());
  ggml_cplan plan_{};
  std::vector<std::int32_t> positions_;
  std::vector<std::uint8_t> scratch_;
};

}  // namespace

Run ggml(const Work& work, void* data) {
  return [rope = std::make_shared<GgmlRope>(work, data)] { rope->run(); };
}

}  // namespace bench
