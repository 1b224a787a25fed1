"""Runs a vision tower on one image, and compares every token's query with posenc's.

The tower makes its own position ids, so this checks `grid_options` together with the RoPE.
"""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import torch
from departures import PERMUTED_ON_LOAD, interleaved
from grid_order import COLUMNS, ROWS, image_calls
from observe import LEARNED_TABLE
from probe import Answer, Probe
from torch import nn
from transformers import PreTrainedConfig
from weightless import build, fill_tables, is_attention, is_rotary, layers_of, modeling_module

# transformers forms angles in fp32, and no position here reaches 100.
TOLERANCE = 2e-5

HAVE_MEMORY = {"edgetam_video", "sam2_video", "sam3_tracker_video"}
FIXED_IMAGE_SIZE = {"eomt_dinov3", "llama4_vision_model", "sam3_vit_model"}
# observe.py cannot choose their positions, so they are checked only here.
OWN_POSITIONS = (
    HAVE_MEMORY | FIXED_IMAGE_SIZE | {"dinov3_vit", "efficientloftr", "gemma4_vision", "sapiens2"}
)


class ReachedLastLayer(BaseException):
    pass


def gemma_call(model: nn.Module) -> Callable[[], Any]:
    """Its ids come from its image processor, which scales the image to 30 x 18 patches."""
    module = importlib.import_module("transformers.models.gemma4.image_processing_pil_gemma4")
    image = torch.zeros(3, 500, 300, dtype=torch.uint8).numpy()
    batch = module.Gemma4ImageProcessorPil(max_soft_tokens=70)(image, return_tensors="pt")
    real = batch["image_position_ids"][0, :, 0] >= 0
    return partial(model, batch["pixel_values"][:, real], batch["image_position_ids"][:, real])


def calls(model: nn.Module, config: PreTrainedConfig) -> Iterator[Callable[[], Any]]:
    """Ways to run the tower. The first that works is taken."""
    if config.model_type == "gemma4_vision":
        yield gemma_call(model)
    elif config.model_type in HAVE_MEMORY:
        features = torch.zeros(ROWS * COLUMNS, 1, config.memory_attention_hidden_size)
        yield partial(model.memory_attention, features, features, None, features)
    elif config.model_type == "efficientloftr":
        features = torch.zeros(1, 2, config.hidden_size, 4 * ROWS, 4 * COLUMNS)
        yield lambda: model.local_feature_transformer(features, loftr_angles(model, features[0]))
    elif config.model_type in FIXED_IMAGE_SIZE:
        yield partial(model, torch.zeros(1, 3, config.image_size, config.image_size))
    elif config.model_type == "pixtral":  # It would join a list of patches as so many images.
        size = config.patch_size
        yield partial(model, torch.zeros(1, 3, ROWS * size, COLUMNS * size))
    else:
        yield from image_calls(model)


