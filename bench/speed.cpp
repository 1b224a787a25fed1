// Times every contender, and prints the tables of docs/performance.md.
#include <cmath>
#include <iomanip>
#include <iostream>
#include <posenc/kernels/instruction_set.hpp>
#include <sstream>

#include "suite.hpp"

namespace bench {
namespace {

const Entrant us{"posenc", ours};
const Entrant prepared{"prepared", ours_prepared};
const Entrant plain_loop{"loop-O2", table_loop_o2};
const Entrant native_loop{"loop-native", table_loop_native};
const Entrant limit{"limit", multiply_in_place};

#ifdef POSENC_BENCH_PEERS
const std::vector<Entrant> peers{{"ggml", ggml}, {"onnxruntime", onnx_runtime}};
#else
const std::vector<Entrant> peers;
#endif

const std::vector<Work> shapes{{1, 32}, {16, 32}, {512, 32}, {2048, 8}, {8192, 32}, {2048, 1}};

std::string figure(double value) {
  if (std::isnan(value)) return "-";
  std::ostringstream text;
  text << std::fixed
       << std::setprecision(static_cast<int>(value < 10) + static_cast<int>(value < 100)) << value;
  return text.str();
}

Work with(Work work, Format format, bool interleaved) {
  work.format = format;
  work.interleaved = interleaved;
  return work;
}

class Report {
 public:
  Report(Suite& suite, std::ostream& out) : suite_(suite), out_(out) {}

  void write() {
    beside_peers(Format::Fp32);
    beside_peers(Format::Fp16);
    ratios();
    per_byte();
    others();
  }

 private:
  double time(const Entrant& entrant, const Work& work) {
    return suite_.microseconds(entrant, work);
  }

  void heading(const std::string& title, const std::vector<std::string>& columns) {
    out_ << "\n### " << title << "\n\n";
    row(columns);
    row(std::vector<std::string>(columns.size(), "---"));
  }

  void row(const std::vector<std::string>& cells) {
    for (const std::string& cell : cells) out_ << "| " << cell << " ";
    out_ << "|\n";
  }

  /// A ratio for each pairing.
  template <class Ratio>
  std::string both(const Work& work, Format format, Ratio ratio) {
    return figure(ratio(with(work, format, false))) + " / " +
           figure(ratio(with(work, format, true)));
  }

  std::string both(const Work& work, Format format, const Entrant& above, const Entrant& below) {
    return both(work, format, [&](const Work& w) { return time(above, w) / time(below, w); });
  }

  void beside_peers(Format format) {
    std::vector<std::string> columns{"Shape", "Pairing", "posenc", "GB/s", "Prepared", "Limit"};
    for (const Entrant& peer : peers) columns.push_back(peer.name);
    if (!peers.empty()) columns.insert(columns.end(), {"Speed-up", "Prepared speed-up"});
    heading(format_name(format) + ": microseconds a call", columns);
    for (const Work& shape : shapes) {
      for (const bool interleaved : {false, true}) {
        const Work work = with(shape, format, interleaved);
        std::vector<std::string> cells{
            shape_name(work),
            pairing_name(work),
            figure(time(us, work)),
            figure(static_cast<double>(work.bytes()) / time(us, work) / 1e3),
            figure(time(prepared, work)),
            figure(time(limit, with(work, format, false)))};
        double faster_peer = Suite::unmeasured;
        for (const Entrant& peer : peers) {
          cells.push_back(figure(time(peer, work)));
          faster_peer = std::fmin(faster_peer, time(peer, work));
        }
        if (!peers.empty()) {
          cells.insert(cells.end(), {figure(faster_peer / time(us, work)),
                                     figure(faster_peer / time(prepared, work))});
        }
        row(cells);
      }
    }
  }

