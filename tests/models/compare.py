"""Compares the example decoder and posenc's tables with transformers in fp32."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import bridge
import torch
import transformers
from safetensors import safe_open
from torch import Tensor
from transformers import AutoModelForCausalLM, PreTrainedModel

LOGIT_TOLERANCE = 1e-3
GREEDY_TOKENS = 64
FAR = 10**9
PROMPT = Path(__file__).with_name("prompt.txt").read_text()


@dataclass
class Finding:
    text: str
    passed: bool | None = None
    """None for a figure that is only recorded."""


def within(what: str, error: float, limit: float) -> Finding:
    return Finding(f"{what} {error:.2e} (limit {limit:.2e})", error <= limit)


def max_error(ours: Tensor, theirs: Tensor) -> float:
    return float((ours.reshape(theirs.shape) - theirs).abs().max())


def floats_from(command: list[str], ids: Sequence[int] = ()) -> Tensor:
    words = " ".join(map(str, ids)).encode()
    output = subprocess.run(command, input=words, stdout=subprocess.PIPE, check=True).stdout
    return torch.frombuffer(bytearray(output), dtype=torch.float32)


def our_logits(folder: Path, ids: list[int], start: int = 0) -> Tensor:
    return floats_from(bridge.command("logits", folder, start), ids)


def their_logits(model: PreTrainedModel, ids: list[int], start: int = 0) -> Tensor:
    return model(torch.tensor([ids]), position_ids=start + torch.arange(len(ids))[None]).logits[0]


def load(folder: Path) -> PreTrainedModel:
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def compare_logits(folder: Path, model: PreTrainedModel, ids: list[int]) -> Finding:
    error = max_error(our_logits(folder, ids), their_logits(model, ids))
    return within(f"{len(ids)} tokens, max logit error", error, LOGIT_TOLERANCE)


def compare_greedy(folder: Path, model: PreTrainedModel, ids: list[int]) -> Finding:
    ours = [int(line) for line in bridge.stream("generate", folder, GREEDY_TOKENS, ids)]
    model.generation_config.eos_token_id = None  # An early end would leave less to compare.
    output = model.generate(torch.tensor([ids]), max_new_tokens=GREEDY_TOKENS, do_sample=False)
    same = sum(a == b for a, b in zip(ours, output[0, len(ids) :].tolist(), strict=True))
    return Finding(f"{same} of {GREEDY_TOKENS} greedy tokens identical", same == GREEDY_TOKENS)


def compare_losses(folder: Path, model: PreTrainedModel, ids: list[int], scaling: str) -> Finding:
    ours = torch.tensor([float(line) for line in bridge.stream("losses", folder, scaling, ids)])
    theirs = torch.nn.functional.cross_entropy(
        their_logits(model, ids)[:-1], torch.tensor(ids[1:]), reduction="none"
    )
    return within(f"scaling {scaling}, max loss error", max_error(ours, theirs), LOGIT_TOLERANCE)


def check_gpt2() -> Iterator[Finding]:
    folder = bridge.model_folder(bridge.GPT2)
    model, ids = load(folder), bridge.load_tokenizer(folder).encode(PROMPT)
    yield compare_logits(folder, model, ids)
    yield compare_greedy(folder, model, ids)

    run = subprocess.run(bridge.command("logits", folder, FAR), input=b"0", capture_output=True)
    message = run.stderr.decode().strip()
    refused = run.returncode == 1 and f"position {FAR} is outside the table" in message
    yield Finding(f"starting at 10^9 is refused: {message}", refused)


def check_llama() -> Iterator[Finding]:
    folder = bridge.model_folder(bridge.LLAMA)
    model, ids = load(folder), bridge.load_tokenizer(folder).encode(PROMPT)
    yield compare_logits(folder, model, ids)
    yield compare_greedy(folder, model, ids)

    ours, theirs = our_logits(folder, ids), their_logits(model, ids)
    for exponent in (6, 9):
        moved = f"starting at 10^{exponent} moves"
        drift = max_error(our_logits(folder, ids, 10**exponent), ours)
        yield within(f"{moved} our logits by", drift, LOGIT_TOLERANCE)
        far = their_logits(model, ids, 10**exponent)
        changed = int((far.argmax(-1) != theirs.argmax(-1)).sum())
        yield Finding(
            f"{moved} transformers' by {max_error(far, theirs):.2e}, "
            f"and changes its top token at {changed} of {len(ids)} positions"
        )


def randomised(config: transformers.PreTrainedConfig) -> PreTrainedModel:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    for weight in model.parameters():
        weight.normal_(mean=float(weight.mean()), std=0.2)  # Wide enough for order to matter.
    return model


def check_variants() -> Iterator[Finding]:
    """What the real checkpoints lack: scalings, biases, an untied head, fp16 and shards."""
    trained, factor, base, head_dim = 64, 4.0, 10000.0, 16
    stretched = {"factor": factor, "original_max_position_embeddings": trained}
    blocks: dict[str, dict[str, float]] = {
        "default": {},
        "linear": {"factor": factor},
        "dynamic": {"factor": factor},
        "yarn": stretched,
        "llama3": stretched | {"low_freq_factor": 1.0, "high_freq_factor": 4.0},
    }
    ids = [7 * index % 97 for index in range(int(trained * factor))]

    def save(folder: Path, rope_type: str, theta: float = base) -> Path:
        config = transformers.LlamaConfig(
            vocab_size=97,
            hidden_size=48,
            intermediate_size=80,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            head_dim=head_dim,
            attention_bias=True,
            mlp_bias=True,
            max_position_embeddings=len(ids) if rope_type in ("yarn", "llama3") else trained,
            rope_parameters={"rope_type": rope_type, "rope_theta": theta} | blocks[rope_type],
        )
        randomised(config).half().save_pretrained(folder, max_shard_size="30KB")
        return folder

    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: save(Path(scratch, name), name) for name in blocks}
        for name, folder in folders.items():
            finding = compare_logits(folder, load(folder), ids)
            yield Finding(f"rope_type {name}, {finding.text}", finding.passed)

        # What `examples/run perplexity` does to a plain model, against a config that says so.
        ntk = save(Path(scratch, "ntk"), "default", base * factor ** (head_dim / (head_dim - 2)))
        plain = folders["default"]
        twins = {"none": plain, "linear": folders["linear"], "ntk": ntk, "yarn": folders["yarn"]}
        for scaling, twin in twins.items():
            yield compare_losses(plain, load(twin), ids, scaling)


def check_layered_models() -> Iterator[Finding]:
    """Tiny random models whose layers differ in their RoPE, or that scale queries by position."""
    sizes = {
        "vocab_size": 97,
        "pad_token_id": 0,
        "hidden_size": 48,
        "intermediate_size": 80,
        "num_hidden_layers": 8,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
    }
    stretched = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 32}
    configs = [
        transformers.Gemma3TextConfig(
            **sizes,
            head_dim=16,
            query_pre_attn_scalar=20,
            sliding_window=24,
            rope_scaling={"rope_type": "linear", "factor": 8.0},
        ),
        transformers.SmolLM3Config(**sizes),
        transformers.Ministral3Config(
            **sizes,
            head_dim=16,
            rope_parameters=stretched | {"rope_theta": 1e4, "llama_4_scaling_beta": 0.3},
        ),
    ]
    ids = [7 * index % 97 for index in range(256)]
    for config in configs:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            randomised(config).save_pretrained(folder)
            finding = compare_logits(folder, load(folder), ids)
            yield Finding(f"{config.model_type}, {finding.text}", finding.passed)


def check_whisper() -> Iterator[Finding]:
    folder = bridge.model_folder("openai/whisper-tiny")
    with safe_open(folder / "model.safetensors", "pt") as weights:
        stored = weights.get_tensor("model.encoder.embed_positions.weight")
    ours = floats_from([os.environ["POSENC_TABLES"], "whisper", str(folder)]).reshape(stored.shape)
    yield Finding("the stored table holds fp16 values", stored.half().float().equal(stored))
    limit = 2**-12 + 5e-7  # Half an fp16 step below 1, and posenc's own bound.
    yield within(f"{tuple(stored.shape)} table, max error", max_error(ours, stored), limit)
    same = int((ours.half().float() == stored).sum())
    yield Finding(f"rounded to fp16, {same} of our {stored.numel()} entries equal the stored ones")


def check_t5() -> Iterator[Finding]:
    folder = bridge.model_folder("google-t5/t5-small")
    model = transformers.T5Model.from_pretrained(folder, dtype=torch.float32)
    length = model.config.n_positions
    for stack in ("encoder", "decoder"):
        theirs = getattr(model, stack).block[0].layer[0].SelfAttention.compute_bias(length, length)
        ours = floats_from([os.environ["POSENC_TABLES"], "t5", str(folder), stack])
        yield within(
            f"{stack} bias {tuple(theirs.shape[1:])}, max error", max_error(ours, theirs), 0
        )


CHECKS: dict[str, Callable[[], Iterator[Finding]]] = {
    "distilgpt2": check_gpt2,
    "SmolLM2": check_llama,
    "random-llama": check_variants,
    "random-layered": check_layered_models,
    "whisper-tiny": check_whisper,
    "t5-small": check_t5,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/run models", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(CHECKS)}")
    names = parser.parse_args().checks or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no check is named {', '.join(unknown)}; there are {', '.join(CHECKS)}")

    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    print(f"transformers {transformers.__version__}, torch {torch.__version__}")
    failures = 0
    for name in names:
        for finding in CHECKS[name]():
            verdict = {True: "ok", False: "FAIL", None: "note"}[finding.passed]
            print(f"{verdict:4} {name}: {finding.text}", flush=True)
            failures += finding.passed is False
    if failures:
        sys.exit(f"{failures} comparisons failed")


if __name__ == "__main__":
    main()
