/// \file
/// Finds the fault in a RoPE kernel of your own.
#pragma once

#include "posenc/rope.hpp"
// After the check for C++20.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numbers>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace posenc {

/// What is wrong with a kernel.
enum class Fault {
  None,             ///< It is right, to within fp32 angles and the rounding of its data.
  Pairing,          ///< It pairs other channels.
  RotaryDim,        ///< It rotates more or fewer channels.
  Base,             ///< Its frequencies are those of another base.
  Scaling,          ///< A context scaling is missing, extra or different.
  AttentionFactor,  ///< Its angles are right, but its output is too long or too short.
  PositionOffset,   ///< Every token is turned as if it stood the same distance away.
  Direction,        ///< It turns backwards.
  NotApplied,       ///< It turns nothing.
  AppliedTwice,     ///< It turns everything twice as far.
  AnglePrecision,   ///< Its positions, frequencies or angles are rounded to 16 bits.
  Other             ///< Something else, or the data cannot tell.
};

/// What `diagnose()` found. It compares with a `Fault` and can be printed, so a failing
/// `EXPECT_EQ(posenc::diagnose(rope, kernel), posenc::Fault::None)` shows the message.
struct Diagnosis {
  Fault fault = Fault::Other;  ///< Of several faults, the first to mend.
  std::string message{};       ///< What was measured. Without a fault, what the data covered.

  bool operator==(Fault other) const { return fault == other; }
};

/// Prints the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, Fault fault) {
  constexpr const char* names[]{"None",       "Pairing",         "RotaryDim",      "Base",
                                "Scaling",    "AttentionFactor", "PositionOffset", "Direction",
                                "NotApplied", "AppliedTwice",    "AnglePrecision", "Other"};
  return out << names[(std::min)(static_cast<std::size_t>(fault), std::size(names) - 1)];
}

/// Prints the fault and the message.
inline std::ostream& operator<<(std::ostream& out, const Diagnosis& found) {
  return out << found.fault << ": " << found.message;
}

/// What `diagnose()` passes to a kernel that it calls.
struct ProbeOptions {
  /// Positions stay below this. By default it is the RoPE's `max_length()` if it has one, or else
  /// twice its scaling's trained length, or else 4096. A length that is given goes to `for_length`.
  std::optional<std::int64_t> length{};
  Index heads = 4;  ///< How many heads the matrix has.
};

namespace detail::diagnosis {

inline constexpr const char* call = "diagnose";

using Size = std::size_t;
using Marks = std::vector<bool>;
using IdMatrix = RowMatrix<std::int64_t>;

template <class Kernel, class Ids>
inline constexpr bool takes = std::is_invocable_v<Kernel&, RowMatrix<float>&, Ids>;

template <class Kernel>
concept AnyKernel = takes<Kernel, std::span<const std::int64_t>> ||
    takes<Kernel, std::add_lvalue_reference_t<const IdMatrix>>;

template <class T>
RoPE<float> in_fp32(const RoPE<T>& rope) {
  const RoPE<float> same(rope.head_dim(), rope.pairing(), rope.options());
  return same.for_length(rope.max_length().value_or(1)).with_heads(rope.heads());
}

/// A matrix or a tensor of any scalar type, with its values in fp32 and in row-major order.
struct Data {
  template <class X>
  explicit Data(const X& x) : view(readable_data<Compute<ScalarOf<X>>>(x).bytes()) {
    const Index cols = view.cols();
    const Index rows = cols == 0 ? 0 : checked_rows<float>(call, "the tokens", view.rows(), cols);
    for (Index i = 0; i < rows * cols; ++i) {
      ScalarOf<X> value{};
      std::memcpy(static_cast<void*>(&value),
                  view.at(i / cols, i % cols / view.channels, i % view.channels), sizeof value);
      values.push_back(static_cast<float>(value));
    }
  }

  BatchView<const std::byte> view;
  std::vector<float> values;
};

POSENC_DETAIL_COMPILED Diagnosis examine(const RoPE<float>& rope, Data before, Data after,
                                         const PositionList& positions);

POSENC_DETAIL_COMPILED Diagnosis
probe(const RoPE<float>& rope, const ProbeOptions& options, int axes,
      const std::function<void(RowMatrix<float>&, const IdMatrix&)>& kernel);

/// As in "heads 0, 4 to 7".
POSENC_DETAIL_COMPILED std::string listed(const char* noun, const Marks& marks);

}  // namespace detail::diagnosis

/// Says whether a kernel that made `after` from `before` did what `rope.apply` does, and if not,
/// what it did instead.
///
/// Angles in fp32 are no fault, and nor are data, sines and cosines in 16 bits, even if they have
/// been widened since. Data that a wrong kernel could have given too, such as position 0 alone,
/// gives `Fault::Other`. In messages, tokens count on from one sequence of a batch to the next.
/// \param before, after \ref matrices "Matrices" or tensors of one shape, each of any scalar type.
/// \throws Error as `rope.apply` would, if the shapes differ, or if `before` is not finite.
template <class T, class Before, class After>
[[nodiscard]] Diagnosis diagnose(const RoPE<T>& rope, const Before& before, const After& after,
                                 Positions positions) {
  using namespace detail::diagnosis;
  return examine(in_fp32(rope), Data(before), Data(after), positions);
}

