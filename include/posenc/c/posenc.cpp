// The implementation of <posenc/posenc.h>. Compile this file once in a program, as C++20, or
// include it from one file of your own. The CMake target posenc::c does so for you.
//
// It reads a config.json if it can include <nlohmann/json.hpp>, unless POSENC_C_WITHOUT_JSON is
// defined.
#include "posenc/posenc.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <variant>

#include "posenc/diagnose.hpp"
#include "posenc/gguf.hpp"
#include "posenc/posenc.hpp"

#if !defined(POSENC_C_WITHOUT_JSON) && __has_include(<nlohmann/json.hpp>)
#define POSENC_DETAIL_C_READS_JSON
#include "posenc/hf_config.hpp"
#endif

#if !defined(__cpp_exceptions) && !defined(_CPPUNWIND)
#error "posenc's C interface turns exceptions into statuses, so compile its one file with them on"
#endif

// NOLINTBEGIN(readability-identifier-naming): posenc.h names them.
struct posenc_rope {
  posenc::RoPE<float> value;
};

struct posenc_rotation {
  posenc::Rotation<float> value;
};

struct posenc_embedding {
  std::variant<posenc::SinusoidalPE<float>, posenc::LearnedPE<float>, posenc::EmbeddingPE<float>>
      value;
};

struct posenc_bias {
  std::variant<posenc::ALiBi<float>, posenc::T5Bias<float>> value;
};

struct posenc_layer {
  posenc::LayerPE<float> value;
};

struct posenc_model {
  posenc::ModelPositions value;
  std::vector<posenc::Unapplied> unapplied = value.unapplied();  // C is handed pointers into it
};
// NOLINTEND(readability-identifier-naming)

namespace posenc::detail::c {
namespace {

// Arguments come in checked, and exceptions go out as statuses.

/// A placeholder for the name of the call in errors. `guarded` puts the C function's name in its
/// place, and in the place of any C++ call's name.
constexpr const char* call = "c";

/// A fixed buffer, so that reporting a lack of memory needs none.
thread_local char last_error[4096];

struct NotBuiltIn : Error {
  using Error::Error;
};

/// A refusal names the C++ call that would do, so the C one is added.
constexpr std::pair<std::string_view, const char*> advice_in_c[]{
    {"model.handling(", "; in C, call posenc_model_handling"},
    {"call layer<T>(", "; in C, call posenc_model_layer"},
    {"LayerPE::grid_positions", "; in C, call posenc_layer_grid_positions"},
    {"call resized ", "; in C, call posenc_embedding_resized"},
    {"Strides::broadcast", "; in C, that is POSENC_BROADCAST"},
    {"LoadOptions", "; in C, that is posenc_model_options"},
    {"set .", "; in C, that is a field of posenc_model_options"}};

posenc_status report(posenc_status status, const char* function, std::string_view message) {
  if (message.starts_with("posenc::")) message.remove_prefix(message.find(": ") + 2);
  const char* advice = "";
  for (const auto& [named, in_c] : advice_in_c) {
    if (*advice == '\0' && message.find(named) != std::string_view::npos) advice = in_c;
  }
  std::snprintf(last_error, sizeof last_error, "%s: %.*s%s", function,
                static_cast<int>(message.size()), message.data(), advice);
  return status;
}

/// The status of the exception that is being handled.
posenc_status report_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const NotBuiltIn& error) {
    return report(POSENC_NOT_BUILT_IN, function, error.what());
  } catch (const Error& error) {
    return report(POSENC_BAD_INPUT, function, error.what());
  } catch (const std::bad_alloc&) {
    return report(POSENC_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return report(POSENC_FAILED, function, error.what());
  } catch (...) {
    return report(POSENC_FAILED, function, "an unknown exception");
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(call, {name, " must not be null"});
  return *pointer;
}

/// A value in a reserved field comes from a later header, or from a struct that was not cleared.
template <class Struct>
const Struct& required_struct(const Struct* pointer, const char* name) {
  for (const std::int64_t value : required(pointer, name).reserved) {
    if (value != 0)
      fail(call, {"the reserved fields of ", name, " must be 0; start it from zeros"});
  }
  return *pointer;
}

Index index_of(std::int64_t value, const char* name) { return checked_index(call, name, value); }

bool flag_of(std::int32_t value, const char* name) {
  require_within(call, name, value, 0, 1);
  return value == 1;
}

/// An empty list may be null.
template <class T>
std::span<const T> list_of(const T* data, std::int64_t count, const char* name) {
  const Index size = checked_rows<T>(call, "the length of a list", count, 1);
  if (size > 0) required(data, name);
  return {data, static_cast<std::size_t>(size)};
}

std::vector<std::string> names_of(const char* const* names, std::int64_t count) {
  std::vector<std::string> result;
  for (const char* name : list_of(names, count, "a list of names"))
    result.emplace_back(&required(name, "a name"));
  return result;
}

template <class Id>
Positions listed_as(const posenc_positions& given, int encoder_axes) {
  require_within(call, "axes", given.axes, 0, max_axes);
  const Index axes = given.axes == 0 ? 1 : given.axes;
  // A default would read ggml's ids in the wrong order, with no error.
  const bool by_axis = given.order == POSENC_AXIS_BY_AXIS;
  if (!by_axis && given.order != POSENC_TOKEN_BY_TOKEN && (axes > 1 || given.order != 0))
    fail(call, {"order must be POSENC_TOKEN_BY_TOKEN or POSENC_AXIS_BY_AXIS, got ", given.order});
  const Index tokens = checked_rows<Id>(call, "count", given.count, axes);
  const Id* ids = list_of(static_cast<const Id*>(given.ids), tokens * axes, "ids").data();
  // ggml always holds a fourth axis, which a model with time, row and column does not read.
  const Index read = by_axis && axes == 4 && encoder_axes == 3 ? 3 : axes;
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  const Steps steps = by_axis && tokens > 1 ? Steps(1, tokens) : Steps(axes, 1);
  return on_axes(
      Eigen::Map<const RowMatrix<Id>, Eigen::Unaligned, Steps>(ids, tokens, read, steps));
}

Positions positions_of(const posenc_positions* pointer, int encoder_axes = 1) {
  const posenc_positions& given = required_struct(pointer, "positions");
  if (given.type == 0 && given.ids == nullptr && given.count == 0 && given.axes == 0 &&
      given.order == 0) {
    return starting_at(given.first);
  }
  if (given.first != 0) fail(call, {"set first alone, or else ids, count and type"});
  if (given.type == POSENC_I32) return listed_as<std::int32_t>(given, encoder_axes);
  if (given.type == POSENC_I64) return listed_as<std::int64_t>(given, encoder_axes);
  if (given.type == POSENC_F32) return listed_as<float>(given, encoder_axes);
  if (given.type == POSENC_F64) return listed_as<double>(given, encoder_axes);
  fail(call, {"ids must be POSENC_I32, POSENC_I64, POSENC_F32 or POSENC_F64, got ", given.type});
}

Index stride_of(std::int64_t given, Index left_out = 0) {
  if (given == POSENC_BROADCAST) return Strides::broadcast;
  return given == 0 ? left_out : index_of(given, "a stride");
}

template <class T>
TensorView<T> view_as(const posenc_tensor& x) {
  // Left at 0, either would make the tensor empty, and the call would silently do nothing.
  require_at_least(call, "a tensor's batch", x.batch, 1);
  require_at_least(call, "a tensor's heads", x.heads, 1);
  const Index dim = index_of(x.dim, "dim");
  // Only in a table can the order of the indices not be mistaken.
  const bool table = x.batch == 1 && x.heads == 1 && stride_of(x.channel_stride, 1) == 1;
  return {static_cast<T*>(x.data),
          {.batch = index_of(x.batch, "batch"),
           .tokens = index_of(x.tokens, "tokens"),
           .heads = index_of(x.heads, "heads"),
           .dim = dim},
          {.batch = stride_of(x.batch_stride),
           .token = stride_of(x.token_stride, table ? dim : 0),
           .head = stride_of(x.head_stride),
           .channel = stride_of(x.channel_stride, 1)}};
}

using Tensor =
    std::variant<TensorView<float>, TensorView<Eigen::half>, TensorView<Eigen::bfloat16>>;

Tensor tensor_of(const posenc_tensor* given) {
  const posenc_tensor& x = required_struct(given, "a tensor");
  if (x.type == POSENC_F32) return view_as<float>(x);
  if (x.type == POSENC_F16) return view_as<Eigen::half>(x);
  if (x.type == POSENC_BF16) return view_as<Eigen::bfloat16>(x);
  fail(call, {"a tensor's type must be POSENC_F32, POSENC_F16 or POSENC_BF16, got ", x.type});
}

/// Calls `body`, and turns an exception into a status.
template <class Body>
posenc_status guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return POSENC_OK;
  } catch (...) {
    return report_exception(function);
  }
}

