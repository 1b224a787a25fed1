// Reports the keys that bear on positions and that the reader has not applied.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "posenc/detail/models/hf/scope.hpp"

namespace posenc::detail::models::hf {

/// Whether two names differ only in their case and their separators, as ropeTheta and rope_theta
/// do.
POSENC_DETAIL_NOINLINE inline bool same_letters(std::string_view a, std::string_view b) {
  for (std::size_t i = 0, j = 0;; ++i, ++j) {
    i = a.find_first_not_of("_-. ", i);
    j = b.find_first_not_of("_-. ", j);
    if (i == std::string_view::npos || j == std::string_view::npos) return i == j;
    if (lower_case(a[i]) != lower_case(b[j])) return false;
  }
}

/// The one of these names that differs from the key only so, or else "".
POSENC_DETAIL_NOINLINE inline std::string_view find_spelling(Words names, std::string_view key) {
  while (!names.empty()) {
    if (const std::string_view name = take_word(names); same_letters(name, key)) return name;
  }
  return "";
}

/// Whether a word of the key starts with one of the stems. The key may be in any case, with any
/// separator or in camelCase. A stem that ends in _ is a whole word.
POSENC_DETAIL_NOINLINE inline bool mentions(std::string_view key, Words stems) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  // No real key is longer, and the work stays small for those that are.
  key = key.substr(0, 256);
  std::string plain(key.size() + 1, '_');
  for (std::size_t at = 0; at < key.size(); ++at) {
    if (const char c = lower_case(key[at]); is_lower(c)) plain[at] = c;
  }
  while (!stems.empty()) {
    const std::string_view stem = take_word(stems);
    for (auto at = plain.find(stem); at != std::string::npos; at = plain.find(stem, at + 1)) {
      if (at == 0 || plain[at - 1] == '_' || (is_lower(key[at - 1]) && !is_lower(key[at]))) {
        return true;
      }
    }
  }
  return false;
}

class PositionKeys {
 public:
  PositionKeys(const Scope& scope, Description& model) : scope_(scope), model_(model) {}

  /// Call it after all else has been read, since it goes by which keys have been looked up.
  POSENC_DETAIL_COLD void report_all() {
    scan(scope_.object, Level::Own, 3);
    // Around a text encoder with a table, such keys are those of a detector or the like.
    for (const Field& wrapper : scope_.outer) {
      if (has_rope()) scan(wrapper, Level::Outer, 0);
    }
    if (is_cut_short_)
      report(model_, "more keys", {"The config has too many such keys to list them."});
  }

 private:
  enum class Level { Own, Nested, Outer };

  static constexpr std::size_t max_entries = 32;
  static constexpr std::size_t max_checks = 1024;  ///< Each looks through all the RoPE blocks.
  static constexpr Words base_keys = "rope_theta rotary_emb_base";
  static constexpr Words width_keys =
      "partial_rotary_factor qk_rope_head_dim rotary_dim rotary_pct";
  static constexpr Words block_keys = "rope_parameters rope_scaling";
  static constexpr Words other_parts = "audio image vision visual vit_ speech mtp_ label quant";

  /// Whether a key is one of these names, however it is cased and separated.
  static bool is(std::string_view key, Words names) { return !find_spelling(names, key).empty(); }

  static bool is_usual(std::string_view key) {
    return is(key, base_keys) || is(key, width_keys) || is(key, block_keys);
  }

  static bool bears_on_position(std::string_view key) {
    constexpr Words sizes =
        "head_dim layer_types max_position_embeddings original_max_position_embeddings";
    return mentions(key, "rope rotary mrope xdrope alibi yarn logn_ nope_ ntk_ xpos_") ||
           is(key,
              "attn_temperature_len dual_chunk_attention_config llama_4_scaling pos_emb "
              "use_pos_enc "
              "position_embedding_type position_embeddings_type position_encoding_type") ||
           (is(key, sizes) && !has_word(sizes, key));
  }

  void scan(const Field& object, Level level, int depth) {
    for (const std::string_view key : object.keys()) {
      if (is_cut_short_) return;
      if (!bears_on_position(key) || mentions(key, other_parts)) continue;
      const Field value = object.peek(key);
      if (value && !value.value()->was_read && !restates(object, value)) add(value, level);
    }
    if (depth == 0) return;
    for (const std::string_view key : object.keys(/*objects=*/true)) {
      if (bears_on_position(key) || mentions(key, other_parts)) continue;
      const Field inner = object.peek(key);
      if (!inner || inner.value()->was_read || is_another_model(inner)) continue;
      scan(inner, Level::Nested, depth - 1);
    }
  }

