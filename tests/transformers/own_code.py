"""The model types that transformers lacks, and the code that each one's row was read against."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from page_parts import in_words
from probe import Probe
from starting_points import Config

TABLE = Path(__file__).parents[2] / "include/posenc/detail/models/hf/model_types.hpp"

OWN = "its own code"
VLLM = "vLLM 0.36"
SGLANG = "SGLang 1.0.1"

SIZES: Config = {
    **dict.fromkeys(["num_hidden_layers", "num_layers", "num_transformer_layers"], 4),
    **{"hidden_size": 512, "num_attention_heads": 4, "max_position_embeddings": 64},
}
BASE: Config = {"rope_theta": 1e4}


@dataclass
class Row:
    name: str
    source: str
    # What the row needs beside SIZES, and how the page names its configs, if not by `name`.
    keys: Config = field(default_factory=dict)
    known_as: str = ""


ROWS = [
    Row("PanguEmbedded", VLLM, BASE),
    Row("acestep", OWN),
    Row("baichuan_13b", OWN, known_as="`baichuan`, 5,120 wide"),
    Row("baichuan_7b", OWN, known_as="`baichuan`, 4,096 wide"),
    Row("bailing_moe", f"{VLLM}, {SGLANG}"),
    Row("bailing_moe_v2", f"{VLLM}; its own config class", BASE, "`bailing_moe` of Ling 2"),
    Row(
        "bailing_moe_v2_5",
        f"{VLLM}, {SGLANG}",
        BASE | {"layer_group_size": 2, "head_dim": 128, "rotary_dim": 64},
        "`bailing_hybrid` of Ling 2.5 and 2.6",
    ),
    Row("chatglm2", f"{VLLM}; its own code for `rope_ratio`", known_as="`chatglm` of ChatGLM2"),
    Row("chatglm3", VLLM, known_as="`chatglm` of ChatGLM3 and GLM-4; CogAgent has halves"),
    Row("deepseek", f"{SGLANG}; DeepSeek-VL2's own code"),
    Row("deepseek_v41_text", VLLM, {"compress_ratios": [0, 2, 2, 1]}),
    Row("grok2", SGLANG, BASE, "`git` of Grok-2"),
    Row("internlm2", f"{VLLM}, {SGLANG}"),
    Row(
        "jina_bert_v2",
        "llama.cpp; MosaicBERT's own code",
        known_as="`bert` of jina-embeddings v2 and MosaicBERT",
    ),
    Row("jina_xlm_roberta", VLLM, BASE, "`xlm-roberta` of jina-embeddings v3"),
    Row("mimo", f"{VLLM}, MLX"),
    Row(
        "mimo_v2",
        VLLM,
        BASE | {"swa_rope_theta": 1e3, "hybrid_layer_pattern": [0, 1, 1, 1]},
    ),
    Row("minicpm", f"{VLLM}, {SGLANG}"),
    Row("minicpmo", VLLM, BASE),
    Row("minicpmv", VLLM, BASE),
    Row("molmo", VLLM, BASE),
    Row(
        "molmoe",
        OWN,
        {"n_layers": 4, "d_model": 512, "n_heads": 4, "rope": True, "rope_impl": "llama"},
        "`molmo` of MolmoE",
    ),
    Row("nanbeige", SGLANG),
    Row("nemotron-nas", VLLM, {"block_configs": [{}, {"attention": {"no_op": True}}] * 2}),
    Row("new", f"{VLLM}; transformers' `gte`", BASE),
    Row("openelm", f"{OWN}, MLX"),
    Row("orion", f"{VLLM}, {SGLANG}"),
    Row("ouro", OWN, BASE),
    Row("phi3_v", VLLM),
    Row("phi3small", f"{SGLANG}, MLX"),
    Row("phi4mm", f"{VLLM}; transformers' `phi4_multimodal`"),
    Row("qwen", f"{SGLANG}; its own code for NTK and the query scale", {"seq_length": 64}),
    Row("qwen3_asr_text", OWN),
    Row("qwen3_tts_talker", OWN),
    Row("qwen3_tts_talker_code_predictor", OWN),
    Row("spark2_5", SGLANG),
    Row("stablelm_epoch", OWN),
    Row("xverse", "GPTQModel's port of its own code; an excerpt of the 256K model's"),
]


def faults() -> list[str]:
    """The rows of the reader's table that name no source here, and the reverse."""
    section = (
        TABLE.read_text().partition("// Models that ship their own code")[2].partition("};")[0]
    )
    in_table = {name for names in re.findall(r'"([^"]+)"', section) for name in names.split()}
    odd = sorted(in_table ^ {row.name for row in ROWS})
    return [f"{name} is in only one of {TABLE.name} and own_code.py" for name in odd]


def page_table(probe: Probe) -> str:
    lines = ["| `model_type` | Encoding | Read against |", "| --- | --- | --- |"]
    for row in ROWS:
        probe.open_config(SIZES | row.keys | {"model_type": row.name})
        description = probe.describe()
        assert "refusal" not in description, f"{row.name}: {description['refusal']}"
        name = row.known_as or f"`{row.name}`"
        lines.append(f"| {name} | {in_words(description)} | {row.source} |")
    return "\n".join(lines)
