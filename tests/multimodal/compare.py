"""Runs each topic's models, and hands their inputs and results to that topic's C++ program."""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

RECORDED = Path(__file__).parent.parent / "data" / "multimodal"


def agrees(topic: str, programs: Path, record: bool) -> bool:
    torch.manual_seed(0)
    with torch.no_grad():
        cases = list(importlib.import_module(topic).cases())
    print(f"{topic}: the largest difference from each model's own code", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "cases.jsonl"
        file.write_text("".join(case.line() for case in cases))
        status = subprocess.run([programs / f"posenc_multimodal_{topic}", file], check=False)
    if record:
        lines = [case.line() for case in cases if case.recorded]
        (RECORDED / f"{topic}.jsonl").write_text("".join(lines))
    return status.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("topics", nargs="+")
    arguments = parser.parse_args()
    results = [agrees(topic, arguments.programs, arguments.record) for topic in arguments.topics]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
