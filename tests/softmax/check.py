"""Compares the input of the softmax with transformers', on a tiny random model of each type."""

import argparse
import collections
import contextlib
import ctypes
import logging
import math
import sys
import tempfile
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch
import transformers
from c_interface import open_in_c
from cases import Case, cases, default_config
from comparison import Reference, Result, references, written
from converted import REFUSED, converted, convertible, is_lossy, states_yarn
from cpp_interface import open_in_cpp
from interface import Opener, RefusalError, Source
from tiny import Config
from transformers import CONFIG_MAPPING
from variations import saved

# Of a layer's largest logit. transformers forms its angles in fp32, at positions up to 2,000.
TOLERANCE = 2e-4
# What is left out on purpose must show by at least this much.
NOTICED = 100 * TOLERANCE

# One of each kind, for CI.
QUICK = [
    *("llama", "gptj", "phi3", "smollm3", "gemma3_text", "llama4_text", "ministral3"),
    *("deepseek_v3", "deepseek_v32", "qwen2_vl", "qwen3_vl_text", "qwen2_vl_vision", "dinov3_vit"),
    *("bloom", "falcon", "t5", "roberta", "bart", "m2m_100", "vit"),
]

# Types that posenc reads and that are not run, and why.
UNREACHED = {
    **dict.fromkeys(["falcon_mamba", "mamba", "mamba2", "rwkv"], "it has no softmax"),
    "kimi_linear": "its attention is named as linear, and has no positions",
    "longformer": "its softmax is over chunks of a band",
}


def worst(results: Iterable[Result]) -> Result:
    return max(results, key=lambda result: math.inf if math.isnan(result.error) else result.error)


class Walk:
    def __init__(self, routes: dict[str, Opener], folder: Path) -> None:
        self.routes, self.folder = routes, folder
        self.faults = 0
        self.largest = 0.0
        self.agreeing: dict[str, list[str]] = collections.defaultdict(list)
        """By the kind of file, the model type of each config that agrees."""
        self.wrappers: set[str] = set()

    def fault(self, where: str, text: str) -> None:
        self.faults += 1
        print(f"  FAULT in {where}: {text}", flush=True)

    def is_read(self, model_type: str) -> bool:
        """Whether posenc knows the type, by its default config or else by its name alone."""
        defaults = default_config(model_type)
        config = saved(defaults) if defaults else {"model_type": model_type}
        try:
            with self.routes["tensors"](Source(written(config, self.folder))):
                return True
        except RefusalError:
            return False

    def record(self, kind: str, case: Case, result: Result) -> None:
        if result.error <= TOLERANCE:
            self.agreeing[kind].append(case.config["model_type"])
            self.largest = max(self.largest, result.error)
        else:
            self.fault(f"{case.config['model_type']}, {case.name}, {kind}", result.detail)

    def compare_config(self, case: Case, stacks: list[Reference]) -> None:
        path = written(case.misread_as or case.config, self.folder)
        by_route = [
            worst(result for stack in stacks for result in stack.results(path, *route))
            for route in self.routes.items()
        ]
        where = f"{case.config['model_type']}, {case.name}"
        if not case.misread_as:
            self.record("config.json", case, worst(by_route))
        elif all(NOTICED < result.error < math.inf for result in by_route):
            print(f"  {where}: noticed, as an error of {by_route[0].error:.2f}")
        else:
            self.fault(where, f"it went unnoticed: {[result.detail for result in by_route]}")

    def gguf_results(self, case: Case, config: Config, stack: Reference) -> list[Result]:
        with contextlib.ExitStack() as weights:
            try:
                path = weights.enter_context(converted(stack.stack, config, self.folder / "gguf"))
            except Exception as error:  # It needs a tokenizer, or a key that the config lacks.
                if config["model_type"] in QUICK:
                    raise
                print(f"  {config['model_type']}, {case.name}: not converted: {repr(error)[:100]}")
                return []
            if case.name == "yarn" and not states_yarn(path):
                return []  # The converter passes over a scaling that no published model has.
            routes = [(name, self.routes[name]) for name in ("tensors", "C")]
            return [result for route in routes for result in stack.results(path, *route)]

    def compare_gguf(self, case: Case, config: Config, stacks: list[Reference]) -> None:
        results = [result for stack in stacks for result in self.gguf_results(case, config, stack)]
        if not results:
            return
        model_type, result = config["model_type"], worst(results)
        if model_type in REFUSED and result.error == math.inf:
            print(f"  {model_type}, {case.name}: its GGUF file is refused")
        elif is_lossy(model_type) and result.error > TOLERANCE:
            print(f"  {model_type}, {case.name}: its GGUF differs, as docs/model-files.md says")
        else:
            self.record("GGUF", case, result)

    def compare_case(self, case: Case) -> None:
        if case.language_model:
            self.wrappers.add(case.config["model_type"])
        stacks = references(case)
        self.compare_config(case, stacks)
        if case.in_gguf and (config := convertible(case)):
            self.compare_gguf(case, config, stacks)

    def compare_type(self, model_type: str) -> None:
        where = model_type
        before = {kind: len(types) for kind, types in self.agreeing.items()}
        try:
            for case in cases(model_type):
                where = f"{model_type}, {case.name}"
                self.compare_case(case)
        except Exception as error:
            self.fault(where, f"it could not be compared: {repr(error)[:300]}")
        counts = {kind: len(types) - before.get(kind, 0) for kind, types in self.agreeing.items()}
        agreeing = [f"{count} from {kind}" for kind, count in counts.items() if count]
        print(f"{model_type}: {', '.join(agreeing) or 'none agrees'}", flush=True)

    def print_summary(self, unreached: list[str]) -> None:
        for kind, types in self.agreeing.items():
            print(
                f"From {kind}, {len(set(types))} model types agree, in {len(types)} configs. "
                f"Wrappers around a language model are {len(self.wrappers & set(types))} of them"
            )
        print(f"The largest error is {self.largest:.1e} of a layer's largest logit")
        for name in unreached:
            print(f"{name} was not run, because {UNREACHED[name]}")
        print(f"{self.faults} faults")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/run softmax", description=__doc__)
    parser.add_argument("--cpp", type=Path, required=True, help="the built calls.cpp")
    parser.add_argument("--c", type=Path, required=True, help="posenc's shared C library")
    parser.add_argument("--quick", action="store_true", help="only one type of each kind")
    parser.add_argument("types", nargs="*", metavar="MODEL_TYPE", help="default: all")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.types if name not in CONFIG_MAPPING]:
        parser.error(f"transformers has no model type {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    cpp = ctypes.CDLL(arguments.cpp)
    routes: dict[str, Opener] = {
        "tensors": partial(open_in_cpp, cpp, False),
        "matrices": partial(open_in_cpp, cpp, True),
        "C": partial(open_in_c, ctypes.CDLL(arguments.c)),
    }
    with tempfile.TemporaryDirectory() as folder:
        walk = Walk(routes, Path(folder))
        types, unreached = arguments.types + QUICK * arguments.quick, []
        if not types:
            read = list(filter(walk.is_read, sorted(CONFIG_MAPPING.keys())))
            types = [name for name in read if name not in UNREACHED]
            unreached = [name for name in read if name in UNREACHED]
        for model_type in types:
            walk.compare_type(model_type)
    walk.print_summary(unreached)
    return int(walk.faults > 0)


if __name__ == "__main__":
    sys.exit(main())
