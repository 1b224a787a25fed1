"""Finds which coordinate of a patch a vision tower hands to each axis of its RoPE."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import nn

ROWS, COLUMNS = 12, 24


@dataclass
class GridOrder:
    coordinates: list[int]
    """For each of the RoPE's axes, its place in (row, column) or in (time, row, column)."""
    origin: int


class ReachedRotary(BaseException):
    def __init__(self, _x: Any, position_ids: torch.Tensor) -> None:
        self.ids = position_ids.reshape(-1, position_ids.shape[-1])


def images(config: Any) -> list[torch.Tensor]:
    """One blank image, in each of the shapes that towers take."""
    size = config.patch_size
    size = size if isinstance(size, int) else size[0]
    frames: int = getattr(config, "temporal_patch_size", 1)
    patches = ROWS * COLUMNS
    shapes = [
        (patches, 3 * frames * size * size),
        (patches, 3 * size * size),
        (patches, 3, size, size),
        (1, patches, 3, size, size),
        (patches, 2 * size, 2 * size, 3),
        (1, 3, ROWS * size, COLUMNS * size),
    ]
    if isinstance(side := getattr(config, "image_size", None), int):
        shapes.append((1, 3, side, side))
    return [torch.zeros(shape) for shape in shapes]


def image_calls(model: nn.Module) -> list[Callable[[], Any]]:
    """Calls of the tower on each of those."""
    grid = torch.tensor([[1, ROWS, COLUMNS]])
    offered = {"grid_thw": grid, "image_grid_thw": grid, "merge_sizes": torch.tensor([1])}
    takes = inspect.signature(model.forward).parameters
    arguments = {name: value for name, value in offered.items() if name in takes}
    return [partial(model, image, **arguments) for image in images(model.config)]


def position_ids(model: nn.Module, rotary: nn.Module) -> torch.Tensor:
    """Runs the whole tower up to its rotary module."""

    def stop(*args: Any, **kwargs: Any) -> None:
        raise ReachedRotary(*args, *kwargs.values())

    errors = []
    with mock.patch.object(rotary, "forward", stop):
        for call in image_calls(model):
            try:
                call()
            except ReachedRotary as reached:
                if reached.ids.any():  # Or else it took each patch for an image.
                    return reached.ids
            except Exception as error:  # It takes another shape.
                errors.append(error)
    raise RuntimeError(f"the tower took no image: {errors}")


def grid_order(model: nn.Module, rotary: nn.Module) -> GridOrder:
    ids = position_ids(model, rotary)
    axes = ids.shape[1]
    # In every order of patches, the last two are side by side.
    along_a_row = ids[-1] != ids[-2]
    varies = ids.max(dim=0).values != ids.min(dim=0).values
    coordinates = [
        axes - 1 if along_a_row[axis] else axes - 2 if varies[axis] else 0 for axis in range(axes)
    ]
    patches = ids[len(ids) % 2 :]  # Any class token comes first, and makes the count odd.
    return GridOrder(coordinates, int(patches.min()))
