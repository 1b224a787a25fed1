// Times every contender, and prints the tables of bench/README.md.
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <posenc/posenc.hpp>
#include <sstream>

#include "report.hpp"

namespace bench {
namespace {

/// A virtual machine often hides the model's name, so its numbers are given too.
std::string cpu_name() {
  std::map<std::string, std::string> fields;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos)
      fields[line.substr(0, line.find('\t'))] = line.substr(colon + 2);
  }
  if (!fields.contains("model name")) return "unknown";
  return fields["model name"] + " (family " + fields["cpu family"] + ", model " + fields["model"] +
         ")";
}

/// The tolerance leaves room for ggml's fp32 angles and ONNX Runtime's fp16 tables.
bool agrees_with_us(const Entrant& other, const Work& work, Contender posenc = ours) {
  Buffer expected(work);
  Buffer actual(work);
  posenc(work, expected.data())();
  other.contender(work, actual.data())();
  for (std::ptrdiff_t i = 0; i < work.elements(); ++i) {
    if (std::abs(expected[i] - actual[i]) < 5e-3F) continue;
    std::cerr << other.name << " gives " << actual[i] << " where posenc gives " << expected[i]
              << "\n";
    return false;
  }
  return true;
}

bool all_agree() {
  bool agree =
      agrees_with_us({"the ALiBi loop", native_alibi}, {8, 1, 100}, alibi<Keys::Consecutive>);
  for (const bool interleaved : {false, true}) {
    const Work work = with({16, 32}, Format::Fp32, interleaved);
    for (const Entrant& other : {prepared, native_loop}) agree &= agrees_with_us(other, work);
    for (const Entrant& peer : peers) {
      agree &=
          agrees_with_us(peer, work) && agrees_with_us(peer, with(work, Format::Fp16, interleaved));
    }
  }
  return agree;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv) || !bench::all_agree()) return 1;
  bench::Suite suite;
  std::ostringstream before_timing;
  bench::Report(suite, before_timing).write();
  benchmark::RunSpecifiedBenchmarks(&suite);
  std::cout << "\nCPU: " << bench::cpu_name() << "\nInstruction set: " << posenc::instruction_set()
            << "\nCompiler: " << __VERSION__ << "\n";
  bench::Report(suite, std::cout).write();
}
