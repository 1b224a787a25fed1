"""Compares posenc's GGUF reader with llama.cpp's library and with its converter."""

import argparse
import json
import logging
import re
import sys
import tempfile
import warnings
from pathlib import Path

import graphs
from bindings import PACKAGE
from fixtures import architectures
from outcome import Outcome, Verdict, tally
from page_parts import in_words, names, replace_section, table
from probe import Probe

Results = dict[str, dict[str, Outcome]]
"""By architecture or model type, and then by case. The first case is the unchanged one."""


def report(name: str, outcomes: dict[str, Outcome], verbose: bool) -> dict[str, Outcome]:
    print(f"{name}: {tally(list(outcomes.values()))}", flush=True)
    for case, outcome in outcomes.items():
        if outcome.verdict is Verdict.WRONG:
            print(f"  FAULT in {name}, {case}: {outcome.detail}", flush=True)
        elif verbose and outcome.detail:
            print(f"  {name}, {case} ({outcome.verdict.name}): {outcome.detail}")
    return outcomes


def flattened(results: Results) -> list[Outcome]:
    return [outcome for outcomes in results.values() for outcome in outcomes.values()]


def count_faults(results: Results) -> int:
    return sum(
        outcome.verdict is Verdict.WRONG or "is unknown, and a GGUF" in outcome.detail
        for outcome in flattened(results)
    )


def write_section(page: Path, library: Results, converted: Results) -> None:
    first = {name: next(iter(outcomes.values())) for name, outcomes in library.items()}
    read = {name: outcome for name, outcome in first.items() if outcome.description}
    reasons = [
        (re.sub(r'^general.architecture "[^"]*" ', "", outcome.detail), name)
        for name, outcome in first.items()
        if name not in read
    ]
    unrun = [name for name, outcome in read.items() if outcome.verdict is Verdict.NO_REFERENCE]
    files, configs = flattened({name: library[name] for name in read}), flattened(converted)
    written = {o.description["type"] for o in configs if o.verdict is Verdict.MATCHES}
    rows = [(in_words(outcome.description), name) for name, outcome in read.items()]
    text = f"""
Of the {len(first)} architectures in llama-cpp-python {PACKAGE.name.partition("-")[2]}, \
{len(read)} are read and {len(reasons)} are refused with a reason.

- Against the library, {len(files):,} files were tried: {tally(files)}.
  It cannot run a tiny model of {names(unrun)}, whose rows were read from its source.
- Against the converter, {len(configs):,} configs were tried: {tally(configs)}.
  Those that match cover {len(written)} architectures.

### Architectures

Each row describes llama.cpp's tiny test model, which may have more features than a published one.

{table(["Encoding", "`general.architecture`"], rows)}

### Refused architectures

{table(["The model", "`general.architecture`"], reasons)}

"""
    replace_section(page, "tests/run llama-cpp", text)


def check_converter(probe: Probe, files: list[Path], verbose: bool) -> Results:
    # Imported late, because the library's check forks for each file and torch would slow that.
    import converter

    if files:
        configs = {str(file): json.loads(file.read_text()) for file in files}
        return {
            name: report(name, {"as given": converter.judge(probe, config, "as given")}, verbose)
            for name, config in configs.items()
        }
    return {
        config["model_type"]: report(
            config["model_type"], converter.judge_type(probe, config), verbose
        )
        for config in converter.convertible_types()
    }


def check_real_weights(probe: Probe) -> bool:
    from smollm2 import check_smollm2

    return check_smollm2(probe)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, required=True, help="the built probe.cpp")
    parser.add_argument("--page", type=Path, help="rewritten after a clean run of everything")
    parser.add_argument("--verbose", action="store_true", help="show all that did not match")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--files", type=Path, nargs="+", help="only convert these configs")
    only.add_argument("--converter", action="store_true", help="only the converter's check")
    only.add_argument("--smollm2", action="store_true", help="only the check on real weights")
    only.add_argument("names", nargs="*", default=[], metavar="ARCHITECTURE", help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(architectures()):
        parser.error(f"llama.cpp has no architecture {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)

    with tempfile.TemporaryDirectory() as folder:
        probe = Probe(arguments.probe, Path(folder))
        if arguments.smollm2:
            return int(not check_real_weights(probe))
        if arguments.files or arguments.converter:
            return int(count_faults(check_converter(probe, arguments.files, arguments.verbose)) > 0)
        library = {
            name: report(name, graphs.judge_architecture(probe, name), arguments.verbose)
            for name in arguments.names or architectures()
        }
        if arguments.names:
            return int(count_faults(library) > 0)
        converted = check_converter(probe, [], arguments.verbose)
        faults = count_faults(library) + count_faults(converted) + (not check_real_weights(probe))
    print(f"{faults} faults")
    if arguments.page and not faults:
        write_section(arguments.page, library, converted)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
