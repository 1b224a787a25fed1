"""Has llama.cpp's converter write a config as GGUF, and compares posenc's readings of the two."""

import json
import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import conversion
import gguf
import numpy as np
from outcome import Outcome, Verdict
from probe import Answer, Probe
from transformers import CONFIG_MAPPING
from transformers.models.auto import modeling_auto
from variations import in_block, schemes, small, unscaled

Config = dict[str, Any]

# GGUF stores bases and factors in fp32.
TOLERANCE = 2e-6
POSITIONS = [0, 100_000]

# Those whose users set another base or a scaling. For many others the converter writes neither.
RESCALED = (
    *("deepseek_v3", "glm4_moe", "granite", "llama", "mistral", "mixtral", "olmo2", "phi3"),
    *("qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "qwen3_next", "seed_oss", "smollm3"),
)

# What the converter leaves out of the file or changes, as model types and cases.
# docs/model-files.md explains each.
LOSSES = [
    ("llama", "dynamic"),
    ("qwen3_asr", "as saved"),
    ("bamba camembert glm4v glm4v_moe glm_ocr granitemoehybrid laguna solar_open", "as saved"),
]

# Published configs have these keys, and the converter needs them.
PUBLISHED_KEYS: dict[str, Config] = {
    "cohere2": {"rotary_pct": 1.0},
    "falcon_h1": {"head_dim": 128},
    "gpt2": {"n_ctx": 1024},
    "gpt_neox": {"rotary_pct": 0.25},
    "minimax_m2": {"rotary_dim": 128},
    "t5": {"decoder_start_token_id": 0},
}


def converter_class(config: Config) -> Any:
    return conversion.get_model_class(config["architectures"][0])


def converter_for(folder: Path, config: Config) -> Any:
    """The converter's object for this config, in an emptied folder and without weights."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    path = folder / "model.gguf"
    with (
        mock.patch.object(conversion.ModelBase, "index_tensors", lambda *_, **__: {}),
        # Qwen's converter would count the blocks for further tokens among the missing weights.
        mock.patch.object(conversion.ModelBase, "no_mtp", "qwen" in json.dumps(config)),
    ):
        model = converter_class(config)(folder, gguf.LlamaFileType.ALL_F32, path, eager=True)
        model = getattr(model, "impl", model)
        model.no_mtp = conversion.ModelBase.no_mtp
    return model


def convert(folder: Path, config: Config) -> Path:
    """Writes the metadata, the factor tensors and one number in place of the weights."""
    model, path = converter_for(folder, config), folder / "model.gguf"
    model.gguf_writer.add_tensor("token_embd.weight", np.zeros(1, np.float32))
    for name, tensor in model.generate_extra_tensors():
        model.gguf_writer.add_tensor(name, tensor.float().numpy())
    model.set_gguf_parameters()
    model.gguf_writer.write_header_to_file(path=path)
    model.gguf_writer.write_kv_data_to_file()
    model.gguf_writer.write_tensors_to_file()
    model.gguf_writer.close()
    return path


def close(ours: Any, theirs: Any) -> bool:
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, TOLERANCE, 0)


def layer_difference(stored: Answer, written: Answer) -> str | None:
    """The pairing is left to the comparison with the library, since the converter may permute."""
    if bool(stored["rope"]) != bool(written["rope"]):
        return "only one has a RoPE"
    if stored["grid"] != written["grid"]:
        return f"the grid is {stored['grid']}, not {written['grid']}"
    stored, written = stored | (stored["rope"] or {}), written | (written["rope"] or {})
    for key in sorted(stored.keys() - {"grid", "rope", "pairing"}):
        if not close(np.abs(stored[key]), np.abs(written[key])):
            return f"{key} is {str(stored[key])[:40]}, not {str(written[key])[:40]}"
    return None


def difference(stored: Answer, written: Answer) -> str | None:
    if len(stored["layers"]) != len(written["layers"]):
        return f"there are {len(stored['layers'])} layers, not {len(written['layers'])}"
    for index, layers in enumerate(zip(stored["layers"], written["layers"], strict=True)):
        if fault := layer_difference(*layers):
            return f"layer {index}: {fault}"
    if table := written.get("learned"):  # The converter cuts off the rows up to the padding row.
        cut = 0 if table["padding_row"] is None else table["padding_row"] + 1
        written = written | {"learned": table | {"rows": table["rows"] - cut, "padding_row": None}}
    if "t5" in written and "t5" in stored:  # Only the weights show this, and there are none here.
        stored["t5"]["per_layer"] = written["t5"]["per_layer"]
    for key in ("alibi", "learned", "t5", "unapplied"):
        if stored.get(key) != written.get(key):
            return f"{key} is {stored.get(key)}, not {written.get(key)}"
    if "encoder" in stored and "encoder" in written:
        return difference(stored["encoder"], written["encoder"])
    return None if ("encoder" in stored) == ("encoder" in written) else "only one has an encoder"


def judge(probe: Probe, config: Config, name: str) -> Outcome:
    def described(length: int) -> Answer:
        return probe.describe(length, POSITIONS)

    lengths = (1, 1 << 20)
    probe.open_config(config)
    written = [described(length) for length in lengths]
    if "refusal" in written[0]:
        return Outcome(Verdict.REFUSED, written[0]["refusal"])
    try:
        probe.open(convert(probe.folder / "converted", config))
    except Exception as error:  # It needs weights, a tokenizer or a key that the config lacks.
        return Outcome(Verdict.NO_REFERENCE, repr(error)[:120])
    stored = [described(length) for length in lengths]
    # A file that cannot say what its config did must be refused, with the way to state it.
    refusal = stored[0].get("refusal", "")
    if refusal.startswith("general.architecture") or (
        name == "attention_factor" and "LoadOptions::scaling" in refusal
    ):
        return Outcome(Verdict.REFUSED, stored[0]["refusal"])
    faults = (s.get("refusal") or difference(s, w) for s, w in zip(stored, written, strict=True))
    fault = next(filter(None, faults), None)
    if any(
        config.get("model_type") in types.split() and name in cases.split(", ")
        for types, cases in LOSSES
    ):
        verdict = Verdict.DEPARTS if fault else Verdict.WRONG
        return Outcome(verdict, fault or "it is listed as a loss, but agrees", stored[0])
    return Outcome(Verdict.WRONG if fault else Verdict.MATCHES, fault or "", stored[0])


def convertible_types() -> Iterator[Config]:
    """The default config of each model type in transformers that the converter takes."""
    classes = (
        modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
        modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
        modeling_auto.MODEL_MAPPING_NAMES,
    )
    for model_type in sorted(CONFIG_MAPPING.keys()):
        names = [table.get(model_type) for table in classes]
        if name := next((name for name in names if name in conversion.TEXT_MODEL_MAP), None):
            try:
                config = small(CONFIG_MAPPING[model_type]())
            except Exception:  # It has no defaults, or cannot be cut to a few layers.
                continue
            yield config | PUBLISHED_KEYS.get(model_type, {}) | {"architectures": [name]}


def cases(config: Config) -> Iterator[tuple[str, Config]]:
    yield "as saved", config
    if config["model_type"] not in RESCALED:
        return
    plain = unscaled(config)
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
    yield "base", in_block(config, {"rope_theta": 3e5})
    yield "yarn", in_block(plain, yarn)
    if config["model_type"] == "llama":
        yield "attention_factor", in_block(plain, yarn | {"attention_factor": 1.5})
        yield "attn_factor", in_block(plain, yarn | {"attn_factor": 1 / (1 + 0.1 * math.log(4))})
        yield from (
            (name, in_block(plain, schemes(0)[name])) for name in ("linear", "dynamic", "llama3")
        )
    if config["model_type"] == "phi3":
        longrope = in_block(plain, schemes(48)["longrope"])
        yield "longrope", longrope | {"original_max_position_embeddings": 1024}


def judge_type(probe: Probe, config: Config) -> dict[str, Outcome]:
    return {name: judge(probe, case, name) for name, case in cases(config)}