/// The same for a kernel that it calls once, with values of its own at near and far positions.
/// \param kernel It is called as `kernel(x, ids)`, and rotates the `RowMatrix<float>` x, of tokens
///   x (heads * head_dim), in place. `ids` is a `std::span<const std::int64_t>` with one for each
///   token. To have several axes tested, take a `const RowMatrix<std::int64_t>&` of tokens x axes.
template <class T, detail::diagnosis::AnyKernel Kernel>
[[nodiscard]] Diagnosis diagnose(const RoPE<T>& rope, Kernel&& kernel,
                                 const ProbeOptions& options = {}) {
  using namespace detail::diagnosis;
  if constexpr (takes<Kernel, std::span<const std::int64_t>>) {
    return probe(in_fp32(rope), options, 1, [&](RowMatrix<float>& x, const IdMatrix& ids) {
      kernel(x, std::span(ids.data(), static_cast<Size>(ids.size())));
    });
  } else {
    return probe(in_fp32(rope), options, rope.axes(), std::ref(kernel));
  }
}

}  // namespace posenc

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

// Under the right pairing, after / before as complex numbers has one length in all of a token's
// pairs, and one angle in all its heads. So the pairing is found from the lengths alone. The angles
// then give each pair's speed and each token's position, and what those suggest is tested against
// every angle.
namespace posenc::detail::diagnosis {

using Complex = std::complex<double>;
using Speeds = std::vector<double>;  // each pair's, in radians per position
using Finding = std::optional<Diagnosis>;

inline constexpr const char* cannot_tell = "the data cannot tell: ";
inline constexpr double circle = 2.0 * std::numbers::pi;
inline constexpr int bf16_bits = 8;
inline constexpr int fp16_bits = 11;
inline constexpr int fp32_bits = 24;

/// The significant bits of the shortest format that holds `value` and has at least `bits`.
inline int bits_to_hold(double value, int bits, double within = 0.0) {
  while (bits < fp32_bits && value != 0.0 &&
         std::abs(std::remainder(value, std::ldexp(2.0, std::ilogb(value) - bits))) > within)
    bits = bits == bf16_bits ? fp16_bits : fp32_bits;
  return bits;
}

POSENC_DETAIL_COLD inline double to_digits(double value, int digits = 4) {
  if (value == 0.0 || !is_finite(value)) return value;
  const double places = digits - 1 - std::floor(std::log10(std::abs(value)));
  const double power = std::pow(10.0, std::abs(places));
  return places < 0 ? std::round(value / power) * power : std::round(value * power) / power;
}

inline auto count(const Marks& marks) { return std::count(marks.begin(), marks.end(), true); }

POSENC_DETAIL_COMPILED std::string listed(const char* noun, const Marks& marks) {
  std::string all = joined({noun, count(marks) == 1 ? " " : "s "});
  for (Size i = 0, runs = 0; i < marks.size(); ++i) {
    if (!marks[i]) continue;
    const bool starts = i == 0 || !marks[i - 1];
    if (starts && runs == 6) return all + " and more";
    if (starts) all += joined({runs++ > 0 ? ", " : "", i});
    if (!starts && (i + 1 == marks.size() || !marks[i + 1])) all += joined({" to ", i});
  }
  return all;
}

/// A kernel's input and output, as rows x heads x stride, and the positions that it was given.
struct Dump {
  Size rows;
  Size heads;
  Size stride;
  Size offset;
  Size axes;
  std::vector<float> before;
  std::vector<float> after;
  std::vector<double> positions{};  // rows x axes
  Marks changed = Marks(stride);    // the channels of a head that the kernel ever changed
  int bits = bf16_bits;             // values that were widened still show their format
  double farthest = 0.0;            // the largest size of a position

  /// Where a pair's two values lie. `head` counts on from one row to the next.
  std::pair<Size, Size> channels(const HeadShape& shape, Size pair, Size head = 0) const {
    const auto first = static_cast<Size>(shape.channel_of(static_cast<Index>(pair)));
    const Size at = head * stride + offset + first;
    return {at, at + static_cast<Size>(shape.partner())};
  }

  /// The error of subnormal values, which is absolute.
  double floor() const { return bits == fp16_bits ? 0x1p-22 : 1e-36; }
};

/// A dump, on a guess at which channels the kernel reads and writes as pairs.
struct Paired {
  const Dump& dump;
  HeadShape read;
  HeadShape written = read;
  Size pairs = static_cast<Size>(read.pairs);
  int bits = dump.bits == fp32_bits ? bits_of_tables() : dump.bits;
  // How far a right kernel's pair may be off, over its length. In 16 bits, the input, the sines and
  // cosines, the products and their sum may each be rounded. In fp32, a GPU's sines set the limit.
  double noise = bits == fp32_bits ? 1e-5 : std::ldexp(5.0, -bits);

  std::pair<Complex, Complex> at(Size row, Size head, Size pair) const {
    const auto [x, y] = dump.channels(read, pair, row * dump.heads + head);
    const auto [u, v] = dump.channels(written, pair, row * dump.heads + head);
    return {{dump.before[x], dump.before[y]}, {dump.after[u], dump.after[v]}};
  }

  /// Sines and cosines in 16 bits show in after / before, even where the data is fp32.
  int bits_of_tables() const {
    int needed = bf16_bits;
    bool turns = false;
    for (Size cell = 0; cell < dump.rows * pairs && needed < fp32_bits; ++cell) {
      const auto [x, y] = at(cell / pairs, 0, cell % pairs);
      if (std::abs(x) < 1e-30 || !is_finite(std::abs(y))) continue;
      needed = bits_to_hold((y / x).real(), bits_to_hold((y / x).imag(), needed, 1e-6), 1e-6);
      turns = turns || std::abs((y / x).imag()) > 0.05;
    }
    return turns ? needed : fp32_bits;
  }

