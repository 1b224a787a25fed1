"""Where posenc follows the published weights and transformers does not.

In each case transformers is given a spelling that it reads correctly.
docs/model-files.md lists them.
"""

from typing import Any

import torch

Config = dict[str, Any]

# transformers permutes their query and key weights from interleaved to halves as it loads them.
PERMUTED_ON_LOAD = {"gradium_phonon_tts", "kimi_k25_vision", "step3p5_vision"}

# Wrappers whose older configs have the language model's keys at the top, where they go unread.
NO_LONGER_FLAT = {
    "ernie4_5_vl_moe": "ernie4_5_vl_moe_text",
    "gemma3": "gemma3_text",
    "glm_ocr": "glm_ocr_text",
    "llava": "llama",
}


def interleaved(heads: torch.Tensor) -> torch.Tensor:
    """Undoes the permutation from interleaved pairs to halves."""
    return torch.stack(heads.chunk(2, dim=-1), dim=-1).flatten(-2)


def is_keyed(block: Config) -> bool:
    return any(isinstance(value, dict) for value in block.values())


def mimo_blocks(config: Config) -> Config:
    """transformers passes over the flat keys that the published configs have."""
    written = config.get("rope_parameters") or {}
    if written and not is_keyed(written):
        return config
    share = {"partial_rotary_factor": config.get("partial_rotary_factor", 0.334)}
    defaults = {
        "full_attention": {"rope_theta": config.get("rope_theta") or 5e6},
        "sliding_attention": {"rope_theta": config.get("swa_rope_theta", 1e4)},
    }
    blocks = {
        name: {"rope_type": "default"} | share | block | written.get(name, {})
        for name, block in defaults.items()
    }
    blocks["full_attention"] |= config.get("rope_scaling") or {}
    return {k: v for k, v in config.items() if k != "rope_scaling"} | {"rope_parameters": blocks}


def respelt(config: Config) -> Config:
    config = {k: respelt(v) if k == "text_config" and v else v for k, v in config.items()}
    model_type = config.get("model_type")
    if model_type == "mimo_v2_flash":
        return mimo_blocks(config)
    if model_type in NO_LONGER_FLAT and "text_config" not in config:
        return {k: v for k, v in config.items() if k != "vision_config"} | {
            "model_type": NO_LONGER_FLAT[model_type]
        }
    if model_type == "olmo3" and config.get("rope_theta") and not config.get("rope_parameters"):
        block = {"rope_type": "default", "rope_theta": config["rope_theta"]}
        return config | {"rope_parameters": {"full_attention": block, "sliding_attention": block}}
    if model_type == "deepseek_v4" and "compress" in (config.get("rope_parameters") or {}):
        blocks = config["rope_parameters"]
        if blocks["compress"].get("rope_type") == "yarn":
            unit = {name: {"attention_factor": 1.0} | block for name, block in blocks.items()}
            return config | {"rope_parameters": unit}
    if model_type == "minimax_m3_vl_text" and "rotary_dim" in config:
        return {
            "partial_rotary_factor": config["rotary_dim"] / config.get("head_dim", 128)
        } | config
    return config
