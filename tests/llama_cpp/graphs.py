"""Judges posenc's reading of a GGUF file by the graph that llama.cpp builds from it."""

import math
from typing import Any

import numpy as np
from fixtures import Fixture, starting_point, variations
from library import CONTEXT, Graph, observe
from outcome import Outcome, Verdict
from probe import Answer, Probe

# ggml forms each frequency from the one before, in fp32.
TOLERANCE = 2e-5

SCALINGS = "linear, old linear, yarn"

# Where llama.cpp does not follow the file or the model's own code, as architectures and cases.
# docs/model-files.md explains each.
DEPARTURES = [
    ("gpt-oss", "yarn"),
    ("bailingmoe3", "sections"),
    ("gemma-embedding gemma3 gemma3n gemma4 nomic-bert", "no base"),
    ("deepseek2 deepseek32 glm-dsa mistral4 xing4_0", SCALINGS),
    ("glm-dsa", "mscale"),
    ("cogvlm", f"base, default pattern, {SCALINGS}"),
    ("deepseek2-ocr", f"partial, {SCALINGS}"),
    ("modern-bert muse-glimmer muse-spark", SCALINGS),
    ("cohere2 cohere2moe exaone-moe exaone4 olmo2", "sliding base"),
    ("cohere2moe", "default pattern"),
    (
        "afmoe beam gemma2 gpt-oss kolibri1 llama4 maion-coder maple ricursive smallthinker "
        "spark2_5",
        "switched off",
    ),
]


def matrices(layer: Answer) -> Any:
    """Axis x channel x channel: what the layer's RoPE does at position 1 of each axis."""
    rope, offset = layer["rope"], layer["offset"]
    pairs = len(rope["frequencies"])
    index = np.arange(pairs)
    x, y = (index, index + pairs) if rope["pairing"] == "halves" else (2 * index, 2 * index + 1)
    x, y = x + offset, y + offset
    result = np.tile(np.eye(layer["stride"]), (3, 1, 1))
    for axis, matrix in enumerate(result):
        angles = np.where(np.array(rope["pair_axes"]) == axis, rope["frequencies"], 0.0)
        matrix[x, x] = matrix[y, y] = rope["attention_factor"] * np.cos(angles)
        matrix[x, y] = rope["attention_factor"] * np.sin(angles)
        matrix[y, x] = -matrix[x, y]
    return result


def layer_difference(layer: Answer, index: int, graph: Graph) -> str | None:
    if not math.isclose(
        layer["query_scales"][0], graph.query_scales.get(index, 1), rel_tol=TOLERANCE
    ):
        return f"the query scale is {layer['query_scales']}, not {graph.query_scales.get(index, 1)}"
    if bool(layer["rope"]) != (index in graph.ropes):
        return "it has no RoPE" if layer["rope"] else "it has a RoPE"
    if not layer["rope"]:
        return None
    ours, theirs = matrices(layer), graph.ropes[index].matrices
    if ours.shape != theirs.shape:
        return f"a head has {theirs.shape[1]} channels, not {ours.shape[1]}"
    if not np.allclose(ours, theirs, rtol=TOLERANCE, atol=1e-12):
        worst = np.unravel_index(np.abs(ours - theirs).argmax(), ours.shape)
        return f"entry {tuple(map(int, worst))} is {theirs[worst]:.6g}, not {ours[worst]:.6g}"
    if layer["offset"] and index in graph.softmax_scales:
        factor = graph.softmax_scales[index] * math.sqrt(layer["stride"])
        if not math.isclose(layer["rope"]["softmax_scale_factor"], factor, rel_tol=TOLERANCE):
            return f"the softmax scale factor is {factor:.6g}"
    return None


def difference(ours: Answer, graph: Graph) -> str | None:
    if len(ours["layers"]) != graph.layers:
        return f"there are {graph.layers} layers, not {len(ours['layers'])}"
    for index, layer in enumerate(ours["layers"]):
        if fault := layer_difference(layer, index, graph):
            return f"layer {index}: {fault}"
    # With a power of two of heads, the last slope is 2^-max_bias.
    max_bias = -math.log2(ours["alibi"][-1]) if "alibi" in ours else 0.0
    if not math.isclose(max_bias, graph.max_alibi_bias):
        return f"ALiBi's maximum bias is {graph.max_alibi_bias}, not {max_bias}"
    if any("attn_rel_b" in name for name in graph.tensors_read) != ("t5" in ours):
        return "only one of the two has T5's bias"
    # MPT's table is optional, so llama.cpp makes one up here.
    if ours["type"] != "mpt" and ("position_embd.weight" in graph.tensors_read) != (
        "learned" in ours
    ):
        return "only one of the two has a learned table"
    return None


def judge(probe: Probe, fixture: Fixture) -> tuple[Outcome, Graph | None]:
    path = fixture.write(probe.folder / "model.gguf")
    probe.open(path)
    # Far enough for every query scale to act. DeepSeek-V4's cache cannot start there.
    position = 0 if fixture.architecture.startswith("deepseek4") else 20_000
    ours = probe.describe(CONTEXT, [position])
    graph = observe(path, position)
    # llama.cpp gives every file without a base the same one, and posenc only where it holds.
    expected = "rope.freq_base is missing" if fixture.name == "no base" else "general.architecture"
    if "refusal" in ours and (isinstance(graph, str) or expected in ours["refusal"]):
        return Outcome(Verdict.REFUSED, ours["refusal"]), None
    if isinstance(graph, str):
        return Outcome(Verdict.NO_REFERENCE, graph, ours), None
    fault = ours.get("refusal") or difference(ours, graph)
    if any(
        fixture.architecture in architectures.split() and fixture.name in cases.split(", ")
        for architectures, cases in DEPARTURES
    ):
        verdict = Verdict.DEPARTS if fault else Verdict.WRONG
        return Outcome(verdict, fault or "it is listed as a departure, but agrees", ours), graph
    return Outcome(Verdict.WRONG if fault else Verdict.MATCHES, fault or "", ours), graph


def judge_architecture(probe: Probe, architecture: str) -> dict[str, Outcome]:
    start = starting_point(architecture)
    first, graph = judge(probe, start)
    outcomes = {start.name: first}
    if graph and graph.ropes:
        sizes = {
            rope.factors_name: rope.factor_count
            for rope in graph.ropes.values()
            if rope.factors_name
        }
        outcomes |= {case.name: judge(probe, case)[0] for case in variations(start, sizes)}
    return outcomes