  /// The one number that turns each input into its output, if there is one. It is 0 if the inputs
  /// are too small to show it.
  std::optional<Complex> ratio(const std::vector<std::pair<Complex, Complex>>& all,
                               double least) const {
    double input = 0.0;
    Complex product;
    for (const auto& [x, y] : all) {
      input += std::norm(x);
      product += y * std::conj(x);
    }
    const Complex found = input > 0.0 ? product / input : 0.0;
    const bool shows = std::sqrt(input) * noise > least * dump.floor();
    if (shows && found == 0.0) return std::nullopt;
    for (const auto& [x, y] : all) {
      const double within = 1.5 * noise * std::sqrt(std::norm(found * x)) + dump.floor();
      if (std::norm(y - found * x) > within * within) return std::nullopt;
    }
    return shows ? found : 0.0;
  }

  /// What each token's pairs are lengthened by, or its other channels multiplied by. It is empty
  /// unless each token has one such number.
  std::vector<double> gains(bool of_pairs) const {
    std::vector<double> all;
    for (Size row = 0, cols = dump.heads * dump.stride; row < dump.rows; ++row) {
      std::vector<std::pair<Complex, Complex>> sizes;
      for (Size cell = 0; of_pairs && cell < dump.heads * pairs; ++cell) {
        const auto [x, y] = at(row, cell / pairs, cell % pairs);
        sizes.emplace_back(std::abs(x), std::abs(y));
      }
      for (Size i = row * cols; !of_pairs && i < (row + 1) * cols; ++i) {
        if (i % dump.stride < dump.offset || i % dump.stride >= dump.offset + 2 * pairs)
          sizes.emplace_back(dump.before[i], dump.after[i]);
      }
      const std::optional<Complex> gain = ratio(sizes, 10.0);
      if (!gain || gain->real() < 0.0) return {};
      all.push_back(gain->real());
    }
    return all;
  }

  bool keeps_lengths() const { return !gains(true).empty() && !gains(false).empty(); }
};

/// The angle that one pair of one token was turned by.
struct Turn {
  Size pair = 0;
  Size id = 0;  // which of the dump's positions it has
  double position = 0.0;
  double angle = 0.0;

  /// What is left of the angle once a guess is taken off, from -pi to pi.
  double miss(double speed, double shift = 0.0) const {
    return std::remainder(angle - speed * (position + shift), circle);
  }
};

/// Each pair's turns, in the tokens whose input is large enough to show them.
struct Turns {
  std::vector<std::vector<Turn>> pairs;
  double noise;
  double farthest;
  double origin = 0.0;  // how far out the angles were, if they have been made relative

  /// The noise, and the error of an angle in fp32. That grows with the exponent of a frequency that
  /// comes from `pow`, and with the pair where each frequency is made from the last, as in ggml.
  double slack(Size pair, double speed, double at) const {
    if (speed == 0.0) return noise;
    const double roundings = static_cast<double>(6 + 3 * pair) + 2.0 * std::abs(std::logb(speed));
    return noise + std::abs(speed) * (std::abs(at) + origin) * roundings * 0x1p-24;
  }

  /// `extra` is a further error of each angle, and `coarse` one as a share of it.
  bool fit(const std::vector<Turn>& turns, const Speeds& speeds, double shift = 0.0,
           double extra = 0.0, double coarse = 0.0) const {
    return std::all_of(turns.rbegin(), turns.rend(), [&](const Turn& turn) {
      const double speed = speeds[turn.pair];
      // Below 2^-14, fp16's error no longer shrinks with the frequency.
      const double more = extra + coarse * std::abs(turn.position) * (std::abs(speed) + 0x1p-18);
      return std::abs(turn.miss(speed, shift)) <=
             slack(turn.pair, speed, turn.position + shift) + more;
    });
  }

  bool fit(const Speeds& speeds, double shift = 0.0, double extra = 0.0,
           double coarse = 0.0) const {
    return std::all_of(pairs.begin(), pairs.end(),
                       [&](const auto& turns) { return fit(turns, speeds, shift, extra, coarse); });
  }

  Marks misfits(const Speeds& speeds) const {
    Marks off;
    for (const std::vector<Turn>& turns : pairs) off.push_back(!fit(turns, speeds));
    return off;
  }

  bool show(double speed) const { return std::abs(speed) * farthest > noise; }

  /// Where two guesses both fit, many angles together may still favour one. This is the first's
  /// squared error over the second's, or 1 if too few angles tell them apart.
  double odds(const Speeds& first, const Speeds& second, double shift, Size heads) const {
    double errors[2]{1e-30, 1e-30};
    Size telling = 0;
    for (const std::vector<Turn>& turns : pairs) {
      for (const Turn& turn : turns) {
        const double one = turn.miss(first[turn.pair]);
        const double other = turn.miss(second[turn.pair], shift);
        // Rounding swallows a smaller turn whole, so it would favour the slower guess.
        if (std::abs(std::remainder(one - other, circle)) < 0.3 * noise) continue;
        errors[0] += one * one;
        errors[1] += other * other;
        telling += heads;
      }
    }
    return telling < 8 ? 1.0 : errors[0] / errors[1];
  }

  /// The same seen from the first token, which hides any offset.
  Turns relative() const {
    Turns result{pairs, 2.0 * noise, farthest, farthest};
    for (std::vector<Turn>& turns : result.pairs) {
      for (Turn& turn : turns) {
        turn.position -= pairs[turn.pair][0].position;
        turn.angle -= pairs[turn.pair][0].angle;
      }
    }
    return result;
  }

