"""Judges posenc's reading of one config by what the model's own code does with it."""

import enum
import json
import math
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from observe import POSITIONS, Observation, observe
from variations import Case, inner_key, parse

Answer = dict[str, Any]

# transformers forms frequencies and angles in fp32.
OUTPUT_TOLERANCE = 3e-4
FREQUENCY_TOLERANCE = 1e-5
FACTOR_TOLERANCE = 1e-6


class Verdict(enum.Enum):
    MATCHES = "match"
    REFUSED = "refused"
    NO_REFERENCE = "not compared, as transformers cannot run them"
    WRONG = "wrong"


@dataclass
class Outcome:
    verdict: Verdict
    detail: str = ""
    answers: list[Answer] = field(default_factory=list)
    some_layers_skip: bool = False


class Reader:
    """posenc, behind probe.cpp."""

    def __init__(self, probe: Path, folder: Path) -> None:
        self.folder = folder
        self.process = subprocess.Popen(
            [probe], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(
        self, case: Case, handled: list[str], layer_type: str = "", seen: Observation | None = None
    ) -> Answer:
        (self.folder / "config.json").write_text(json.dumps(case.config, indent=2))
        tokens = [
            {"head": head, "position": position}
            for heads in (seen.before if seen else ())
            for head, position in zip(heads.tolist(), POSITIONS, strict=True)
        ]
        request = {
            "folder": str(self.folder),
            "layer_type": layer_type,
            "handled_keys": handled,
            "sub_config": case.sub_config,
            "length": case.length,
            "tokens": tokens,
        }
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "refusal" in answer:
            answer["refusal"] = answer["refusal"].partition("config.json: ")[2]
        return answer


def difference(answer: Answer, seen: Observation) -> str | None:
    """How posenc's answer departs from the model, if it does."""
    if not seen.rotates:
        return "these layers do not rotate"
    expected = torch.cat(seen.after)
    for name, theirs in [
        ("head_dim", expected.shape[1]),
        ("axes", seen.axes),
        ("attention_factor", seen.attention_factor),
        ("softmax_scale_factor", seen.softmax_scale_factor),
    ]:
        if not math.isclose(answer[name], theirs, rel_tol=FACTOR_TOLERANCE):
            return f"{name} is {answer[name]}, not {theirs}"

    # The input was taken at position 0, so it already carries the attention factor.
    outputs = torch.tensor(answer["outputs"], dtype=torch.float64)
    outputs[:, : answer["rotary_dim"]] /= answer["attention_factor"]
    error = float((outputs - expected).abs().max() / expected.abs().max())
    if not error <= OUTPUT_TOLERANCE:
        return f"outputs differ by {error:.2g}"

    # Slow pairs hardly move at these positions. Their order shows in the outputs, not here.
    if seen.frequencies is not None:
        ours = torch.tensor(answer["frequencies"], dtype=torch.float64).abs().sort().values
        table = seen.frequencies.double().repeat(len(ours) // len(seen.frequencies)).sort().values
        if ours.shape != table.shape or not torch.allclose(ours, table, FREQUENCY_TOLERANCE, 0):
            return "frequencies differ"
    return None


def run_transformers(case: Case, every_layer: bool) -> list[Observation] | None:
    config = parse(case.respelt or case.config)
    if case.sub_config:
        config = getattr(config, case.sub_config)
    while key := inner_key(config):
        config = getattr(config, key)
    return observe(config, case.length, every_layer)


def layer_types_to_ask(case: Case, seen: Observation) -> list[str]:
    """A RoPE that loads without a layer type must be right for every layer that rotates."""
    name = seen.layer_type or ""
    usual = name in ("full_attention", "sliding_attention", "chunked_attention")
    nameable = usual or name.startswith("hybrid") or f'"{name}"' in json.dumps(case.config)
    return ([name] if name and nameable else []) + ([""] if seen.rotates else [])


def judge(reader: Reader, case: Case, handled: list[str], every_layer: bool = False) -> Outcome:
    plain = reader.ask(case, handled)
    if "refusal" in plain and ".layer_type" not in plain["refusal"]:
        return Outcome(Verdict.REFUSED, plain["refusal"])
    try:
        layers = run_transformers(case, every_layer)
    except Exception as error:
        return Outcome(Verdict.NO_REFERENCE, repr(error)[:200])
    rotating = {seen.layer_type for seen in layers or [] if seen.rotates}
    if not layers or not rotating:
        return Outcome(Verdict.WRONG, "the model has no RoPE")

    outcome = Outcome(Verdict.MATCHES, some_layers_skip=not all(seen.rotates for seen in layers))
    for seen in layers:
        if not seen.rotates and seen.layer_type in rotating:
            continue  # Chosen layer by layer, which is the caller's business.
        answers = [reader.ask(case, handled, name, seen) for name in layer_types_to_ask(case, seen)]
        loaded = [answer for answer in answers if "refusal" not in answer]
        for answer in loaded:
            if fault := difference(answer, seen):
                return Outcome(Verdict.WRONG, f"{seen.layer_type or 'all layers'}: {fault}")
        if seen.rotates and not loaded:
            outcome.verdict, outcome.detail = Verdict.REFUSED, answers[0]["refusal"]
        outcome.answers += [answer | {"by_layer": "refusal" in plain} for answer in loaded]
    return outcome
