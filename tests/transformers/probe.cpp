// Answers one JSON request a line: loads a config, and rotates the heads that come with it.
#include <Eigen/Core>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "posenc/hf_config.hpp"

namespace {

using nlohmann::json;

std::vector<double> rotated(const posenc::RoPE<double>& rope, std::vector<double> head,
                            std::vector<int> position) {
  const Eigen::Map<Eigen::MatrixXi> axes(position.data(), 1, rope.axes());
  rope.apply(Eigen::Map<Eigen::RowVectorXd>(head.data(), rope.head_dim()), posenc::on_axes(axes));
  return head;
}

json answer(const json& request) {
  const auto rope = posenc::hf::load_rope<double>(request.at("folder").get<std::string>(),
                                                  {.layer_type = request.at("layer_type"),
                                                   .handled_keys = request.at("handled_keys"),
                                                   .sub_config = request.at("sub_config")})
                        .for_length(request.at("length"));
  json outputs = json::array();
  for (const json& token : request.at("tokens")) {
    if (std::ssize(token.at("head")) != rope.head_dim()) break;
    outputs.push_back(rotated(rope, token.at("head"), token.at("position")));
  }
  return {{"head_dim", rope.head_dim()},
          {"rotary_dim", rope.rotary_dim()},
          {"pairing", rope.pairing() == posenc::Pairing::Halves ? "halves" : "interleaved"},
          {"axes", rope.axes()},
          {"frequencies", rope.frequencies()},
          {"attention_factor", rope.attention_factor()},
          {"softmax_scale_factor", rope.softmax_scale_factor()},
          {"outputs", outputs}};
}

json answer_or_refusal(const json& request) {
  try {
    return answer(request);
  } catch (const posenc::Error& error) {
    return {{"refusal", error.what()}};
  }
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << answer_or_refusal(json::parse(line)) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