/// The same for a body that takes a TensorView of each tensor's own type.
template <class Body>
posenc_status guarded(const char* function, const posenc_tensor* x, const Body& body) {
  return guarded(function, [&] { std::visit(body, tensor_of(x)); });
}

template <class Body>
posenc_status guarded(const char* function, const posenc_tensor* x, const posenc_tensor* y,
                      const Body& body) {
  return guarded(function, [&] { std::visit(body, tensor_of(x), tensor_of(y)); });
}

/// The slots of a paged cache that the tokens of `keys` go to.
template <class Keys, class Cache>
auto slots_for(const Keys& keys, const Cache& cache, const std::int64_t* slots) {
  return at_slots(cache, list_of(slots, keys.shape().batch * keys.shape().tokens, "slots"));
}

/// A trained table, widened to float. It is empty if there is none.
RowMatrix<float> table_of(const posenc_tensor* weights) {
  RowMatrix<float> table;
  if (weights == nullptr || required_struct(weights, "weights").tokens == 0) return table;
  checked_target(call);
  const auto widen = [&](auto given) {
    const auto from = as_table(call, readable_data<float>(given));
    require_within(call, "the table's dim", from.cols, 1, max_width);
    table = new_matrix<float>(call, "the table's rows", from.rows, from.cols);
    transfer_block<Write::Assign>(from, view_of<float>(table));
  };
  std::visit(widen, tensor_of(weights));
  return table;
}

Pairing pairing_of(posenc_pairing pairing) {
  if (pairing != POSENC_HALVES && pairing != POSENC_INTERLEAVED) {
    fail(call, {"a pairing must be POSENC_HALVES or POSENC_INTERLEAVED, got ", pairing});
  }
  return pairing == POSENC_HALVES ? Pairing::Halves : Pairing::Interleaved;
}

