"""Prints ONNX's own test cases for RotaryEmbedding as JSON."""

import json
import sys
import warnings
from typing import Any

from onnx.backend.test.case.node import collect_testcases


def array(values: Any) -> dict[str, Any]:
    return {"shape": list(values.shape), "values": values.flatten().tolist()}


def main() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases of other operators overflow on purpose
        cases = collect_testcases("RotaryEmbedding")
    listed = []
    for case in cases:
        if case.name.endswith("_expanded"):
            continue
        inputs, outputs = case.data_sets[0]
        attributes = {entry.name: entry.i for entry in case.model.graph.node[0].attribute}
        listed.append(
            {
                "name": case.name,
                "attributes": attributes,
                "inputs": [array(values) for values in inputs],
                "output": array(outputs[0]),
            }
        )
    json.dump(listed, sys.stdout)


if __name__ == "__main__":
    main()
