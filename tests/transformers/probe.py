"""posenc's readers, behind probe.cpp."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Answer = dict[str, Any]


class Probe:
    def __init__(self, program: Path, folder: Path) -> None:
        self.folder = folder
        self.process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.source: dict[str, str] = {}

    def open(self, path: Path, sub_config: str = "") -> None:
        """Chooses the file that the next questions are about."""
        self.source = {"path": str(path), "sub_config": sub_config}

    def open_config(self, config: dict[str, Any], sub_config: str = "") -> None:
        (self.folder / "config.json").write_text(json.dumps(config, indent=2))
        self.open(self.folder / "config.json", sub_config)

    def ask(self, task: str, **arguments: Any) -> Answer:
        assert self.process.stdin and self.process.stdout
        request = self.source | {"task": task} | arguments
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "refusal" in answer:
            answer["refusal"] = answer["refusal"].rpartition(self.source["path"] + ": ")[2]
        return answer

    def describe(self, length: int = 1, positions: Sequence[int] = (), **more: Any) -> Answer:
        """With each RoPE set for that length, and each layer's query scale at those positions."""
        return self.ask("describe", length=length, positions=list(positions), **more)