/// Whether a field is not 0. Its bits are tested, so that a NaN counts even under -ffast-math.
bool is_set(const double& value) { return bits_of(value) != 0; }

// A posenc_rope_options is read from a copy, `left`, whose fields are cleared as they are used.
// Whatever remains belongs to another scaling, and ignoring it would give an encoder that the
// caller did not mean.

/// `into` keeps its default if the field is 0.
template <class Into>
void take(double& field, Into& into) {
  if (is_set(field)) into = std::exchange(field, 0.0);
}

template <class T>
auto take_list(const T*& field, std::int64_t count, const char* name, const char* count_name) {
  require_within(call, count_name, count, 1, max_width);
  const auto list = list_of(std::exchange(field, nullptr), count, name);
  return std::vector(list.begin(), list.end());
}

template <class Scheme>
Scaling take_scheme(posenc_rope_options& left) {
  Scheme scheme;
  const auto last_list = [&left] {
    return take_list(left.per_pair, std::exchange(left.pairs, 0), "per_pair", "pairs");
  };
  if constexpr (requires { scheme.factor; }) take(left.factor, scheme.factor);
  if constexpr (requires { scheme.alpha; }) take(left.factor, scheme.alpha);
  if constexpr (requires { scheme.fraction; }) take(left.fraction, scheme.fraction);
  if constexpr (requires { scheme.factors; }) scheme.factors = last_list();
  if constexpr (requires { scheme.frequencies; }) scheme.frequencies = last_list();
  if constexpr (requires { scheme.attention_factor; })
    take(left.attention_factor, scheme.attention_factor);
  if constexpr (requires { scheme.trained_length; })
    scheme.trained_length = std::exchange(left.trained_length, 0);
  if constexpr (std::is_same_v<Scheme, YarnScaling>) {
    take(left.beta_fast, scheme.beta_fast);
    take(left.beta_slow, scheme.beta_slow);
    take(left.mscale, scheme.mscale);
    take(left.mscale_all_dim, scheme.mscale_all_dim);
    scheme.truncate = !flag_of(std::exchange(left.no_truncate, 0), "no_truncate");
  } else if constexpr (std::is_same_v<Scheme, Llama3Scaling>) {
    take(left.low_freq_factor, scheme.low_freq_factor);
    take(left.high_freq_factor, scheme.high_freq_factor);
  } else if constexpr (std::is_same_v<Scheme, LongRopeScaling>) {
    scheme.long_factors = take_list(left.long_per_pair, left.pairs, "long_per_pair", "pairs");
    scheme.short_factors = last_list();
    take(left.long_attention_factor, scheme.long_attention_factor);
  }
  return scheme;
}

Scaling take_scaling(posenc_rope_options& left) {
  // In the order of their enumerators, after POSENC_SCALING_NONE.
  constexpr Scaling (*schemes[])(posenc_rope_options&) = {
      take_scheme<LinearScaling>,     take_scheme<NtkScaling>,
      take_scheme<DynamicNtkScaling>, take_scheme<SteppedNtkScaling>,
      take_scheme<YarnScaling>,       take_scheme<Llama3Scaling>,
      take_scheme<LongRopeScaling>,   take_scheme<ProportionalScaling>,
      take_scheme<FrequencyFactors>,  take_scheme<CustomFrequencies>};
  if (left.scaling < 0 || left.scaling > std::ssize(schemes))
    fail(call, {"scaling must be one of POSENC_SCALING_*, got ", left.scaling});
  return left.scaling == POSENC_SCALING_NONE ? Scaling() : schemes[left.scaling - 1](left);
}

Axes take_axes(posenc_rope_options& left) {
  const auto sections = [&left] {
    return take_list(left.sections, std::exchange(left.section_count, 0), "sections",
                     "section_count");
  };
  const posenc_axis_layout layout = std::exchange(left.axis_layout, 0);
  if (layout == POSENC_AXES_SINGLE) return {};
  if (layout == POSENC_AXES_BLOCKED) return Axes::blocked(sections());
  if (layout == POSENC_AXES_ALTERNATING) return Axes::alternating(sections());
  if (layout == POSENC_AXES_OF_PAIRS) return Axes::of_pairs(sections());
  if (layout == POSENC_AXES_AXIAL)
    return left.section_count == 0 ? Axes::axial() : Axes::axial(sections());
  if (layout == POSENC_AXES_AXIAL_STAGGERED) return Axes::axial_staggered();
  if (layout == POSENC_AXES_AXIAL_ALTERNATING) return Axes::axial_alternating();
  fail(call, {"axis_layout must be one of POSENC_AXES_*, got ", layout});
}

posenc_axis_layout layout_of(Axes::Kind kind) {
  // The first six kinds are in the order of the enumerators.
  if (kind == Axes::Kind::AxialSections) return POSENC_AXES_AXIAL;
  if (kind == Axes::Kind::AxialAlternating) return POSENC_AXES_AXIAL_ALTERNATING;
  return static_cast<posenc_axis_layout>(kind);
}