  /// An angle is known only up to whole circles. So a pair's speed is first read over the shortest
  /// distance between tokens, which then says how many circles the next longer one holds.
  double speed(std::vector<Turn> turns, double guess) const {
    const Turn first = turns.empty() ? Turn{} : turns[0];
    turns.emplace_back();  // nothing turns at position 0
    std::sort(turns.begin(), turns.end(), [](Turn a, Turn b) { return a.position < b.position; });
    std::vector<std::pair<double, double>> spans;
    for (Size i = 0; i < turns.size(); ++i) {
      for (const Turn& from : {turns[i > 0 ? i - 1 : 0], first, Turn{}}) {
        const double distance = turns[i].position - from.position;
        const double angle = turns[i].angle - from.angle;
        if (distance != 0.0) spans.emplace_back(std::abs(distance), distance < 0 ? -angle : angle);
      }
    }
    std::sort(spans.begin(), spans.end());
    for (const auto& [distance, angle] : spans) {
      const double rest = std::remainder(angle - guess * distance, circle);
      // Over a distance where it hardly turns, the guess is better than the data.
      if (std::abs(rest) + std::abs(guess * distance) > noise || distance == spans.back().first)
        guess += rest / distance;
    }
    return guess;
  }

  /// Slow pairs make few circles, and are the best guide to their faster neighbours.
  Speeds speeds(Speeds guesses) const {
    double ratio = 1.0;
    for (Size pair = pairs.size(); pair-- > 0;) {
      const double guess = std::exchange(guesses[pair], speed(pairs[pair], guesses[pair] * ratio));
      if (guess != 0.0 && show(guesses[pair] / 10)) ratio = guesses[pair] / guess;
    }
    return guesses;
  }

  /// How far from one position its pairs were turned, read like a clock from the slowest hand to
  /// the fastest. Even the slowest may have made some circles.
  std::optional<double> shift(std::vector<Turn> hands, const Speeds& speeds, double guess) const {
    if (fit(hands, speeds, guess)) return guess;
    if (fit(hands, speeds)) return 0.0;
    std::sort(hands.begin(), hands.end(),
              [&](Turn a, Turn b) { return std::abs(speeds[a.pair]) < std::abs(speeds[b.pair]); });
    for (int tried = 1; tried <= 65; ++tried) {
      const int circles = tried % 2 == 0 ? -tried / 2 : tried / 2;
      double by = circles * circle / speeds[hands[0].pair];
      for (const Turn& hand : hands) by += hand.miss(speeds[hand.pair], by) / speeds[hand.pair];
      for (const double tidy : {std::round(by), std::round(by * 8) / 8, by}) {
        if (fit(hands, speeds, tidy)) return tidy;
      }
    }
    return std::nullopt;
  }

  /// That for each of the dump's positions. It is empty unless each has one.
  std::vector<double> shifts(const Dump& dump, const Speeds& speeds) const {
    std::vector<std::vector<Turn>> hands(dump.positions.size());
    for (Size pair = 0; pair < pairs.size(); ++pair) {
      if (std::abs(speeds[pair]) <= 1e-20) continue;
      for (const Turn& turn : pairs[pair]) hands[turn.id].push_back(turn);
    }
    std::vector<double> all(hands.size());
    for (Size id = 0; id < all.size(); ++id) {
      const auto by = shift(hands[id], speeds, all[id >= dump.axes ? id - dump.axes : 0]);
      if (!by) return {};
      all[id] = *by;
    }
    return all;
  }
};

struct Examination {
  const RoPE<float>& rope;
  const Dump& dump;
  RoPEOptions options = rope.options();
  std::string_view scaling = options.axis_scalings.empty() ? options.scaling.name() : "the axes'";
  Index pairs = rope.rotary_dim() / 2;
  HeadShape shape{rope.head_dim(), pairs, rope.pairing(), {}, pairs / options.pairing_groups};
  Speeds right = speeds_of(options);
  Speeds plain = speeds_of(unscaled());
  Turns measured{{}, Paired{dump, shape}.noise, dump.farthest};

  Diagnosis run() {
    if (const Paired paired{dump, shape}; paired.keeps_lengths()) return measure(paired);
    const Pairing other = shape.pairing == Pairing::Halves ? Pairing::Interleaved : Pairing::Halves;
    for (const Index width : widths()) {
      for (const Pairing pairing : {shape.pairing, other}) {
        if (Paired{dump, {shape.head_dim, width / 2, pairing}}.keeps_lengths())
          return other_shape(pairing, width);
      }
    }
    const Paired reordered{dump, shape, {shape.head_dim, pairs, other}};
    if (!reordered.keeps_lengths()) return where("the output is no rotation of the input");
    if (Diagnosis rest = measure(reordered); rest != Fault::None) return rest;
    return found(Fault::Pairing,
                 {"the rotation is right, but its output is reordered to ", name(other),
                  ", which keeps the scores only if queries and keys both are"});
  }

  static Diagnosis found(Fault fault, Message message) { return {fault, joined(message)}; }

  static const char* name(Pairing pairing) {
    return pairing == Pairing::Halves ? "halves (NeoX style)" : "interleaved pairs (GPT-J style)";
  }

  Size id_of(Size row, Size pair) const {
    return row * dump.axes + static_cast<Size>(rope.pair_axes()[pair]);
  }

