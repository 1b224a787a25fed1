"""Compares posenc's config reader with every model type in the installed transformers."""

import argparse
import collections
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import torch
import transformers
from compare import Outcome, Reader, Verdict, judge
from page import TypeResult, write_page
from starting_points import starting_keys
from transformers import CONFIG_MAPPING, PreTrainedConfig
from variations import Case, inner_key, model_cases, parse, saved, small, wrapper_cases
from weightless import has_rotary_code


def default_config(model_type: str) -> PreTrainedConfig | None:
    try:
        return CONFIG_MAPPING[model_type]()
    except Exception:  # It needs arguments, or a package that is not installed.
        return None


def saved_case(model_type: str, config: PreTrainedConfig | None) -> Case:
    if config is None:
        return Case("as saved", starting_keys(model_type))
    try:
        parse(cut := small(config))
        return Case("as saved", cut)
    except Exception:  # Its sizes depend on each other.
        return Case("as saved", saved(config))


def language_model(config: PreTrainedConfig) -> PreTrainedConfig:
    key = inner_key(config)
    return language_model(getattr(config, key)) if key and getattr(config, key) else config


def walk_type(reader: Reader, model_type: str) -> TypeResult:
    config = default_config(model_type)
    case = saved_case(model_type, config)
    first = judge(reader, case, [], every_layer=True)
    handled = re.findall(r'name "(\w+)" in \.handled_keys', first.detail)
    if handled:
        first = judge(reader, case, handled, every_layer=True)

    inner = language_model(config) if config else None
    result = TypeResult(
        model_type=model_type,
        inner_type=inner.model_type if inner is not None and inner is not config else None,
        has_rotary_code=has_rotary_code(type(inner) if inner else CONFIG_MAPPING[model_type]),
        handled=handled,
        outcomes={case.name: first},
    )
    if config is not None and first.verdict is Verdict.MATCHES:
        key = inner_key(config)
        pairs = first.answers[0]["rotary_dim"] // 2
        cases = wrapper_cases(config, key) if key else model_cases(model_type, pairs)
        result.outcomes |= {case.name: judge(reader, case, handled) for case in cases}
    return result


def check_files(reader: Reader, files: list[Path]) -> int:
    outcomes = [judge(reader, Case(str(f), json.loads(f.read_text())), []) for f in files]
    for file, outcome in zip(files, outcomes, strict=True):
        print(f"{file}: {outcome.verdict.name.lower()} {outcome.detail}")
    return int(any(outcome.verdict is Verdict.WRONG for outcome in outcomes))


def faults(result: TypeResult) -> list[str]:
    found = [
        f"{name}: {outcome.detail}"
        for name, outcome in result.outcomes.items()
        if outcome.verdict is Verdict.WRONG
    ]
    first: Outcome = result.as_saved
    if first.verdict is Verdict.NO_REFERENCE:
        found.append(f"loads, but was never compared: {first.detail}")
    if result.has_rotary_code and "is unknown" in first.detail:
        found.append("has rotary code, but is in neither of the reader's tables")
    return found


def walk(reader: Reader, model_types: list[str], page: Path | None, verbose: bool) -> int:
    results = []
    fault_count = 0
    for model_type in model_types:
        result = walk_type(reader, model_type)
        if result.is_listed:
            results.append(result)
            print(f"{model_type}: {result.summary()}", flush=True)
        for fault in faults(result):
            fault_count += 1
            print(f"  FAULT in {model_type}, {fault}", flush=True)
        for name, outcome in result.outcomes.items():
            if verbose and result.is_listed and outcome.detail:
                print(f"  {model_type}, {name} ({outcome.verdict.name}): {outcome.detail}")

    types = collections.Counter(result.as_saved.verdict for result in results)
    print(f"{types[Verdict.MATCHES]} model types match and {types[Verdict.REFUSED]} are refused")
    print(f"{len(model_types) - len(results)} more have no rotary code, and are refused too")
    print(f"{fault_count} faults")
    if page and not fault_count:
        write_page(page, results)
    return int(fault_count > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, required=True, help="the built probe.cpp")
    parser.add_argument("--page", type=Path, help="rewritten after a clean run of every type")
    parser.add_argument("--verbose", action="store_true", help="show all that did not match")
    parser.add_argument("--files", type=Path, nargs="+", help="compare these configs instead")
    parser.add_argument("types", nargs="*", metavar="MODEL_TYPE", help="default: all")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.types if name not in CONFIG_MAPPING]:
        parser.error(f"transformers has no model type {', '.join(unknown)}")
    if missing := [str(file) for file in arguments.files or [] if not file.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}")
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_num_threads(1)

    with tempfile.TemporaryDirectory() as folder:
        reader = Reader(arguments.probe, Path(folder))
        if arguments.files:
            return check_files(reader, arguments.files)
        if arguments.types:
            return walk(reader, arguments.types, None, arguments.verbose)
        return walk(reader, sorted(CONFIG_MAPPING.keys()), arguments.page, arguments.verbose)


if __name__ == "__main__":
    sys.exit(main())