void refuse_what_is_left(const posenc_rope_options& left) {
  const std::pair<const char*, bool> fields[]{
      {"head_dim", left.head_dim != 0},
      {"pairing", left.pairing != 0},
      {"base", is_set(left.base)},
      {"rotary_dim", left.rotary_dim != 0},
      {"factor", is_set(left.factor)},
      {"trained_length", left.trained_length != 0},
      {"beta_fast", is_set(left.beta_fast)},
      {"beta_slow", is_set(left.beta_slow)},
      {"mscale", is_set(left.mscale)},
      {"mscale_all_dim", is_set(left.mscale_all_dim)},
      {"low_freq_factor", is_set(left.low_freq_factor)},
      {"high_freq_factor", is_set(left.high_freq_factor)},
      {"fraction", is_set(left.fraction)},
      {"attention_factor", is_set(left.attention_factor)},
      {"long_attention_factor", is_set(left.long_attention_factor)},
      {"per_pair", left.per_pair != nullptr},
      {"long_per_pair", left.long_per_pair != nullptr},
      {"pairs", left.pairs != 0},
      {"no_truncate", left.no_truncate != 0},
      {"axis_layout", left.axis_layout != 0},
      {"sections", left.sections != nullptr},
      {"section_count", left.section_count != 0},
      {"pairing_groups", left.pairing_groups != 0}};
  for (const auto& [name, set] : fields) {
    if (set) fail(call, {name, " is set, but scaling ", left.scaling, " has no use for it here"});
  }
}

RoPE<float> rope_of(posenc_rope_options left) {
  RoPEOptions options{.scaling = take_scaling(left), .axes = take_axes(left)};
  take(left.base, options.base);
  if (left.rotary_dim != 0)
    options.rotary_dim = index_of(std::exchange(left.rotary_dim, 0), "rotary_dim");
  if (left.pairing_groups != 0)
    options.pairing_groups = index_of(std::exchange(left.pairing_groups, 0), "pairing_groups");
  const Index head_dim = index_of(std::exchange(left.head_dim, 0), "head_dim");
  const Pairing pairing = pairing_of(std::exchange(left.pairing, 0));
  refuse_what_is_left(left);
  return {head_dim, pairing, options};
}

/// The options that both readers have.
template <class LoadOptions>
LoadOptions overrides_of(const posenc_model_options& given) {
  LoadOptions options;
  if (is_set(given.base)) options.base = given.base;
  if (given.scaling != nullptr) {
    posenc_rope_options left = required_struct(given.scaling, "scaling");
    options.scaling = take_scaling(left);
    refuse_what_is_left(left);
  }
  return options;
}

/// The extension decides first, so that a damaged file gets the GGUF reader's error. Otherwise the
/// first bytes do, because some tools store a model under its hash.
bool is_gguf(const std::filesystem::path& path) {
  if (path.extension() == ".gguf") return true;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  char magic[4]{};
  std::ifstream(path, std::ios::binary).read(magic, sizeof magic);
  return std::string_view(magic, sizeof magic) == "GGUF";
}

ModelPositions open_model(std::string_view name, const posenc_model_options& given) {
  const std::filesystem::path path(std::u8string(name.begin(), name.end()));
  if (is_gguf(path)) {
    if (given.sub_config != nullptr || given.model_type != nullptr || given.pairing != 0 ||
        given.handled_key_count != 0) {
      fail(call, {name, " is a GGUF file, which takes only the options base and scaling"});
    }
    return gguf::read_model(path, overrides_of<gguf::LoadOptions>(given));
  }
#ifdef POSENC_DETAIL_C_READS_JSON
  auto options = overrides_of<hf::LoadOptions>(given);
  if (given.sub_config != nullptr) options.sub_config = given.sub_config;
  if (given.model_type != nullptr) options.model_type = given.model_type;
  if (given.pairing != 0) options.pairing = pairing_of(given.pairing);
  options.handled_keys = names_of(given.handled_keys, given.handled_key_count);
  return hf::read_model(path, options);
#else
  throw NotBuiltIn(std::string(name) +
                   " is not a GGUF file, and this build cannot read a config.json; "
                   "build posenc's C interface again with nlohmann/json installed");
#endif
}

struct OwnedPositions : posenc_positions {
  RowMatrix<double> storage;
};

template <class Handle>
auto& held(Handle* handle) {
  return required(handle, "the handle").value;
}

/// Sets `*out` to a new handle on what `make()` gives, or to null if that is an empty optional.
template <class Handle, class Make>
posenc_status create(const char* function, Handle** out, const Make& make) {
  return guarded(function, [&] {
    Handle*& result = required(out, "the place for the new handle");
    auto made = make();
    if constexpr (requires { made.has_value(); }) {
      result = made ? new Handle{*std::move(made)} : nullptr;
    } else {
      result = new Handle{std::move(made)};
    }
  });
}

template <class Handle>
posenc_status destroy(Handle* handle) noexcept {
  delete handle;
  return POSENC_OK;
}

template <class Handle>
posenc_status for_length(const char* function, const Handle* handle, int64_t length,
                         Handle** longer, int32_t* keys_stale) {
  bool stale = false;
  const posenc_status status = create(function, longer, [&] {
    required(keys_stale, "keys_stale");
    stale = held(handle).keys_stale_at(length);
    return held(handle).for_length(length);
  });
  if (status == POSENC_OK) *keys_stale = stale ? 1 : 0;
  return status;
}

Positions positions_in(const posenc_layer* layer, const posenc_positions* positions) {
  const std::optional<RoPE<float>> rope = held(layer).rope();
  return positions_of(positions, rope ? rope->axes() : 1);
}