  static bool is_another_model(const Field& object) {
    const auto keys = object.keys();
    return std::any_of(keys.begin(), keys.end(), [](std::string_view key) {
      return has_word("model_type hidden_size num_hidden_layers num_layers depth", key);
    });
  }

  void add(const Field& value, Level level) {
    const std::string_view key = value.key();
    // A model that ships its own code may act on any such key, so its RoPE is unknown.
    if (level == Level::Own && !scope_.has_known_code && has_rope() && !is_usual(key) &&
        mentions(key, "rope rotary alibi ntk_ logn_ position_")) {
      value.refuse({"and its meaning for this model type is unknown"});
    }
    const std::string inner = scope_.object.path();
    if (level == Level::Outer && is(key, block_keys) && value.holds(Kind::Object) &&
        value["factor"] &&
        !any_rope([](const Rotary& r) { return r.options.scaling.name() != "none"; })) {
      value.fail({"does not reach ", inner, ", which is unscaled; move it there"});
    }
    is_cut_short_ = model_.unapplied.size() >= max_entries || checks_ > max_checks;
    if (is_cut_short_) return;
    const std::string place =
        level == Level::Outer ? joined({", since it stands outside ", inner}) : "";
    const std::string base =
        is(key, base_keys) && has_rope()
            ? joined({" The base is ", model_.ropes.back().options.base, " unless you set .base."})
            : "";
    report(model_, value.path(),
           {"It is ", value.shown(), ", and posenc does not apply it", place, ".", base});
  }

  [[nodiscard]] bool has_rope() const { return !model_.ropes.empty(); }

  template <class Test>
  [[nodiscard]] bool any_rope(Test test) const {
    return std::any_of(model_.ropes.begin(), model_.ropes.end(), test);
  }

  /// The stack's own keys, its RoPE blocks and their blocks for each layer type.
  [[nodiscard]] std::vector<Field> own_objects() const {
    std::vector<Field> objects{scope_.object};
    for (const char* name : {"rope_scaling", "rope_parameters"}) {
      const Field block = scope_.object.peek(name);
      if (!block.holds(Kind::Object) || !has_rope()) continue;
      objects.push_back(block);
      for (const auto key : block.keys(/*objects=*/true)) objects.push_back(block.peek(key));
    }
    return objects;
  }

  /// Whether the stack's own keys say the same under this key.
  [[nodiscard]] POSENC_DETAIL_COLD bool is_repeated(const Field& value,
                                                    std::string_view key) const {
    return std::any_of(own_objects_.begin(), own_objects_.end(), [&](const Field& object) {
      const Field other = object.peek(key);
      return other && other.value() != value.value() && other.value()->equals(*value.value());
    });
  }

  /// Whether an unread key, or a key in an unread block, only says what the reader has found
  /// anyway.
  [[nodiscard]] bool restates(const Field& parent, const Field& value) const {
    const std::string_view key = value.key();
    if (++checks_ > max_checks) return false;
    if (is_repeated(value, key) || is_idle(parent, value)) return true;
    if (is(key, "rope_type type")) {
      return value.is_word("default mrope") || is_repeated(value, "rope_type") ||
             is_repeated(value, "type");
    }
    if (value.holds(Kind::Flag) || value.is(0)) return flag_holds(key, value.is_nonzero());
    if (is_usual(key)) return has_rope() ? setting_holds(value) : carries_idle_rope_keys();
    if (value.is(1)) return mentions(key, "factor ratio scale") || flag_holds(key, true);
    return names_the_encoding(value);
  }

  /// Whether the key has no effect of its own, whatever its value.
  [[nodiscard]] bool is_idle(const Field& parent, const Field& value) const {
    const std::string_view key = value.key();
    // How the rotation is computed. BLOOM's training code left offset_alibi, which nothing reads.
    if (mentions(key, "cache dropout fp_ fuse fusion precision") ||
        is(key, "offset_alibi qk_nope_head_dim rope_max_length")) {
      return true;
    }
    // The family's own keys go unread only where a list says the same in full.
    const Family& family = scope_.family;
    if (key == family.pattern.period_key) return true;
    const bool has_indexer =
        std::any_of(model_.unapplied.begin(), model_.unapplied.end(),
                    [](const Unapplied& entry) { return entry.name == "indexer"; });
    if (has_indexer && mentions(key, "index")) return true;
    if (scope_.load().scaling && (is(key, "rope_scaling") || mentions(key, "ntk_ yarn")))
      return true;
    if (key != "alibi" && mentions(key, "alibi")) return parent.peek("alibi").is_false();
    for (const LayerRule& rule : family.layer_rules) {
      if (key != rule.base_key) continue;
      // It is also unread if no layer has the rule's type.
      return own_objects_.size() <= 2 || value.holds(Kind::List) || states_base(value);
    }
    return false;
  }

