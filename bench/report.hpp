// The tables of bench/README.md.
#pragma once

#include <cmath>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "suite.hpp"

namespace bench {

inline const Entrant us{"posenc", ours};
inline const Entrant prepared{"prepared", ours_prepared};
inline const Entrant column_major_us{"column-major", ours_column_major};
inline const Entrant into_cache{"into-cache", ours_into_cache};
inline const Entrant from_columns{"from-columns", ours_from_columns};
inline const Entrant native_loop{"native-loop", native_rope};

#ifdef POSENC_BENCH_PEERS
inline const std::vector<Entrant> peers{{"ggml", ggml}, {"onnxruntime", onnx_runtime}};
#else
inline const std::vector<Entrant> peers;
#endif

inline Work with(Work work, Format format, bool interleaved) {
  work.format = format;
  work.interleaved = interleaved;
  return work;
}

class Report {
 public:
  Report(Suite& suite, std::ostream& out) : suite_(suite), out_(out) {}

  void write() {
    beside_the_loop();
    beside_peers(Format::Fp32);
    beside_peers(Format::Fp16);
    column_major();
    per_byte();
    tensors();
    biases();
    relative_positions();
    others();
    floors();
  }

 private:
  static inline const std::vector<Work> shapes{{1, 32},   {16, 32},   {512, 32},
                                               {2048, 8}, {8192, 32}, {2048, 1}};

  static std::string figure(double value) {
    if (std::isnan(value)) return "-";
    std::ostringstream text;
    text << std::fixed
         << std::setprecision(static_cast<int>(value < 10) + static_cast<int>(value < 100))
         << value;
    return text.str();
  }

  static std::string tensor_name(const Work& work) {
    std::ostringstream name;
    name << "[" << work.batch << ", " << work.heads << ", " << work.tokens / work.batch << ", "
         << work.head_dim << "]";
    return name.str();
  }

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

  /// A figure for each pairing.
  template <class Figure>
  std::string both(const Work& work, Format format, Figure of) {
    return figure(of(with(work, format, false))) + " / " + figure(of(with(work, format, true)));
  }

  std::string both(const Work& work, Format format, const Entrant& above, const Entrant& below) {
    return both(work, format, [&](const Work& w) { return time(above, w) / time(below, w); });
  }

  void beside_the_loop() {
    heading("Time over the native fp32 loop's, halves / interleaved",
            {"Tokens x heads", "The loop, microseconds", "fp32", "fp16", "bf16"});
    const auto add = [&](const std::string& name, const Entrant& entrant, const Work& shape) {
      const auto loop = [&](const Work& w) {
        return time(native_loop, with(w, Format::Fp32, w.interleaved));
      };
      const auto ratio = [&](const Work& w) { return time(entrant, w) / loop(w); };
      row({name, both(shape, Format::Fp32, loop), both(shape, Format::Fp32, ratio),
           both(shape, Format::Fp16, ratio), both(shape, Format::Bf16, ratio)});
    };
    add("1x32, prepared", prepared, shapes[0]);
    for (const Work& shape : shapes) add(shape_name(shape), us, shape);
  }

  void beside_peers(Format format) {
    if (peers.empty()) return;
    std::vector<std::string> columns{"Shape", "Pairing", "posenc", "GB/s"};
    for (const Entrant& peer : peers) columns.push_back(peer.name);
    columns.emplace_back("Speed-up");
    heading(format_name(format) + " beside ggml and ONNX Runtime, microseconds per call", columns);
    for (const Work& shape : shapes) {
      for (const bool interleaved : {false, true}) {
        const Work work = with(shape, format, interleaved);
        std::vector<std::string> cells{
            shape_name(work), pairing_name(work), figure(time(us, work)),
            figure(static_cast<double>(work.bytes()) / time(us, work) / 1e3)};
        double faster_peer = Suite::unmeasured;
        for (const Entrant& peer : peers) {
          cells.push_back(figure(time(peer, work)));
          faster_peer = std::fmin(faster_peer, time(peer, work));
        }
        cells.push_back(figure(faster_peer / time(us, work)));
        row(cells);
      }
    }
  }

