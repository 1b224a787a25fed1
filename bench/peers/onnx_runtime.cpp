// One opset-23 RotaryEmbedding node, with cos and sin precomputed and the output bound onto the
// input.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <memory>
#include <string>

#include "../work.hpp"

namespace bench {
namespace {

using Shape = std::vector<std::int64_t>;

class OnnxRope {
 public:
  OnnxRope(const Work& work, void* data)
      : half_(work.format == Format::Fp16),
        x_shape_{1, work.tokens, work.width()},
        table_shape_{1, work.tokens, work.head_dim / 2},
        session_(make_session(work)),
        binding_(session_) {
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const auto x = Ort::Value::CreateTensor(memory, data, static_cast<std::size_t>(work.bytes()),
                                            x_shape_.data(), x_shape_.size(), type());
    const Tables tables = tables_for(work);
    binding_.BindInput("x", x);
    binding_.BindInput("cos", table(tables.cos));
    binding_.BindInput("sin", table(tables.sin));
    binding_.BindOutput("y", x);
  }

  void run() { session_.Run(run_options_, binding_); }

 private:
  [[nodiscard]] ONNXTensorElementDataType type() const {
    return half_ ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16 : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  }

  [[nodiscard]] Ort::Value table(const Floats& values) const {
    auto tensor = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), table_shape_.data(),
                                           table_shape_.size(), type());
    if (half_) {
      std::transform(values.begin(), values.end(), tensor.GetTensorMutableData<Ort::Float16_t>(),
                     [](float value) { return Ort::Float16_t(value); });
    } else {
      std::copy(values.begin(), values.end(), tensor.GetTensorMutableData<float>());
    }
    return tensor;
  }

  [[nodiscard]] Ort::ValueInfo describe(const std::string& name, const Shape& shape) const {
    const Ort::TensorTypeAndShapeInfo tensor(type(), shape);
    return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(tensor.GetConst()).GetConst());
  }

  [[nodiscard]] Ort::Session make_session(const Work& work) const {
    static Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    environment.DisableTelemetryEvents();
    std::vector<Ort::ValueInfo> inputs;
    inputs.push_back(describe("x", x_shape_));
    inputs.push_back(describe("cos", table_shape_));
    inputs.push_back(describe("sin", table_shape_));
    std::vector<Ort::ValueInfo> outputs;
    outputs.push_back(describe("y", x_shape_));

    const std::int64_t interleaved = work.interleaved ? 1 : 0;
    const std::int64_t heads = work.heads;
    std::vector<Ort::OpAttr> attributes;
    attributes.emplace_back("interleaved", &interleaved, 1, ORT_OP_ATTR_INT);
    attributes.emplace_back("num_heads", &heads, 1, ORT_OP_ATTR_INT);
    Ort::Node node("RotaryEmbedding", "", "rope", {"x", "cos", "sin"}, {"y"}, attributes);

    Ort::Graph graph;
    graph.SetInputs(inputs);
    graph.SetOutputs(outputs);
    graph.AddNode(node);
    Ort::Model model(std::vector<Ort::Model::DomainOpsetPair>{{"", 23}});
    model.AddGraph(graph);
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    return {environment, model, options};
  }

  bool half_;
  Shape x_shape_;
  Shape table_shape_;
  Ort::Session session_;
  Ort::IoBinding binding_;
  Ort::RunOptions run_options_;
};

}  // namespace

Run onnx_runtime(const Work& work, void* data) {
  return [rope = std::make_shared<OnnxRope>(work, data)] { rope->run(); };
}

}  // namespace bench