  Speeds speeds_of(const RoPEOptions& guess, double times = 1.0) const {
    Speeds speeds = compute_frequencies(shape.head_dim, guess, rope.max_length()).per_pair;
    speeds.resize(static_cast<Size>(pairs));
    for (double& speed : speeds) speed *= times;
    return speeds;
  }

  RoPEOptions unscaled() const {
    RoPEOptions guess = options;
    if (options.scaling.name() != CustomFrequencies::name) guess.scaling = {};
    guess.axis_scalings.clear();
    return guess;
  }

  /// The rotated widths that the kernel may have, with the likeliest first.
  std::vector<Index> widths() const {
    Index changed = shape.head_dim / 2 * 2;
    while (changed > 2 && !dump.changed[dump.offset + static_cast<Size>(changed) - 1]) --changed;
    std::vector<Index> all{2 * pairs, round_up(changed, 2)};
    const Index step = 2 * divide_up(shape.head_dim, 512);
    for (Index width = shape.head_dim / 2 * 2; width > 0; width -= step) all.push_back(width);
    return all;
  }

  Diagnosis other_shape(Pairing pairing, Index width) const {
    const std::string rotates = joined({"rotates ", width, " channels of a head, not ", 2 * pairs});
    if (pairing == shape.pairing && width != 2 * pairs)
      return {Fault::RotaryDim, "the kernel " + rotates};
    return found(Fault::Pairing,
                 {"the kernel rotates ", name(pairing), ", so channel 0 turns with channel ",
                  partner_distance(pairing, width / 2), " where it should with channel ",
                  shape.partner(), width == 2 * pairs ? "" : "; it also " + rotates});
  }

  Diagnosis measure(const Paired& paired) {
    measured = {std::vector<std::vector<Turn>>(paired.pairs), paired.noise, dump.farthest};
    for (Size cell = 0; cell < dump.rows * paired.pairs; ++cell) {
      const Size row = cell / paired.pairs;
      const Size pair = cell % paired.pairs;
      std::vector<std::pair<Complex, Complex>> heads(dump.heads);
      for (Size head = 0; head < dump.heads; ++head) heads[head] = paired.at(row, head, pair);
      const std::optional<Complex> ratio = paired.ratio(heads, 5.0 * std::sqrt(heads.size()));
      if (!ratio) return where("the heads do not turn alike");
      const Size id = id_of(row, pair);
      if (*ratio != 0.0)
        measured.pairs[pair].push_back({pair, id, dump.positions[id], std::arg(*ratio)});
    }
    Finding gain = other_gain(paired.gains(true), rope.attention_factor(), "the gain");
    if (!gain)
      gain = other_gain(paired.gains(false), 1.0, "the gain of the channels that do not rotate");
    const bool fits = measured.fit(right);
    Diagnosis angles = fits ? verdict(paired.bits) : other_angles();
    if (!gain || angles == Fault::NotApplied) return angles;
    if (!fits || angles == Fault::Scaling)
      return found(angles.fault, {angles.message, "; also, ", gain->message});
    if (dump.farthest < 1000) gain->message += "; positions this near may hide a wrong scaling";
    return *gain;
  }

  Finding other_gain(std::vector<double> gains, double wanted, const char* what) const {
    Marks off;
    for (const double gain : gains)
      off.push_back(gain > 0.0 && std::abs(gain / wanted - 1.0) > measured.noise);
    std::erase(gains, 0.0);
    std::sort(gains.begin(), gains.end());
    const double median = gains.empty() ? wanted : gains[gains.size() / 2];
    const double error = std::abs(median / wanted - 1.0);
    if (count(off) == 0 && error <= measured.noise / 2) return std::nullopt;
    const int digits = error < 0.002 ? 7 : 4;
    if (gains.back() - gains[0] <= 2 * measured.noise * median) {
      return found(Fault::AttentionFactor,
                   {what, " is ", to_digits(median, digits), ", not ", to_digits(wanted, digits)});
    }
    return found(Fault::Other,
                 {what, " is from ", to_digits(gains[0]), " to ", to_digits(gains.back()), ", not ",
                  to_digits(wanted, digits), "; it is off in ", listed("token", off)});
  }

  Diagnosis other_angles() const {
    if (measured.fit(speeds_of(options, 0.0)))
      return {Fault::NotApplied,
              count(dump.changed) > 0 ? "no pair turns" : "the output equals the input"};
    if (Finding fault = whole_fault(measured)) return *fault;
    const Finding moved = other_positions();
    if (moved && *moved != Fault::Other) return *moved;
    if (Finding fault = other_width(measured)) return *fault;
    if (Finding fault = other_base(measured)) return *fault;
    if (Finding fault = other_axes()) return *fault;
    if (moved && !measured.fit(measured.speeds(right), 0.0, measured.noise)) return *moved;
    // The position, the frequency and their product may each be rounded, and no pair is spared.
    if (const Marks off = measured.misfits(right);
        count(off) > 1 && measured.fit(right, 0.0, 0.0, 3 * 0x1p-8)) {
      return found(Fault::AnglePrecision,
                   {"the angles of ", listed("pair", off),
                    " are off by up to about 1% of their size, as if they or the frequencies were "
                    "rounded to 16 bits; use fp32"});
    }
    // An offset as well would spoil every test so far.
    const Turns relative = measured.relative();
    const bool more = !relative.fit(right);
    if (Finding fault = more ? whole_fault(relative) : std::nullopt) return *fault;
    if (Finding fault = more ? other_width(relative) : std::nullopt) return *fault;
    if (Finding fault = more ? other_base(relative) : std::nullopt) return *fault;
    if (Finding fault = other_speeds(measured)) return *fault;
    if (Finding fault = more ? other_speeds(relative) : std::nullopt) return *fault;
    return where("the angles are off");
  }