/// A layer to ask about its queries. Those do not depend on the values of a table of biases.
LayerPE<float> layer_without_weights(const posenc_model* model, int64_t layer) {
  const T5Table table = held(model).t5_table().value_or(T5Table{});
  const RowMatrix<float> zeros = RowMatrix<float>::Zero(table.buckets, table.heads);
  return held(model).layer<float>(index_of(layer, "layer"), zeros);
}

}  // namespace

// A function with C linkage is the same function in any namespace, but g++ exports it only if
// POSENC_API is repeated.
extern "C" {

POSENC_API const char* posenc_last_error() { return last_error; }

POSENC_API posenc_status posenc_rope_create(int64_t head_dim, posenc_pairing pairing, double base,
                                            posenc_rope** rope) {
  return create(__func__, rope, [&] {
    return RoPE<float>(index_of(head_dim, "head_dim"), pairing_of(pairing), {.base = base});
  });
}

POSENC_API posenc_status posenc_rope_create_with(const posenc_rope_options* options,
                                                 posenc_rope** rope) {
  return create(__func__, rope, [&] { return rope_of(required_struct(options, "options")); });
}

POSENC_API posenc_status posenc_rope_for_length(const posenc_rope* rope, int64_t length,
                                                posenc_rope** longer, int32_t* keys_stale) {
  return for_length(__func__, rope, length, longer, keys_stale);
}

POSENC_API posenc_status posenc_rope_describe(const posenc_rope* rope, posenc_rope_info* info) {
  return guarded(__func__, [&] {
    const RoPE<float>& value = held(rope);
    const RoPEOptions options = value.options();
    required(info, "info") = {
        .head_dim = value.head_dim(),
        .rotary_dim = value.rotary_dim(),
        .pairing = value.pairing() == Pairing::Halves ? POSENC_HALVES : POSENC_INTERLEAVED,
        .axes = value.axes(),
        .max_length = value.max_length().value_or(0),
        .attention_factor = value.attention_factor(),
        .softmax_scale_factor = value.softmax_scale_factor(),
        .pairing_groups = options.pairing_groups,
        .base = options.base,
        .axis_layout = layout_of(options.axes.kind()),
        .reserved = {}};
  });
}

POSENC_API posenc_status posenc_rope_pairs(const posenc_rope* rope, int64_t pairs,
                                           double* frequencies, float* divisors, int32_t* axes) {
  return guarded(__func__, [&] {
    const RoPE<float>& value = held(rope);
    const std::span<const double> scaled = value.frequencies();
    if (pairs != std::ssize(scaled))
      fail(call, {"pairs must be rotary_dim / 2, which is ", scaled.size(), ", got ", pairs});
    const RoPEOptions options = value.options();
    const RoPE<float> unscaled(value.rotary_dim(), value.pairing(),
                               {.base = options.base, .axes = options.axes});
    for (std::size_t i = 0; i < scaled.size(); ++i) {
      const double divisor = scaled[i] == 0.0 ? 1e30 : unscaled.frequencies()[i] / scaled[i];
      if (frequencies != nullptr) frequencies[i] = scaled[i];
      if (divisors != nullptr) divisors[i] = static_cast<float>(std::clamp(divisor, -1e30, 1e30));
      if (axes != nullptr) axes[i] = value.pair_axes()[i];
    }
  });
}

POSENC_API posenc_status posenc_rope_sections(const posenc_rope* rope, int64_t count,
                                              int32_t* sections) {
  return guarded(__func__, [&] {
    // Where axes take turns, the stated sections may differ from the pairs that each comes to have.
    std::vector<int> sizes = held(rope).options().axes.sections();
    if (sizes.empty()) {
      sizes.resize(max_axes);
      for (const int axis : held(rope).pair_axes()) ++sizes[static_cast<std::size_t>(axis)];
    }
    while (sizes.back() == 0) sizes.pop_back();
    require_within(call, "count", count, std::ssize(sizes), max_axes);
    sizes.resize(static_cast<std::size_t>(count));
    std::copy(sizes.begin(), sizes.end(), &required(sections, "sections"));
  });
}

POSENC_API posenc_status posenc_rope_apply(const posenc_rope* rope, const posenc_tensor* x,
                                           const int64_t* ids, int64_t count) {
  return guarded(__func__, x,
                 [&](auto view) { held(rope).apply(view, list_of(ids, count, "ids")); });
}

POSENC_API posenc_status posenc_rope_apply_to(const posenc_rope* rope, const posenc_tensor* source,
                                              const posenc_tensor* destination, const int64_t* ids,
                                              int64_t count) {
  return guarded(__func__, source, destination, [&](auto from, auto to) {
    held(rope).apply_to(from, to, list_of(ids, count, "ids"));
  });
}

POSENC_API posenc_status posenc_rope_apply_to_slots(const posenc_rope* rope,
                                                    const posenc_tensor* source,
                                                    const posenc_tensor* cache,
                                                    const int64_t* slots, const int64_t* ids,
                                                    int64_t count) {
  return guarded(__func__, source, cache, [&](auto from, auto to) {
    held(rope).apply_to(from, slots_for(from, to, slots), list_of(ids, count, "ids"));
  });
}

POSENC_API posenc_status posenc_rope_shift(const posenc_rope* rope, const posenc_tensor* keys,
                                           const int64_t* distances, int64_t count) {
  return guarded(__func__, keys, [&](auto view) {
    const auto list = list_of(distances, count, "distances");
    count == 1 ? held(rope).shift(view, list[0]) : held(rope).shift(view, list);
  });
}

POSENC_API posenc_status posenc_rope_diagnose(const posenc_rope* rope, const posenc_tensor* before,
                                              const posenc_tensor* after,
                                              const posenc_positions* positions,
                                              posenc_diagnosis* diagnosis) {
  static_assert(static_cast<int>(Fault::Other) == POSENC_FAULT_OTHER, "the order is the same");
  return guarded(__func__, before, after, [&](auto input, auto output) {
    const Diagnosis found =
        diagnose(held(rope), input, output, positions_of(positions, held(rope).axes()));
    required(diagnosis, "diagnosis") = {static_cast<posenc_fault>(found.fault), {}, {}};
    found.message.copy(diagnosis->message, sizeof diagnosis->message - 1);
  });
}

POSENC_API posenc_status posenc_rope_free(posenc_rope* rope) { return destroy(rope); }

POSENC_API posenc_status posenc_rotation_create(posenc_rotation** rotation) {
  return create(__func__, rotation, [] { return Rotation<float>(); });
}

POSENC_API posenc_status posenc_rotation_fill(posenc_rotation* rotation, const posenc_rope* rope,
                                              const int64_t* ids, int64_t count, int32_t axes) {
  return guarded(__func__, [&] {
    require_at_least(call, "axes", axes, 1);
    const posenc_positions list{0, ids, count, POSENC_I64, axes, POSENC_TOKEN_BY_TOKEN, {}};
    held(rope).refill(held(rotation), positions_of(&list));
  });
}

POSENC_API posenc_status posenc_rotation_fill_at(posenc_rotation* rotation, const posenc_rope* rope,
                                                 const posenc_positions* positions) {
  return guarded(__func__, [&] {
    held(rope).refill(held(rotation), positions_of(positions, held(rope).axes()));
  });
}

POSENC_API posenc_status posenc_rotation_apply(const posenc_rotation* rotation,
                                               const posenc_tensor* x) {
  return guarded(__func__, x, [&](auto view) { held(rotation).apply(view); });
}

POSENC_API posenc_status posenc_rotation_apply_to(const posenc_rotation* rotation,
                                                  const posenc_tensor* source,
                                                  const posenc_tensor* destination) {
  return guarded(__func__, source, destination,
                 [&](auto from, auto to) { held(rotation).apply_to(from, to); });
}

POSENC_API posenc_status posenc_rotation_apply_to_slots(const posenc_rotation* rotation,
                                                        const posenc_tensor* source,
                                                        const posenc_tensor* cache,
                                                        const int64_t* slots) {
  return guarded(__func__, source, cache, [&](auto from, auto to) {
    held(rotation).apply_to(from, slots_for(from, to, slots));
  });
}

POSENC_API posenc_status posenc_rotation_export(const posenc_rotation* rotation,
                                                const posenc_tensor* cos,
                                                const posenc_tensor* sin) {
  return guarded(__func__, cos, [&]<class T>(TensorView<T> cosines) {
    if (required_struct(sin, "sin").type != cos->type)
      fail(call, {"sin must have the type of cos, got ", sin->type, " and ", cos->type});
    held(rotation).export_tables(cosines, view_as<T>(*sin));
  });
}

POSENC_API posenc_status posenc_rotation_free(posenc_rotation* rotation) {
  return destroy(rotation);
}

POSENC_API posenc_status posenc_sinusoidal_create(const posenc_sinusoidal_options* options,
                                                  posenc_embedding** embedding) {
  return create(__func__, embedding, [&] {
    const posenc_sinusoidal_options& given = required_struct(options, "options");
    SinusoidalOptions table{.layout = pairing_of(given.layout)};
    if (is_set(given.base)) table.base = given.base;
    if (flag_of(given.inclusive, "inclusive")) table.spacing = Spacing::Inclusive;
    if (flag_of(given.has_padding_row, "has_padding_row")) {
      table.padding_row = given.padding_row;
    } else if (given.padding_row != 0) {
      fail(call, {"padding_row is ", given.padding_row, ", so set has_padding_row too"});
    }
    return SinusoidalPE<float>(index_of(given.dim, "dim"), table);
  });
}

POSENC_API posenc_status posenc_learned_create(const posenc_tensor* weights, int64_t row_offset,
                                               int64_t padding_row, posenc_embedding** embedding) {
  return create(__func__, embedding, [&] {
    LearnedOptions options{.row_offset = index_of(row_offset, "row_offset")};
    if (padding_row != -1) options.padding_row = index_of(padding_row, "padding_row");
    return LearnedPE<float>(table_of(&required(weights, "weights")), options);
  });
}

POSENC_API posenc_status posenc_embedding_add(const posenc_embedding* embedding,
                                              const posenc_tensor* x, const int64_t* ids,
                                              int64_t count) {
  return guarded(__func__, x, [&](auto view) {
    encode_embeddings(held(embedding), view, list_of(ids, count, "ids"));
  });
}

POSENC_API posenc_status posenc_embedding_add_at(const posenc_embedding* embedding,
                                                 const posenc_tensor* x,
                                                 const posenc_positions* positions) {
  return guarded(__func__, x, [&](auto view) {
    encode_embeddings(held(embedding), view, positions_of(positions));
  });
}

POSENC_API posenc_status posenc_embedding_resized(const posenc_embedding* embedding, int64_t rows,
                                                  int64_t cols, posenc_embedding** resized) {
  return create(__func__, resized, [&] {
    const auto* table = std::get_if<EmbeddingPE<float>>(&held(embedding));
    if (table == nullptr) fail(call, {"only a table from posenc_model_embedding knows its grid"});
    return table->resized({index_of(rows, "rows"), index_of(cols, "cols")});
  });
}

POSENC_API posenc_status posenc_embedding_free(posenc_embedding* embedding) {
  return destroy(embedding);
}

POSENC_API posenc_status posenc_alibi_create(int64_t heads, double max_bias, double scale,
                                             posenc_bias** bias) {
  return create(__func__, bias, [&] {
    return ALiBi<float>(index_of(heads, "heads"), {.max_bias = max_bias, .scale = scale});
  });
}

POSENC_API posenc_status posenc_t5_create(const posenc_tensor* weights, int32_t causal,
                                          int64_t max_distance, posenc_bias** bias) {
  return create(__func__, bias, [&] {
    const auto direction =
        flag_of(causal, "causal") ? T5Direction::Causal : T5Direction::Bidirectional;
    return T5Bias<float>(table_of(&required(weights, "weights")), direction, {max_distance});
  });
}

POSENC_API posenc_status posenc_bias_add(const posenc_bias* bias, const posenc_tensor* scores,
                                         const int64_t* query_ids, int64_t query_count,
                                         const int64_t* key_ids, int64_t key_count) {
  return guarded(__func__, scores, [&](auto view) {
    const auto queries = list_of(query_ids, query_count, "query_ids");
    const auto keys = list_of(key_ids, key_count, "key_ids");
    std::visit([&](const auto& kind) { kind.apply(view, queries, keys); }, held(bias));
  });
}

POSENC_API posenc_status posenc_bias_free(posenc_bias* bias) { return destroy(bias); }

POSENC_API posenc_status posenc_layer_encode_qk(const posenc_layer* layer, const posenc_tensor* q,
                                                const posenc_tensor* k,
                                                const posenc_positions* positions) {
  return guarded(__func__, q, k, [&](auto queries, auto keys) {
    held(layer).encode_qk(queries, keys, positions_in(layer, positions));
  });
}

POSENC_API posenc_status posenc_layer_encode_queries(const posenc_layer* layer,
                                                     const posenc_tensor* q,
                                                     const posenc_positions* positions) {
  return guarded(__func__, q, [&](auto view) {
    held(layer).encode_queries(view, positions_in(layer, positions));
  });
}

POSENC_API posenc_status posenc_layer_encode_split_queries(const posenc_layer* layer,
                                                           const posenc_tensor* q_nope,
                                                           const posenc_tensor* q_pe,
                                                           const posenc_positions* positions) {
  return guarded(__func__, q_nope, q_pe, [&](auto still, auto rotating) {
    held(layer).encode_split_queries(still, rotating, positions_in(layer, positions));
  });
}

POSENC_API posenc_status posenc_layer_encode_keys(const posenc_layer* layer, const posenc_tensor* k,
                                                  const posenc_positions* positions) {
  return guarded(__func__, k,
                 [&](auto view) { held(layer).encode_keys(view, positions_in(layer, positions)); });
}

POSENC_API posenc_status posenc_layer_encode_keys_to(const posenc_layer* layer,
                                                     const posenc_tensor* k,
                                                     const posenc_tensor* cache,
                                                     const int64_t* slots,
                                                     const posenc_positions* positions) {
  return guarded(__func__, k, cache, [&](auto from, auto to) {
    const Positions at = positions_in(layer, positions);
    slots == nullptr ? held(layer).encode_keys_to(from, to, at)
                     : held(layer).encode_keys_to(from, slots_for(from, to, slots), at);
  });
}

POSENC_API posenc_status posenc_layer_shift_keys(const posenc_layer* layer, const posenc_tensor* k,
                                                 const posenc_positions* distances) {
  return guarded(__func__, k, [&](auto view) {
    const Positions list = positions_in(layer, distances);
    distances->type == 0 ? held(layer).shift_keys(view, distances->first)
                         : held(layer).shift_keys(view, list);
  });
}

POSENC_API posenc_status posenc_layer_bias_scores(const posenc_layer* layer,
                                                  const posenc_tensor* scores,
                                                  const posenc_positions* q_positions,
                                                  const posenc_positions* k_positions) {
  return guarded(__func__, scores, [&](auto view) {
    held(layer).bias_scores(view, positions_of(q_positions), positions_of(k_positions));
  });
}

POSENC_API posenc_status posenc_layer_bias_head(const posenc_layer* layer,
                                                const posenc_tensor* scores, int64_t head,
                                                const posenc_positions* q_positions,
                                                const posenc_positions* k_positions) {
  return guarded(__func__, scores, [&](auto view) {
    held(layer).bias_scores(view, index_of(head, "head"), positions_of(q_positions),
                            positions_of(k_positions));
  });
}

POSENC_API posenc_status posenc_layer_for_length(const posenc_layer* layer, int64_t length,
                                                 posenc_layer** longer, int32_t* keys_stale) {
  return for_length(__func__, layer, length, longer, keys_stale);
}

POSENC_API posenc_status posenc_layer_grid_positions(const posenc_layer* layer, int64_t rows,
                                                     int64_t cols, int64_t frames,
                                                     posenc_positions** positions) {
  return guarded(__func__, [&] {
    posenc_positions*& result = required(positions, "the place for the positions");
    const Grid grid{index_of(rows, "rows"), index_of(cols, "cols")};
    RowMatrix<double> ids = held(layer).grid_positions(grid, index_of(frames, "frames"));
    const auto axes = static_cast<int32_t>(ids.cols());
    const posenc_positions list{0, ids.data(), ids.rows(), POSENC_F64, axes, POSENC_TOKEN_BY_TOKEN,
                                {}};
    result = new OwnedPositions{list, std::move(ids)};  // a move leaves the elements where they are
  });
}

POSENC_API posenc_status posenc_positions_free(posenc_positions* positions) {
  return destroy(static_cast<OwnedPositions*>(positions));
}

POSENC_API posenc_status posenc_layer_rope(const posenc_layer* layer, posenc_rope** rope) {
  return create(__func__, rope, [&] { return held(layer).rope(); });
}

POSENC_API posenc_status posenc_layer_free(posenc_layer* layer) { return destroy(layer); }

POSENC_API posenc_status posenc_model_open(const char* path, posenc_model** model) {
  return create(__func__, model, [&] { return open_model(&required(path, "path"), {}); });
}

POSENC_API posenc_status posenc_model_open_with(const char* path,
                                                const posenc_model_options* options,
                                                posenc_model** model) {
  return create(__func__, model, [&] {
    return open_model(&required(path, "path"), required_struct(options, "options"));
  });
}

POSENC_API posenc_status posenc_model_describe(const posenc_model* model, posenc_model_info* info) {
  return guarded(__func__, [&] {
    const ModelPositions& value = held(model);
    const T5Table t5 = value.t5_table().value_or(T5Table{});
    // A table of embeddings has its offset built in.
    required(info, "info") = {.layers = value.layers(),
                              .rope_count = value.rope_count(),
                              .first_position = value.rope_count() > 0 ? value.first_position() : 0,
                              .learned_rows = value.learned_table().value_or(LearnedTable{}).rows,
                              .t5_buckets = t5.buckets,
                              .unapplied_count = std::ssize(model->unapplied),
                              .t5_per_layer = t5.per_layer ? 1 : 0,
                              .reserved = {}};
  });
}

POSENC_API posenc_status posenc_model_layer(const posenc_model* model, int64_t index,
                                            const posenc_tensor* weights, posenc_layer** layer) {
  return create(__func__, layer, [&] {
    return held(model).layer<float>(index_of(index, "layer"), table_of(weights));
  });
}

POSENC_API posenc_status posenc_model_embedding(const posenc_model* model,
                                                const posenc_tensor* weights,
                                                posenc_embedding** embedding) {
  return create(__func__, embedding,
                [&] { return held(model).embeddings<float>(table_of(weights)); });
}

POSENC_API posenc_status posenc_model_unapplied(const posenc_model* model, int64_t index,
                                                const char** name, const char** effect) {
  return guarded(__func__, [&] {
    const std::vector<Unapplied>& all = required(model, "the handle").unapplied;
    require_within(call, "index", index, 0, std::ssize(all) - 1);
    required(effect, "effect");
    required(name, "name") = all[static_cast<std::size_t>(index)].name.c_str();
    *effect = all[static_cast<std::size_t>(index)].effect.c_str();
  });
}

POSENC_API posenc_status posenc_model_handling(const posenc_model* model, const char* const* names,
                                               int64_t count, posenc_model** handled) {
  return create(__func__, handled, [&] { return held(model).handling(names_of(names, count)); });
}

POSENC_API posenc_status posenc_model_encoder(const posenc_model* model, posenc_model** encoder) {
  return create(__func__, encoder, [&] { return held(model).encoder(); });
}

POSENC_API posenc_status posenc_model_describe_layer(const posenc_model* model, int64_t layer,
                                                     posenc_layer_info* info) {
  return guarded(__func__, [&] {
    required(info, "info") = {
        .rope_index = held(model).rope_index(index_of(layer, "layer")).value_or(-1),
        .head_offset = layer_without_weights(model, layer).heads().offset,
        .reserved = {}};
  });
}

POSENC_API posenc_status posenc_model_query_scale(const posenc_model* model, int64_t layer,
                                                  int64_t position, double* scale) {
  return guarded(__func__, [&] {
    required(scale, "scale") = layer_without_weights(model, layer).query_scale(position);
  });
}

POSENC_API posenc_status posenc_model_rope(const posenc_model* model, int64_t layer,
                                           posenc_rope** rope) {
  return create(__func__, rope, [&] { return held(model).rope<float>(index_of(layer, "layer")); });
}

POSENC_API posenc_status posenc_model_bias(const posenc_model* model, const posenc_tensor* weights,
                                           posenc_bias** bias) {
  return create(__func__, bias, [&]() -> std::optional<decltype(posenc_bias::value)> {
    const RowMatrix<float> table = table_of(weights);
    const LayerPE<float> layer = held(model).layer<float>(0, table);  // which checks the table
    if (const auto t5 = held(model).t5_table())
      return T5Bias<float>(table, t5->direction, t5->options);
    return layer.alibi();
  });
}

POSENC_API posenc_status posenc_model_free(posenc_model* model) { return destroy(model); }
}

}  // namespace posenc::detail::c
