"""One comparison of a model's own code with a recipe in C++. cases.hpp gives the format."""

import json
from dataclasses import dataclass
from typing import Any

import torch


def uniform(*shape: int) -> torch.Tensor:
    """Inputs in [-1, 1]. They are the same on every run, and short when they are written out."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-8, 9, shape, generator=generator) / 8


def as_rows(tensor: torch.Tensor) -> list[list[float]]:
    """Its last dimension is the columns. Nine digits name a float exactly."""
    rows = tensor.detach().reshape(-1, tensor.shape[-1]).float().tolist()
    return [[float(f"{value:.9g}") for value in row] for row in rows]


@dataclass(frozen=True)
class Case:
    name: str
    recipe: str
    inputs: dict[str, Any]  # a tensor among them becomes a matrix
    expected: torch.Tensor
    tolerance: float
    recorded: bool = False  # small enough for the default suite

    def line(self) -> str:
        fields = {name: value for name, value in vars(self).items() if name != "recorded"}
        return json.dumps(fields, default=as_rows, separators=(",", ":")) + "\n"