  Finding whole_fault(const Turns& turns) const {
    if (turns.fit(plain)) return missing_scaling();
    if (turns.fit(speeds_of(options, -1.0)))
      return {{Fault::Direction, "every pair turns backwards, as if the sine had the wrong sign"}};
    if (turns.fit(speeds_of(options, 2.0)))
      return {{Fault::AppliedTwice, "every pair turns twice as far as it should"}};
    return std::nullopt;
  }

  Diagnosis missing_scaling() const {
    Marks off(right.size());
    for (Size pair = 0; pair < off.size(); ++pair)
      off[pair] = std::abs(plain[pair] - right[pair]) > 1e-9 * plain[pair];
    const char* twice = plain == speeds_of(options, 2.0) ? ", or RoPE applied twice" : "";
    return found(Fault::Scaling,
                 {how_fast(plain, off), ", as if ", scaling, " scaling were missing", twice});
  }

  std::string how_fast(const Speeds& speeds, const Marks& off) const {
    const std::string turn = listed("pair", off) + (count(off) == 1 ? " turns" : " turn");
    double worst = 0.0;  // as a logarithm
    for (Size pair = 0; pair < off.size(); ++pair) {
      if (!off[pair] || speeds[pair] == 0.0) continue;
      if (right[pair] == 0.0) return turn + " where no turn or another is wanted";
      const double ratio = std::log(std::abs(speeds[pair] / right[pair]));
      if (std::abs(ratio) > std::abs(worst)) worst = ratio;
    }
    return joined({turn, " up to ", to_digits(std::exp(std::abs(worst)), 3), " times too ",
                   worst > 0.0 ? "fast" : "slowly"});
  }

  /// Interleaved pairs keep their lengths at any width, which then shows only in their speeds.
  Finding other_width(const Turns& turns) const {
    if (shape.pairing != Pairing::Interleaved || options.pairing_groups != 1 ||
        options.axes.kind() != Axes::Kind::Single || scaling == CustomFrequencies::name)
      return std::nullopt;
    const bool has_list = scaling == LongRopeScaling::name || scaling == FrequencyFactors::name ||
                          scaling == ProportionalScaling::name;
    RoPEOptions guess = has_list ? unscaled() : options;
    for (const Index width : widths()) {
      guess.rotary_dim = width;
      if (width >= 4 && width != 2 * pairs && turns.fit(speeds_of(guess)))
        return other_shape(shape.pairing, width);
    }
    return std::nullopt;
  }

  /// Each pair's speed gives a base. The one with the fewest digits that fits every angle is taken.
  Finding other_base(const Turns& turns) const {
    const Speeds own = turns.speeds(right);
    // With 1 to 8 digits, and then again without the scaling.
    for (int attempt = 0; attempt < (plain == right ? 8 : 16); ++attempt) {
      RoPEOptions guess = attempt < 8 ? options : unscaled();
      const Speeds& usual = attempt < 8 ? right : plain;
      for (Size pair = 1; pair < own.size(); pair += 1 + own.size() / 32) {
        if (plain[pair] <= 0.0 || plain[pair] >= 1.0 || own[pair] * usual[pair] <= 0.0) continue;
        const double power = std::log(own[pair] / usual[pair]) / std::log(plain[pair]);
        if (!turns.show(own[pair]) || std::abs(power * std::log(options.base)) > 30.0) continue;
        guess.base = to_digits(std::pow(options.base, 1.0 + power), 1 + attempt % 8);
        if (guess.base <= 1.0 || !turns.fit(speeds_of(guess))) continue;
        return found(Fault::Base, {"the kernel's base is ", guess.base, ", not ", options.base,
                                   attempt < 8 ? "" : ", and it has no scaling"});
      }
    }
    return std::nullopt;
  }

  /// For a kernel that is right at other positions than it was given.
  Finding other_positions() const {
    const std::vector<double> shifts = measured.shifts(dump, right);
    const auto axis_of = [&](Size id) {
      return dump.axes > 1 ? joined({" on axis ", id % dump.axes}) : "";
    };
    bool constant = true;
    bool rounded = true;
    bool whole = true;
    Marks off(dump.rows);
    std::string by;
    std::string example;
    for (Size id = 0; id < shifts.size(); ++id) {
      const double shift = shifts[id];
      const double given = dump.positions[id];
      constant = constant && shift == shifts[id % dump.axes];
      if (id < dump.axes)
        by +=
            joined({id > 0 ? ", " : "", shift > 0.0 ? "+" : "", to_digits(shift, 10), axis_of(id)});
      if (shift == 0.0) continue;
      off[id / dump.axes] = true;
      whole = whole && shift == std::round(shift);
      rounded = rounded && bits_to_hold(given + shift, fp16_bits) == fp16_bits &&
                std::abs(shift) <= 0x1p-7 * std::abs(given);
      if (!example.empty()) continue;
      example = joined({": token ", id / dump.axes, " is turned as if at ",
                        to_digits(given + shift, 10), ", not ", given, axis_of(id)});
    }
    if (example.empty() || !(constant || rounded || whole)) return std::nullopt;
    if (constant) return found(Fault::PositionOffset, {"every position is off by ", by, example});
    if (rounded) return found(Fault::AnglePrecision, {"positions are rounded to 16 bits", example});
    return found(Fault::Other,
                 {"the kernel has other positions for ", listed("token", off), example});
  }