  void column_major() {
    heading("Column-major time over row-major time, halves / interleaved",
            {"Tokens x heads", "fp32", "fp16"});
    for (const Work& shape : {Work{2, 32}, Work{4, 32}, Work{7, 32}, Work{9, 32}, Work{16, 32},
                              Work{17, 32}, Work{48, 32}, Work{50, 32}, shapes[2]}) {
      row({shape_name(shape), both(shape, Format::Fp32, column_major_us, us),
           both(shape, Format::Fp16, column_major_us, us)});
    }
  }

  void per_byte() {
    heading("Time per byte touched, over that of fp32 at head_dim 128, halves / interleaved",
            {"Work", "32x32", "512x32", "8192x32"});
    const auto add = [&](const std::string& name, const Entrant& entrant, std::ptrdiff_t head_dim,
                         double share_touched) {
      const auto ratio = [&](const Work& w) {
        Work other = w;
        other.head_dim = head_dim;
        other.heads = w.width() / head_dim;  // about the same bytes, so the same level of cache
        const double size = static_cast<double>(other.bytes()) / static_cast<double>(w.bytes());
        return time(entrant, other) / (size * share_touched) / time(us, w);
      };
      row({name, both({32, 32}, Format::Fp32, ratio), both({512, 32}, Format::Fp32, ratio),
           head_dim == 128 ? "-" : both({8192, 32}, Format::Fp32, ratio)});
    };
    for (const int dim : {16, 64, 80, 96, 256})
      add("head_dim " + std::to_string(dim), us, dim, 1.0);
    add("rotary_dim 64", {"partial", ours_partial}, 128, 0.5);
    add("rotary_dim 16", {"narrow", ours_narrow}, 128, 0.125);
    add("M-RoPE, all image patches", {"three-axes", ours_three_axes}, 128, 1.0);
    add("`apply_to`, fp32", into_cache, 128, 2.0);
    add("`apply_to`, fp32 to fp16", {"into-half-cache", ours_into_half_cache}, 128, 1.5);
  }

  void tensors() {
    heading("Time over the matrix call's on the same elements, halves / interleaved",
            {"[batch, heads, tokens, dim]", "In place", "Into the pages of an fp16 cache"});
    for (const Work& work : {Work{8, 32, 128, 8}, Work{1024, 32, 128, 8}, Work{400, 12, 128, 2},
                             Work{64, 8, 128, 64}}) {
      row({tensor_name(work),
           both(work, Format::Fp32, {"heads-first", ours_heads_first},
                {"batch", ours_batch_as_matrix}),
           both(work, Format::Fp32, {"paged", ours_into_pages},
                {"unpaged", ours_into_half_matrix})});
    }
  }

  void biases() {
    heading("Time over a native ALiBi loop's, by queries x keys",
            {"Bias", "Key positions", "512x2048", "1x8192"});
    const auto add = [&](const std::string& bias, const std::string& keys, Contender contender) {
      const auto ratio = [&](const Work& work) {
        return figure(time({bias + "-" + keys, contender, false}, work) /
                      time({"native-alibi", native_alibi, false}, work));
      };
      row({bias, keys, ratio({512, 1, 2048}), ratio({1, 1, 8192})});
    };
    add("ALiBi", "consecutive", alibi<Keys::Consecutive>);
    add("ALiBi", "listed", alibi<Keys::Ring>);
    add("T5", "consecutive", t5<Keys::Consecutive>);
    add("T5", "listed", t5<Keys::Ring>);
    add("T5", "shuffled", t5<Keys::Shuffled>);
  }

  void relative_positions() {
    heading("Time over that of a native loop that adds a stored bias",
            {"Bias", "[batch, heads, queries, keys]", "Microseconds", "Ratio"});
    const auto add = [&](const std::string& name, const std::string& id, Contender contender,
                         const Work& work) {
      const double taken = time({id, contender, false}, work);
      row({name, tensor_name(work), figure(taken),
           figure(taken / time({"native-add", native_add, false}, work))});
    };
    add("Swin, 7x7", "swin", swin,
        {.tokens = std::ptrdiff_t{64} * 49, .heads = 3, .head_dim = 49, .batch = 64});
    add("BEiT, 14x14", "beit", beit, {197, 12, 197});
    const Work square{512, 1, 512};
    add("Shaw, 64 behind and 8 ahead", "shaw", shaw, square);
    add("Shaw, listed keys", "shaw-listed", shaw_listed, square);
    add("Conformer's shift", "conformer", conformer, square);
    add("DeBERTa's c2p", "deberta-c2p", deberta_c2p, square);
    add("DeBERTa's p2c", "deberta-p2c", deberta_p2c, square);
  }

