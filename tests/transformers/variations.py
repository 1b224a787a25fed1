"""The configs that are tried for each model type."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from departures import is_keyed
from observe import SHORTEST_LENGTH
from starting_points import Config, starting_keys
from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig
from weightless import folder_source

ORIGINAL = "original_max_position_embeddings"
INNER_KEYS = [
    "thinker_config",
    "vlm_config",
    "text_config",
    "decoder",
    "decoder_config",
    "encoder_config",
    "audio_config",
]

# Tried on the models whose source mentions the key.
MODEL_KEYS: list[Config] = [
    {"alibi": True},
    {"attn_temperature_tuning": False, "floor_scale": 2},
    {"attn_type_list": [0, 1, 1, 0, 1, 0]},
    {"block_types": ["attention", "recurrent"]},
    {"compress_ratios": [0, 0, 4, 128, 4, 0, 0], "compress_rope_theta": 5e4},
    {"cross_attention_layers": [1, 4]},
    {"first_k_dense_replace": 2},
    {"floor_scale": 2, "attn_scale": 0.3},
    {"full_attention_interval": 3},
    {"full_attn_idxs": [1, 2, 5]},
    {"global_attention_every_n_layers": 2},
    {"global_attn_every_n_layers": 2},
    {"global_head_dim": 128},
    {"global_rope_theta": 7e4, "local_rope_theta": 3e3},
    {"global_attn_indexes": [1, 2], "window_size": 12, "image_size": 504},
    {"kv_channels": 64},
    {"layer_group_size": 2},
    {"layer_rope_theta": [3e4, 3e4, 0, 3e4, 3e4, 3e4]},
    {"memory_attention_downsample_rate": 2, "memory_attention_num_attention_heads": 2},
    {"memory_attention_rope_theta": 500},
    {"n_embd": 2048, "n_head": 8},
    {"no_rope_layer_interval": 3},
    {"no_rope_layers": [0, 1, 1, 0, 0, 1]},
    {"num_blocks": 2, "num_queries": 10},
    {"num_register_tokens": 3},
    {"partial_rotary_factors": [0.5] * 6, "rope_theta": [3e4] * 6},
    {"position_embedding_type": "absolute"},
    {"prefix_dense_sliding_window_pattern": 2, "first_k_dense_replace": 3},
    {"qk_nope_head_dim": 48},
    {"qk_rope_head_dim": 16},
    {"rope_interleave": False},
    {"rope_local_base_freq": 3e3},
    {"rope_scaling_layers": [1, 4], "rope_scaling": {"rope_type": "linear", "factor": 2.0}},
    {"rotary_dim": 32},
    {"rotary_pct": 0.5, "rotary_emb_base": 7e4},
    {"sliding_window": None},
    {"sliding_window_pattern": 3},
    {"spatial_merge_size": 3},
    {"swa_rope_theta": 3e3},
    {"use_mem_rope": False},
    {"use_sliding_window": False},
]


@dataclass
class Case:
    name: str
    config: Config
    length: int = SHORTEST_LENGTH
    sub_config: str = ""
    # What transformers is given instead, where it misreads `config`. See docs/model-files.md.
    respelt: Config | None = None
    every_layer: bool = False


def parse(config: Config) -> PreTrainedConfig:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.json").write_text(json.dumps(config))
        return AutoConfig.from_pretrained(folder)


def saved(config: PreTrainedConfig) -> Config:
    """What save_pretrained writes."""
    return json.loads(config.to_json_string())


def without(config: Config, *keys: str) -> Config:
    return {key: value for key, value in config.items() if key not in keys}


def inner_key(config: PreTrainedConfig) -> str | None:
    """Where a model that has no RoPE of its own keeps its language model."""
    if hasattr(config, "rope_parameters") and "text_config" not in config.sub_configs:
        return None
    return next((key for key in INNER_KEYS if key in config.sub_configs), None)


def schemes(pairs: int) -> dict[str, Config]:
    ramp = [1 + pair / pairs for pair in range(pairs)]
    longrope = {"short_factor": ramp, "long_factor": [3 * x for x in ramp], ORIGINAL: 1024}
    return {
        "linear": {"rope_type": "linear", "factor": 3.0},
        "dynamic": {"rope_type": "dynamic", "factor": 3.0},
        "yarn": {"rope_type": "yarn", "factor": 4.0, "beta_fast": 16},
        "yarn with mscale": {
            "rope_type": "yarn",
            "factor": 40.0,
            "mscale": 1.0,
            "mscale_all_dim": 0.707,
            ORIGINAL: 2048,
        },
        "llama3": {
            "rope_type": "llama3",
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            ORIGINAL: 512,
        },
        "longrope": {"rope_type": "longrope"} | longrope,
        "proportional": {"rope_type": "proportional", "partial_rotary_factor": 0.5, "factor": 2.0},
    }


def in_block(config: Config, keys: Config) -> Config:
    """The config with these keys added to its RoPE block, or to that of each layer type."""
    block = config.get("rope_parameters") or {}
    if is_keyed(block):
        return config | {
            "rope_parameters": {name: own and own | keys for name, own in block.items()}
        }
    return config | {"rope_parameters": without(block, "type") | keys}


def unscaled(config: Config) -> Config:
    """The config without the keys of its default scheme."""

    def plain(block: Config) -> Config:
        if is_keyed(block):
            return {name: own and plain(own) for name, own in block.items()}
        kept = ("rope_theta", "partial_rotary_factor", "mrope_section", "llama_4_scaling_beta")
        needed = (*kept, ORIGINAL) if "llama_4_scaling_beta" in block else kept
        return {key: block[key] for key in needed if key in block} | {"rope_type": "default"}

    return config | {"rope_parameters": plain(config.get("rope_parameters") or {})}


def size_cases(bare: Config, full: Config, parsed: PreTrainedConfig) -> Iterator[Case]:
    if hidden := getattr(parsed, "hidden_size", None):
        yield Case("wider", bare | {"hidden_size": 2 * hidden})
        yield Case("wider, head_dim null", bare | {"hidden_size": 2 * hidden, "head_dim": None})
    yield Case("head_dim given", bare | {"head_dim": 48})
    yield Case("partial at the top", bare | {"partial_rotary_factor": 0.75})
    yield Case("partial in the block", in_block(full, {"partial_rotary_factor": 0.75}))


def scaling_cases(bare: Config, full: Config, pairs: int, longest: int) -> Iterator[Case]:
    plain = unscaled(full)
    blocks = schemes(pairs)
    for name, block in blocks.items():
        yield Case(name, in_block(plain, block))
    yield Case("longrope, long", in_block(plain, blocks["longrope"] | {"factor": 8.0}), length=5000)
    yield Case("trained length at the top", in_block(plain, blocks["llama3"]) | {ORIGINAL: 256})
    yield Case("old yarn", bare | {"rope_theta": 5e5, "rope_scaling": blocks["yarn"]})
    yield Case("old dynamic, long", bare | {"rope_scaling": blocks["dynamic"]}, 3 * longest + 501)

    linear = {"type": "linear", "factor": 3.0}
    keyed = is_keyed(full.get("rope_parameters") or {})
    respelt = bare | {"rope_scaling": blocks["linear"]} if keyed else None
    yield Case("type for rope_type", bare | {"rope_scaling": linear}, respelt=respelt)


def own_key_cases(bare: Config, pairs: int) -> Iterator[Case]:
    source = folder_source(CONFIG_MAPPING[bare["model_type"]])
    for keys in MODEL_KEYS:
        if next(iter(keys)) in source:
            yield Case(", ".join(keys), bare | keys, every_layer=True)

    def scaled(**block: Any) -> Config:
        return bare | {"rope_scaling": block}

    if "mrope_section" in source:
        sections = [pairs // 4, pairs // 4, pairs - 2 * (pairs // 4)]
        yield Case("sections", scaled(rope_type="default", mrope_section=sections))
        yield Case("type mrope", scaled(type="mrope", mrope_section=sections))
    if "llama_4_scaling_beta" in source:
        beta = {"llama_4_scaling_beta": 0.2, ORIGINAL: 16}
        yield Case("query scale", scaled(rope_type="yarn", factor=4.0, **beta))
    if '"alpha"' in source:
        yield Case("alpha", scaled(type="dynamic", alpha=1000.0, factor=1.0, beta_fast=32))
    factors = without(schemes(pairs)["longrope"], "rope_type")
    if '"su"' in source:
        yield Case("su", scaled(type="su", **factors), length=5000)
    if "long_mscale" in source:
        factors |= {"type": "longrope", "short_mscale": 1.1, "long_mscale": 1.3}
        yield Case("short_mscale", scaled(**factors))
        always_long = scaled(**factors | {"short_factor": factors["long_factor"]})
        yield Case("long_mscale", scaled(**factors), length=5000, respelt=always_long)


def model_cases(model_type: str, pairs: int) -> Iterator[Case]:
    bare = starting_keys(model_type)
    parsed = parse(bare)
    parsed.allow_global_per_layer_attribute_access = True
    full = saved(parsed)
    yield Case("defaults unwritten", bare, every_layer=True)
    yield Case("layer count unwritten", without(bare, "num_hidden_layers"), every_layer=True)
    yield Case("null block", without(full, "rope_parameters") | {"rope_scaling": None})
    yield Case("empty block", bare | {"rope_parameters": {}})
    yield Case("base at the top", without(full, "rope_parameters") | {"rope_theta": 123456})
    yield Case("base in the block", in_block(full, {"rope_theta": 4321.0}) | {"rope_theta": 9e4})
    yield Case("null base", bare | {"rope_theta": None})
    yield from size_cases(bare, full, parsed)
    yield from scaling_cases(bare, full, pairs, getattr(parsed, "max_position_embeddings", 0))
    yield from own_key_cases(bare, pairs)


def small(config: PreTrainedConfig, written_out: bool = True) -> Config:
    """The config as saved, with its language model cut to a few layers."""
    key = inner_key(config)
    if key is not None:
        return saved(config) | {key: small(getattr(config, key), written_out)}
    bare = starting_keys(config.model_type)
    return saved(parse(bare)) if written_out else bare


def wrapper_cases(config: PreTrainedConfig, key: str) -> Iterator[Case]:
    outer = {"model_type": config.model_type}
    inner = small(getattr(config, key), written_out=False)
    scaled = inner | {"rope_theta": 5e5, "rope_scaling": schemes(1)["yarn"]}
    yield Case("the wrapper's own defaults", saved(config))
    yield Case("defaults unwritten", outer | {key: inner})
    yield Case("inner type unwritten", outer | {key: without(inner, "model_type")})
    yield Case("base at the top", outer | {key: inner | {"rope_theta": 7e4}})
    yield Case("old yarn", outer | {key: scaled})
    yield Case("flat", inner | outer | {"rope_theta": 7e4, "vision_config": {}})
    if getattr(config, "vision_config", None) is not None:
        vision = without(saved(config.vision_config), "model_type", "rope_parameters")
        whole = outer | {key: inner, "vision_config": vision}
        yield Case("vision tower", whole, sub_config="vision_config")