  Finding other_axes() const {
    Marks left = measured.misfits(right);
    std::string axes;
    for (Size axis = 0; axis < dump.axes; ++axis) {
      Marks mended(left.size());
      for (Size pair = 0; pair < left.size(); ++pair) {
        std::vector<Turn> turns = measured.pairs[pair];
        for (Turn& turn : turns)
          turn.position = dump.positions[turn.id - turn.id % dump.axes + axis];
        mended[pair] = left[pair] && measured.fit(turns, right);
        if (mended[pair]) left[pair] = false;
      }
      if (count(mended) > 0) axes += joined({"; axis ", axis, " turns ", listed("pair", mended)});
    }
    if (count(left) > 0) return std::nullopt;
    return found(Fault::Other, {"some pairs follow the wrong position axis", axes});
  }

  /// For a kernel whose pairs each turn at a steady speed, which no other fault accounts for.
  Finding other_speeds(const Turns& turns) const {
    const Speeds own = turns.speeds(right);
    // One token's angles would fit any speeds.
    if (dump.rows < 3 || !turns.fit(own, 0.0, turns.noise)) return std::nullopt;
    const Marks off = turns.misfits(right);
    Size width = 0;
    bool skips = false;
    int forwards = 0;
    for (Size pair = 0; pair < own.size(); ++pair) {
      const auto [x, y] = dump.channels(shape, pair);
      if (dump.changed[x] || dump.changed[y]) width = pair + 1;
      skips = skips || (off[pair] && width <= pair);
      if (turns.show(own[pair])) forwards += own[pair] * right[pair] < 0.0 ? -1 : 1;
    }
    if (width > 0 && width < own.size() && off[width] && turns.show(own[width - 1])) {
      return found(Fault::RotaryDim,
                   {"the kernel rotates ", 2 * width, " channels of a head, not ", 2 * pairs,
                    ": the pairs from ", width, " on are left as they were"});
    }
    if (skips) return std::nullopt;
    if (forwards < 0) return {{Fault::Direction, "the pairs turn backwards, and at other speeds"}};
    return found(Fault::Scaling,
                 {how_fast(own, off), "; the scaling should be ", options.scaling.name()});
  }

  /// The angles fit. That passes the kernel only if the common faults would not fit as well.
  Diagnosis verdict(int bits) const {
    Marks blind;
    for (const std::vector<Turn>& turns : measured.pairs) blind.push_back(turns.empty());
    if (count(blind) > 0)
      return found(Fault::Other,
                   {cannot_tell, "the input is zero, or nearly, in ", listed("pair", blind)});
    RoPEOptions doubled = options;
    doubled.base *= doubled.base < 1e30 ? 2.0 : 1.0;
    const Speeds still(right.size());
    const std::tuple<const char*, Speeds, double> rivals[]{
        {"that does nothing", still, 0.0},
        {"without the scaling", plain, 0.0},
        {"with twice the base", speeds_of(doubled), 0.0},
        {"that is one position ahead", right, 1.0},
        {"that is one position behind", right, -1.0}};
    for (const auto& [rival, speeds, shift] : rivals) {
      if (speeds == (shift == 0.0 ? right : still) || !measured.fit(speeds, shift)) continue;
      const double odds = measured.odds(right, speeds, shift, dump.heads);
      if (odds > 2.0 && shift == 0.0 && speeds == plain) return missing_scaling();
      if (odds < 0.5) continue;
      return found(Fault::Other,
                   {cannot_tell, "at positions up to ", dump.farthest, ", a kernel ", rival,
                    " gives the same to within rounding; use positions in the thousands"});
    }
    const char* sixteen = bits == bf16_bits ? "bf16" : "fp16";
    std::string covered =
        joined({"the kernel is right at positions up to ", dump.farthest, ", to within ",
                bits == fp32_bits ? "fp32" : sixteen, " rounding"});
    bool as_text = dump.axes > 1;
    for (Size id = 0; id < dump.positions.size(); ++id)
      as_text = as_text && dump.positions[id] == dump.positions[id - id % dump.axes];
    if (as_text)
      covered += "; all axes had the same positions, as in text, so their layout is untested";
    if (const auto length = rope.max_length())
      covered += joined({"; the scaling depends on the length, and only ", *length, " was tested"});
    return {Fault::None, covered};
  }

