"""Real weights: SmolLM2's attention scores through its GGUF file and through its safetensors."""

import os
import subprocess
import sys
from pathlib import Path

import bridge
import gguf
import torch
import transformers
from probe import Probe
from torch import Tensor

TEXT = "The cat sat on the mat, because the mat was warm and the floor was not."
TOLERANCE = 1e-12
"""Relative to the largest score. The weights are the same numbers, and the rest is in fp64."""
TRANSFORMERS_TOLERANCE = 1e-5


def convert(folder: Path, path: Path) -> Path:
    script = Path(os.environ["POSENC_LLAMA_PACKAGE"], "vendor/llama.cpp/convert_hf_to_gguf.py")
    command = [sys.executable, str(script), str(folder), "--outtype", "f32", "--outfile", str(path)]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(run.stderr)
    return path


def scores(probe: Probe, layer: int, x: Tensor, weights: list[Tensor], head_dim: int) -> Tensor:
    """Heads x queries x keys, with the RoPE that the open file gives this layer."""
    positions = [[position] for position in range(len(x))]

    def rotated(weight: Tensor) -> Tensor:
        heads = (x.double() @ weight.double().T).tolist()
        answer = probe.ask("rotate", layer=layer, length=len(x), heads=heads, positions=positions)
        rows = torch.tensor(answer["rows"], dtype=torch.float64)
        return rows.unflatten(1, (-1, head_dim)).transpose(0, 1)

    queries, keys = map(rotated, weights)
    return queries @ keys.repeat_interleave(len(queries) // len(keys), dim=0).transpose(1, 2)


@torch.no_grad()
def check_smollm2(probe: Probe) -> bool:
    transformers.logging.disable_progress_bar()
    folder = bridge.model_folder(bridge.LLAMA)
    converted = convert(folder, probe.folder / "smollm2.gguf")
    stored = {tensor.name: tensor.data for tensor in gguf.GGUFReader(converted).tensors}
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    ids = torch.tensor([bridge.load_tokenizer(folder).encode(TEXT)])
    run = model(ids, output_hidden_states=True, output_attentions=True)
    head_dim = model.config.head_dim
    mask = torch.full((ids.shape[1],) * 2, -torch.inf).triu(1)

    between_files, from_transformers, wrong_pairing = [], [], []
    for index, layer in enumerate(model.model.layers):
        x = layer.input_layernorm(run.hidden_states[index][0])
        original = [layer.self_attn.q_proj.weight, layer.self_attn.k_proj.weight]
        permuted = [torch.tensor(stored[f"blk.{index}.attn_{name}.weight"]) for name in "qk"]
        probe.open(folder / "config.json")
        expected = scores(probe, index, x, original, head_dim)
        mismatched = scores(probe, index, x, permuted, head_dim)
        probe.open(converted)
        actual = scores(probe, index, x, permuted, head_dim)
        attention = (actual / head_dim**0.5 + mask).softmax(dim=-1)
        between_files.append(float((actual - expected).abs().max() / expected.abs().max()))
        wrong_pairing.append(float((mismatched - expected).abs().max() / expected.abs().max()))
        from_transformers.append(float((attention - run.attentions[index][0]).abs().max()))

    print(
        f"SmolLM2, {len(between_files)} layers and {ids.shape[1]} tokens: the two files' scores "
        f"differ by {max(between_files):.1e} of the largest (limit {TOLERANCE:.0e}), and the "
        f"attention differs from transformers' by {max(from_transformers):.1e} (limit "
        f"{TRANSFORMERS_TOLERANCE:.0e}). With the config's pairing on the GGUF file's weights, "
        f"every layer's scores would differ by at least {min(wrong_pairing):.2f}."
    )
    return (
        max(between_files) <= TOLERANCE
        and max(from_transformers) <= TRANSFORMERS_TOLERANCE
        and min(wrong_pairing) > 1e-2
    )