  void ratios() {
    heading("Ratios of time, halves / interleaved",
            {"Shape", "-O2 loop to posenc", "Native loop to prepared", "posenc to limit",
             "bf16 to fp16", "Column- to row-major", "The same, fp16"});
    const Entrant columns{"column-major", ours_column_major};
    for (const Work& shape : shapes) {
      row({shape_name(shape), both(shape, Format::Fp32, plain_loop, us),
           both(shape, Format::Fp32, native_loop, prepared),
           both(shape, Format::Fp32,
                [&](const Work& w) { return time(us, w) / time(limit, shape); }),
           both(shape, Format::Bf16,
                [&](const Work& w) {
                  return time(us, w) / time(us, with(w, Format::Fp16, w.interleaved));
                }),
           both(shape, Format::Fp32, columns, us), both(shape, Format::Fp16, columns, us)});
    }
  }

  void per_byte() {
    heading("Time a byte touched, to fp32 at head_dim 128, halves / interleaved",
            {"Work", "32x32", "512x32"});
    const auto add = [&](const std::string& name, const Entrant& entrant, std::ptrdiff_t head_dim,
                         double share_touched) {
      const auto ratio = [&](const Work& w) {
        Work other = w;
        other.head_dim = head_dim;
        other.heads = w.width() / head_dim;  // about the same bytes, so the same level of cache
        const double size = static_cast<double>(other.bytes()) / static_cast<double>(w.bytes());
        return time(entrant, other) / (size * share_touched) / time(us, w);
      };
      row({name, both({32, 32}, Format::Fp32, ratio), both({512, 32}, Format::Fp32, ratio)});
    };
    for (const int dim : {64, 80, 96, 256}) add("head_dim " + std::to_string(dim), us, dim, 1.0);
    add("rotary_dim 64", {"partial", ours_partial}, 128, 0.5);
    add("M-RoPE, all image patches", {"three-axes", ours_three_axes}, 128, 1.0);
    add("`apply_to`, fp32", {"into-cache", ours_into_cache}, 128, 2.0);
    add("`apply_to`, fp32 to fp16", {"into-half-cache", ours_into_half_cache}, 128, 1.5);
  }

  void others() {
    heading("Other figures", {"Work", "Figure"});
    const Work table{4096, 1, 512};
    const auto against = [&](const Entrant& above, const Entrant& below) {
      return figure(time(above, table) / time(below, table));
    };
    row({"Sinusoidal 4096x512 fill, to memset",
         against({"sinusoidal-fill", sinusoidal_fill, false}, {"memset", clear, false})});
    row({"Sinusoidal 4096x512 add, to adding a stored table",
         against({"sinusoidal-add", sinusoidal_add, false},
                 {"stored-add", stored_table_add, false})});
    // Long enough for the scheduler to move a freshly woken worker to the other core.
    const Entrant threads{.name = "two-threads", .contender = ours_two_threads, .seconds = 0.15};
    for (const Work& shape : {Work{512, 32}, Work{1024, 32}}) {
      row({"One thread to two, fp16 " + shape_name(shape), both(shape, Format::Fp16, us, threads)});
    }
    row({"81920x32 to 8192x32", figure(time(us, {81920, 32}) / time(us, {8192, 32}))});
    row({"Size of an encoder, KiB", figure(encoder_kibibytes())});
    row({"Building an encoder, microseconds",
         figure(time({"construction", ours_construction}, {}))});
    const Work least{1, 1, 16};
    row({"Fixed cost of posenc, microseconds", figure(time(us, least))});
    for (const Entrant& peer : peers)
      row({"Fixed cost of " + peer.name + ", microseconds", figure(time(peer, least))});
  }

  Suite& suite_;
  std::ostream& out_;
};

/// The tolerance leaves room for ggml's fp32 angles and ONNX Runtime's fp16 tables.
bool agrees_with_us(const Entrant& other, const Work& work) {
  Buffer expected(work);
  Buffer actual(work);
  ours(work, expected.data())();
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
  bool agree = true;
  for (const bool interleaved : {false, true}) {
    const Work work = with({16, 32}, Format::Fp32, interleaved);
    for (const Entrant& other : {prepared, plain_loop, native_loop})
      agree &= agrees_with_us(other, work);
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
  std::cout << "\nInstruction set: " << posenc::instruction_set() << "\n";
  bench::Report(suite, std::cout).write();
}
