// The steps by which either reader fills in a Description.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "posenc/detail/angles/frequencies.hpp"
#include "posenc/detail/models/family.hpp"

namespace posenc::detail::models {

/// Runs RoPE's own checks now, while the file's name is at hand.
POSENC_DETAIL_COLD inline Frequencies checked_frequencies(const Origin& origin,
                                                          const Rotary& rotary,
                                                          std::optional<std::int64_t> length = {}) {
  return origin.checked([&] {
    check_pairing("RoPE", rotary.pairing);
    return compute_frequencies(rotary.head_dim, rotary.options, length);
  });
}

/// `cause` is the key that gave the width.
inline void check_rotary_dim(const Field& cause, Index rotary_dim, Index head_dim) {
  if (rotary_dim >= 2 && rotary_dim <= head_dim && rotary_dim % 2 == 0) return;
  cause.fail({"leaves ", rotary_dim, " of ", head_dim,
              " channels to rotate, but that must be an even number from 2 to the head's width"});
}

/// The first `count` pairs take axes `first` and `first + 1` in turn; the rest take axis 0.
inline Axes alternating_rows_and_columns(Index pairs, Index count, int first) {
  std::vector<int> axes(static_cast<std::size_t>(pairs), 0);
  for (int pair = 0; pair < count; ++pair) axes[static_cast<std::size_t>(pair)] = first + pair % 2;
  return Axes::of_pairs(std::move(axes));
}

/// Axes from the list of their sections, or else from the `usual` ones. ggml lists a fourth.
POSENC_DETAIL_COLD inline Axes read_axes(AxisLayout layout, const Field& written,
                                         const std::array<int, 3>& usual, Index pairs,
                                         bool may_have_four = false) {
  std::vector<int> sections(usual.begin(), usual.end());
  if (written) {
    written.expect(written.size() == 3 || (may_have_four && written.size() == 4),
                   may_have_four ? "a list of 3 or 4" : "a list of 3");
    for (std::size_t axis = 0; axis < 3; ++axis) {
      sections[axis] = static_cast<int>(written.item(axis).width(0, 0));
    }
    const Field fourth = written.item(3);
    if (fourth && fourth.width(0, 0) > 0) sections.push_back(static_cast<int>(fourth.number()));
  }
  if (const int total = std::accumulate(sections.begin(), sections.end(), 0); total != pairs) {
    written.fail({written ? "" : "is missing, and its default ", "adds up to ", total, ", but ",
                  pairs, " pairs rotate"});
  }
  if (layout == AxisLayout::Blocked) return Axes::blocked(std::move(sections));
  if (sections.size() == 4) written.fail({"must end in 0, since three axes take turns"});
  if (layout == AxisLayout::Alternating) return Axes::alternating(std::move(sections));
  if (sections[1] != sections[layout == AxisLayout::SpaceThenTime ? 2 : 0]) {
    written.fail({"must give rows and columns equal sections"});
  }
  return alternating_rows_and_columns(pairs, Index{2} * sections[1], 1);
}

/// Whether two RoPEs give the same results, however their options are spelt. A scaling that depends
/// on the length differs from another either within its trained length or far past it.
inline bool turn_alike(const Origin& origin, const Rotary& a, const Rotary& b) {
  const auto alike_at = [&](std::optional<std::int64_t> length) {
    return checked_frequencies(origin, a, length) == checked_frequencies(origin, b, length);
  };
  return a.head_dim == b.head_dim && a.pairing == b.pairing && a.options.base == b.options.base &&
         a.options.pairing_groups == b.options.pairing_groups && alike_at(std::nullopt) &&
         alike_at(std::int64_t{1} << 40);
}

/// A layer with this RoPE, which joins the model's unless an equivalent one is there.
/// `leading` channels come before it in each head.
POSENC_DETAIL_COLD inline Layer rotating_layer(Description& model, const Origin& origin,
                                               Rotary rotary, Index leading) {
  checked_frequencies(origin, rotary);
  const Heads heads{.stride = leading + rotary.head_dim, .offset = leading};
  std::size_t index = 0;
  while (index < model.ropes.size() && !turn_alike(origin, model.ropes[index], rotary)) ++index;
  if (index == model.ropes.size()) model.ropes.push_back(std::move(rotary));
  Index channels = 0;
  for (const Rotary& rope : model.ropes) channels += rope.head_dim;
  // Otherwise a short file could ask for gigabytes of tables.
  if (channels > max_width) {
    origin.fail({"the model's different RoPEs are limited to ", max_width, " channels in all"});
  }
  return {.rope = static_cast<Index>(index), .heads = heads};
}

/// Call it once the layers are known.
inline void scale_queries(Description& model, const QueryScale& scale) {
  model.query_scale = scale;
  for (Layer& layer : model.layers) layer.scales_queries = !(scale.skips_rope_layers && layer.rope);
}

POSENC_DETAIL_COLD inline void report(Description& model, std::string_view name, Message effect) {
  model.unapplied.push_back({std::string(name), joined(effect)});
}

inline void add_notes(Description& model, const Family& family) {
  for (const Note& note : family.notes) {
    if (!note.name.empty()) report(model, note.name, {note.effect});
  }
}

/// Runs T5Bias's own checks on a table of that shape.
inline void add_t5_table(Description& model, const Origin& origin, Bias bias, T5Table table) {
  const bool causal = bias == Bias::T5Decoder;
  table.direction = causal ? T5Direction::Causal : T5Direction::Bidirectional;
  origin.checked(
      [&] { return Buckets("T5Bias", table.buckets, causal, table.options.max_distance); });
  model.t5 = table;
}

}  // namespace posenc::detail::models