  void others() {
    heading("Other figures", {"Work", "Figure"});
    const Work table{4096, 1, 512};
    const Entrant add_table{"native-add", native_add, false};
    const auto against = [&](const Entrant& above, const Entrant& below) {
      return figure(time(above, table) / time(below, table));
    };
    row({"Sinusoidal fill of 4096x512, time over memset's",
         against({"sinusoidal-fill", sinusoidal_fill, false}, {"memset", native_clear, false})});
    row({"Sinusoidal add, time over that of a native loop that adds a stored table",
         against({"sinusoidal-add", sinusoidal_add, false}, add_table)});
    row({"Learned add, time over the same loop's",
         against({"learned-add", learned_add, false}, add_table)});
    row({"A decode batch of 64 unrelated positions x 8 heads, time over a run's",
         both({64, 8}, Format::Fp32, {"listed", ours_listed}, us)});
    for (const Work& shape : {Work{32, 32}, Work{512, 32}}) {
      row({"`apply_to` from columns to rows at " + shape_name(shape) + ", time over rows to rows",
           both(shape, Format::Fp32, from_columns, into_cache)});
    }
    for (const Work& shape : {Work{1, 40}, Work{16, 40}}) {
      row({"A layer's `encode_qk` at " + shape_name(shape) + ", time over its RoPE's",
           both(shape, Format::Fp32, {"layer-qk", ours_layer_qk}, {"rope-qk", ours_rope_qk})});
    }
    const Work flux = with({4608, 24}, Format::Fp32, true);
    row({"FLUX's three axes at 4608x24, interleaved, time over one axis's",
         figure(time({"flux", ours_flux}, flux) / time(us, flux))});
    // Long enough for the scheduler to move a freshly woken worker to the other core.
    const Entrant threads{.name = "two-threads", .contender = ours_two_threads, .seconds = 0.05};
    for (const Work& shape : {Work{512, 32}, Work{2048, 32}}) {
      row({"Speed-up from two threads, fp16 " + shape_name(shape),
           both(shape, Format::Fp16, us, threads)});
    }
    row({"Size of a RoPE encoder, KiB", figure(encoder_kibibytes())});
    row({"Building one, microseconds", figure(time({"construction", ours_construction}, {}))});
    row({"A call on 16 values, microseconds", figure(time(us, {1, 1, 16}))});
  }

  /// bench/README.md says where the counts of instructions come from.
  void floors() {
    heading("What the CPU allows, in the units of the tables above",
            {"Work", "posenc", "A part of it alone", "The part"});
    const auto add = [&](const std::string& name, const Entrant& entrant, const Work& work,
                         double unit, const std::string& part, Contender alone) {
      row({name, figure(time(entrant, work) / unit), figure(time({part, alone}, work) / unit),
           part});
    };
    const auto rows = [&](const Work& shape, Format format, bool interleaved, Contender alone) {
      const Work work = with(shape, format, interleaved);
      add(shape_name(work) + ", " + format_name(format) + ", " + pairing_name(work), us, work,
          time(native_loop, with(shape, Format::Fp32, interleaved)), "instructions", alone);
    };
    for (const Work& shape : {shapes[1], shapes[2]}) {
      rows(shape, Format::Fp16, false, instructions_alone<2, 0, 0>);
      rows(shape, Format::Fp16, true, instructions_alone<2, 1, 0>);
      rows(shape, Format::Bf16, false, instructions_alone<4, 0, 8>);
    }
    for (const Format format : {Format::Fp32, Format::Fp16}) {
      rows(shapes[5], format, false, instructions_alone<4, 0, 1>);
      rows(shapes[5], format, true, instructions_alone<4, 3, 2>);
    }
    rows(shapes[5], Format::Bf16, false, instructions_alone<8, 2, 10>);
    for (const int tokens : {17, 48, 50, 512}) {
      const Work work = with({tokens, 32}, Format::Fp32, true);
      add("Column-major, interleaved, " + shape_name(work), column_major_us, work, time(us, work),
          "memory", columns_swapped);
    }
    for (const Work& work : {Work{32, 32}, Work{512, 32}}) {
      add("`apply_to` from columns to rows, halves, " + shape_name(work), from_columns, work,
          time(into_cache, work), "memory", columns_staged);
    }
  }

  Suite& suite_;
  std::ostream& out_;
};

}  // namespace bench