def loftr_angles(model: nn.Module, features: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(table.reshape(1, ROWS * COLUMNS, -1) for table in model.rotary_emb(features))


def queries(model: nn.Module, layers: nn.ModuleList, config: PreTrainedConfig) -> dict[int, Any]:
    """The first head in each layer's first attention, as tokens x channels, by layer."""
    seen: dict[int, torch.Tensor] = {}
    convolutions = [layer for layer in layers if not any(map(is_attention, layer.modules()))]

    def attend(module: nn.Module, query: torch.Tensor, *_: Any, **__: Any) -> Any:
        index = next(i for i, layer in enumerate(layers) if module in layer.modules())
        as_one = config.model_type == "efficientloftr"
        seen.setdefault(index, query[0].transpose(0, 1).flatten(1) if as_one else query[0, 0])
        if len(seen[index]) < ROWS * ROWS:
            raise ValueError("it took each patch for an image")
        if len(seen) == len(layers) - len(convolutions):
            raise ReachedLastLayer
        return query.transpose(1, 2).contiguous(), None

    errors = []
    config_class: type = type(config)
    with contextlib.ExitStack() as patches:
        code = modeling_module(config_class)
        for name in ("eager_attention_forward", "vision_eager_attention_forward"):
            patches.enter_context(mock.patch.object(code, name, attend, create=True))
        for name, module in layers.named_modules():
            is_mlp = name.endswith(".mlp") and config.model_type != "efficientloftr"
            if is_mlp or module in convolutions:
                patches.enter_context(mock.patch.object(module, "forward", lambda x, *_, **__: x))
            elif name.endswith(".cross_attn_image"):
                patches.enter_context(
                    mock.patch.object(module, "forward", lambda query, **_: (query, None))
                )
        for call in calls(model, config):
            seen.clear()
            try:
                call()
            except ReachedLastLayer:
                return {index: heads.double() for index, heads in seen.items()}
            except Exception as error:  # It takes another shape.
                errors.append(error)
    raise RuntimeError(f"the tower took no image: {errors}")


def stop_rotating(model: nn.Module) -> None:
    """With new tensors, since EfficientLoFTR remembers the angles of the old ones."""
    for rotary in filter(is_rotary, model.modules()):
        for name, buffer in list(rotary.named_buffers()):
            setattr(rotary, name, torch.full_like(buffer, 1 if buffer.is_complex() else 0))


def grids(config: PreTrainedConfig) -> list[tuple[int, int]]:
    """The grids that a layer may see. No two have the same number of patches."""
    found = [(ROWS, COLUMNS), (2 * ROWS, 2 * COLUMNS), (30, 18)]
    if config.model_type in FIXED_IMAGE_SIZE:
        found.append((config.image_size // config.patch_size,) * 2)
    if config.model_type == "sam3_vit_model":
        found.append((config.window_size,) * 2)
    return found


class Tower:
    """Each layer's queries, before and after the tower's own RoPE."""

    def __init__(self, config: PreTrainedConfig) -> None:
        self.config = config
        if hasattr(config, "window_size") and config.model_type != "sam3_vit_model":
            config.window_size = 14 * 16 * 8  # One window, so that the tokens keep their order.
        if config.model_type in ("eomt_dinov3", "sam3_vit_model"):  # Their images are large.
            config.hidden_size //= config.num_attention_heads
            config.num_attention_heads, config.intermediate_size = 1, 1
        if config.model_type in HAVE_MEMORY:
            config.memory_attention_rope_feat_sizes = [COLUMNS, ROWS]
        # EoMT's loss, which is never run, asks for SciPy.
        config_class: type = type(config)
        with mock.patch.object(modeling_module(config_class), "requires_backends", create=True):
            model = build(config)
        assert model is not None
        for module in model.modules():
            if "position_ids" in module._buffers and not hasattr(module, "patch_embedding"):
                fill_tables(model, module)
        layers = layers_of(model.memory_attention if config.model_type in HAVE_MEMORY else model)
        self.layers = len(layers)
        self.has_table = config.model_type not in HAVE_MEMORY and any(
            LEARNED_TABLE.search(name) for name, _ in model.named_parameters()
        )
        with torch.no_grad():
            self.after = queries(model, layers, config)
            stop_rotating(model)
            self.before = {i: heads[-1:] for i, heads in queries(model, layers, config).items()}

    def layer_difference(self, probe: Probe, ours: Answer, index: int) -> str | None:
        before, after = self.before[index], self.after[index]
        if not ours["layers"][index]["rope"]:
            return None if torch.equal(after, before.expand_as(after)) else "it has a RoPE"
        if self.config.model_type in PERMUTED_ON_LOAD:
            before, after = interleaved(before), interleaved(after)
        rows, cols = max(
            (grid for grid in grids(self.config) if grid[0] * grid[1] <= len(after)),
            key=lambda grid: grid[0] * grid[1],
        )
        answer = probe.ask("rotate_image", layer=index, rows=rows, cols=cols, head=before.tolist())
        if "refusal" in answer:
            return str(answer["refusal"])
        outputs = torch.tensor(answer["rows"], dtype=torch.float64)
        if outputs.shape != after.shape:
            return f"its queries are {list(after.shape)}, not {list(outputs.shape)}"
        first = 1 if "class_pos_emb" in ours["unapplied"] else 0
        error = float((outputs - after)[first:].abs().max() / after.abs().max())
        return None if error <= TOLERANCE else f"an image's queries differ by {error:.2g}"

    def difference(self, probe: Probe, ours: Answer) -> str | None:
        if len(ours["layers"]) != self.layers:
            return f"there are {self.layers} layers, not {len(ours['layers'])}"
        if self.has_table != ("position_embedding" in ours["unapplied"]):
            return f"it has {'a' if self.has_table else 'no'} learned table"
        for index, layer in enumerate(ours["layers"]):
            if layer["rope"] and index not in self.after:
                return f"layer {index} has no attention, and so no RoPE"
        for index, after in self.after.items():
            repeats = index - 1 in self.after and ours["layers"][index] == ours["layers"][index - 1]
            if repeats and torch.equal(after, self.after[index - 1]):
                continue
            if fault := self.layer_difference(probe, ours, index):
                return f"layer {index}: {fault}"
        return None