  Diagnosis where(const char* what) const {
    Marks rows(dump.rows);
    Marks heads(dump.heads);
    Marks channels(dump.stride);
    std::vector<double> wanted(dump.before.begin(), dump.before.end());
    std::vector<double> within(wanted.size());
    for (Size i = 0; i < wanted.size(); ++i) within[i] = std::abs(wanted[i]) * measured.noise;
    for (Size head = 0; head < dump.rows * dump.heads; ++head) {
      for (Size pair = 0; pair < right.size(); ++pair) {
        const auto [x, y] = dump.channels(shape, pair, head);
        const double at = dump.positions[id_of(head / dump.heads, pair)];
        const Complex value =
            Complex(wanted[x], wanted[y]) * std::polar(rope.attention_factor(), right[pair] * at);
        wanted[x] = value.real();
        wanted[y] = value.imag();
        within[x] = within[y] = std::abs(value) * measured.slack(pair, right[pair], at);
      }
    }
    std::string first;
    for (Size i = 0; i < wanted.size(); ++i) {
      const double got = widened(dump.after[i]);
      if (is_finite(got) && std::abs(got - wanted[i]) <= within[i] + dump.floor()) continue;
      rows[i / dump.stride / dump.heads] = heads[i / dump.stride % dump.heads] = true;
      channels[i % dump.stride] = true;
      if (first.empty())
        first = joined({to_digits(got, 6), " in place of ", to_digits(wanted[i], 6)});
    }
    Marks axes(dump.axes);
    for (Size pair = 0; pair < right.size(); ++pair) {
      if (channels[dump.channels(shape, pair).first]) axes[id_of(0, pair)] = true;
    }
    if (first.empty()) return {Fault::Other, what};
    const bool one_axis = axes.size() > 1 && count(axes) == 1;
    return found(Fault::Other, {what, ". The wrong values are in ", listed("token", rows), "; ",
                                listed("head", heads), "; ", listed("channel", channels),
                                one_axis ? ", which turn by " + listed("axis", axes) : "",
                                ". The first is ", first});
  }
};

POSENC_DETAIL_COMPILED Diagnosis examine(const RoPE<float>& rope, Data before, Data after,
                                         const PositionList& positions) {
  divide_into_heads(call, rope.head_dim(), rope.heads(), before.view);
  divide_into_heads(call, rope.head_dim(), rope.heads(), after.view);
  const BatchView<const std::byte>& x = before.view.is_matrix ? after.view : before.view;
  if (before.view.rows() != after.view.rows() || before.view.heads != after.view.heads ||
      (!after.view.is_matrix && after.view.batch != x.batch)) {
    fail(call, {"before and after must have one shape, got ", text_of(before.view), " and ",
                text_of(after.view)});
  }
  const int listed_axes = compute_frequencies(rope.head_dim(), rope.options()).listed_axes;
  const PositionReader reader =
      batch_positions(call, positions, x.batch, x.tokens, {rope.axes(), listed_axes});
  if (const auto length = rope.max_length(); length && reader.bounds().highest >= *length) {
    fail(call, {"position ", reader.bounds().highest, " is past the length ", *length,
                " that the scaling was computed for; call for_length"});
  }
  if (before.values.empty()) return {Fault::Other, joined({cannot_tell, "it is empty"})};

  const auto size = [](Index index) { return static_cast<Size>(index); };
  Dump dump{size(x.rows()),         size(x.heads),
            size(x.channels),       size(rope.heads().offset),
            size(rope.axes()),      std::move(before.values),
            std::move(after.values)};
  for (Index id = 0; id < x.rows() * rope.axes(); ++id) {
    dump.positions.push_back(
        reader.at(id / rope.axes() % reader.tokens(), static_cast<int>(id % rope.axes())).real());
    dump.farthest = (std::max)(dump.farthest, std::abs(dump.positions.back()));
  }
  bool finite = true;
  for (Size i = 0; i < dump.before.size(); ++i) {
    if (const double input = widened(dump.before[i]); !is_finite(input))
      fail(call, {"before must be finite in fp32, but token ", i / size(x.cols()), " has ", input});
    if (!is_finite(widened(dump.after[i]))) {
      finite = false;
    } else if (dump.after[i] != dump.before[i]) {
      dump.changed[i % dump.stride] = true;
      dump.bits = bits_to_hold(dump.after[i], dump.bits);
    }
  }
  Examination examination{rope, dump};
  return finite ? examination.run() : examination.where("the output is not finite");
}

POSENC_DETAIL_COMPILED Diagnosis
probe(const RoPE<float>& rope, const ProbeOptions& options, int axes,
      const std::function<void(RowMatrix<float>&, const IdMatrix&)>& kernel) {
  const std::int64_t usual = rope.options().scaling.visit([](const auto& scheme) -> std::int64_t {
    if constexpr (requires { scheme.trained_length; })
      return 2 * (std::min<std::int64_t>)(scheme.trained_length, 1 << 20);
    return 4096;
  });
  const std::int64_t length = options.length.value_or(rope.max_length().value_or(usual));
  require_within(call, "length", length, 1, position_limit);
  require_within(call, "heads", options.heads, 1, 1024);
  // Each step is short enough for the speeds so far to count its circles. The last position is
  // there for a kernel that takes the sequence's length from it.
  std::vector<std::int64_t> ladder;
  for (std::int64_t id = 0; id < length - 1; id += 1 + id / 3) ladder.push_back(id);
  ladder.push_back(length - 1);

  const Index stride = checked_stride(call, rope.heads(), rope.head_dim());
  const Index cols = checked_rows<float>(call, "heads", options.heads, stride) * stride;
  RowMatrix<float> before = new_matrix<float>(call, "the tokens", std::ssize(ladder), cols);
  IdMatrix ids(before.rows(), axes);
  for (Index i = 0; i < ids.size(); ++i)
    ids.data()[i] = ladder[static_cast<Size>((i / axes + i % axes * 3) % ids.rows())];
  // From 0.5 to 1.5 either way, and exact in both 16-bit formats.
  std::uint32_t state = 1;
  for (float& value : std::span(before.data(), static_cast<Size>(before.size()))) {
    state = state * 1664525U + 1013904223U;
    value = static_cast<float>(64 + (state >> 16U) % 128) / (state >> 31U == 0 ? 128.0F : -128.0F);
  }
  RowMatrix<float> after = before;
  kernel(after, ids);
  return examine(rope.for_length(length), Data(before), Data(after), on_axes(ids));
}

}  // namespace posenc::detail::diagnosis

#endif