  /// Models without positions, such as Nemotron-H, carry the usual RoPE keys and were trained
  /// without them. In a model that always adds a table, they give away that it is another model.
  [[nodiscard]] bool carries_idle_rope_keys() const {
    return !(model_.learned || model_.sinusoidal) ||
           scope_.model->family.rotating != Rotating::None;
  }

  [[nodiscard]] bool states_base(const Field& value) const {
    return scope_.load().base || is_repeated(value, "rope_theta") ||
           any_rope([&](const Rotary& rope) { return value.is(rope.options.base); });
  }

  [[nodiscard]] bool block_holds(const Field& block) const {
    const auto keys = block.keys();
    return std::all_of(keys.begin(), keys.end(), [&](std::string_view key) {
      const Field value = block.peek(key);
      return !value || (!is(key, block_keys) && restates(block, value));
    });
  }

  [[nodiscard]] bool setting_holds(const Field& value) const {
    if (is(value.key(), base_keys)) return states_base(value);
    if (is(value.key(), block_keys)) return value.holds(Kind::Object) && block_holds(value);
    const Family& family = scope_.family;
    if (family.head_part != HeadPart::Whole || family.fraction_keys.empty()) return true;
    const double share = value.is_number() ? value.number() : 0.0;
    return any_rope([&](const Rotary& rope) {
      return value.is(static_cast<double>(rope.options.rotary_dim.value_or(0))) ||
             (share > 0 && share <= 1 &&
              fraction_of(rope.head_dim, share) == rope.options.rotary_dim);
    });
  }

  [[nodiscard]] bool has_pairing(Pairing pairing) const {
    return scope_.load().pairing ||
           any_rope([&](const Rotary& rope) { return rope.pairing == pairing; });
  }

  /// Whether a key that switches something on or off agrees with the model.
  [[nodiscard]] bool flag_holds(std::string_view key, bool on) const {
    if (is(key,
           "rope rotary use_rope use_rotary use_rotary_emb use_rotary_embeddings "
           "use_rotary_pos_emb use_rotary_position_embeddings")) {
      return on == has_rope();
    }
    if (is(key, "use_pos_enc")) return on;
    if (is(key, "alibi use_alibi")) return on == model_.alibi.has_value();
    if (mentions(key, "nope_")) return on != has_rope();
    if (!has_rope()) return !on || (is_usual(key) && carries_idle_rope_keys());
    if (is(key, "mrope use_mrope")) {
      return on == any_rope([](const Rotary& r) { return r.options.axes.kind() != Axes().kind(); });
    }
    if (is(key,
           "original_rope rope_interleave rope_interleaved rope_traditional rotary_interleaved "
           "rotary_emb_interleaved")) {
      return has_pairing(on ? Pairing::Interleaved : Pairing::Halves);
    }
    if (mentions(key, "neox")) return has_pairing(on ? Pairing::Halves : Pairing::Interleaved);
    // What is left is a feature that the model lacks, or else an option of its RoPE.
    return !on &&
           (!mentions(key, "rope rotary mrope xdrope") || is(key, "qk_rope_head_dim rotary_value"));
  }

  [[nodiscard]] bool names_the_encoding(const Field& value) const {
    if (!value.holds(Kind::Text) || value.text().size() > 256) return false;
    if (value.is_word("absolute learned")) return model_.learned.has_value();
    if (value.is_word("alibi")) return model_.alibi.has_value();
    if (value.is_word("nope none")) return !has_rope();
    if (value.is_word("rope_gptj")) return has_pairing(Pairing::Interleaved);
    if (value.is_word("llama rope_neox")) return has_pairing(Pairing::Halves);
    return value.is_word("rope rotary") && has_rope();
  }

  const Scope& scope_;
  Description& model_;
  std::vector<Field> own_objects_ = own_objects();
  mutable std::size_t checks_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace posenc::detail::models::hf
