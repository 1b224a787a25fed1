"""Runs a model up to the product of queries and keys, and records what its RoPE did to them."""

import contextlib
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from grid_order import GridOrder, grid_order
from torch import nn
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedConfig
from weightless import (
    build,
    folder_source,
    is_attention,
    is_rotary,
    layers_of,
    modeling_module,
    noise,
)

# A token's position on up to three axes. One more token follows, which sets the length.
POSITIONS = [[0, 0, 0], [1, 5, 2], [17, 3, 40], [211, 500, 97], [500, 64, 333], [8, 301, 450]]
TOKENS = len(POSITIONS) + 1
SHORTEST_LENGTH = 501

LAYERS_RETURN_PAIRS = {
    *("bamba", "chameleon", "falcon", "falcon_h1", "glm_moe_dsa", "gpt_neox_japanese", "hy_v4"),
    *("hy_v4_vl_text", "kolibri1_1", "roformer", "zaya"),
}
LEARNED_TABLE = re.compile(r"(?<!class_)pos(ition(al)?)?_?emb")
# These hold their image and audio encoders, which have configs of their own.
HOLD_OTHER_MODELS = {"idefics", "phi4_multimodal"}


@dataclass
class Observation:
    """One layer's first query and key heads, as tokens x channels, before and after RoPE."""

    model_type: str
    layer_type: str | None
    before: tuple[torch.Tensor, torch.Tensor]
    after: tuple[torch.Tensor, torch.Tensor]
    axes: int
    frequencies: torch.Tensor | None
    attention_factor: float
    softmax_scale_factor: float

    @property
    def rotates(self) -> bool:
        return not torch.equal(self.before[1], self.after[1])


@dataclass
class Stack:
    layers: int
    observations: dict[int, Observation]
    without_attention: list[int]
    has_table: bool
    has_indexer: bool


class ReachedScores(BaseException):
    """Ends the forward pass at the attention scores."""

    def __init__(self, query: torch.Tensor, key: torch.Tensor) -> None:
        # DeepSeek-V4 puts compressed keys after the tokens' own.
        key = key[..., :TOKENS, :] if key.shape[-2] > TOKENS == query.shape[-2] else key
        self.heads = [x.reshape(-1, TOKENS, x.shape[-1])[0, :-1].double() for x in (query, key)]


def stop_at(attention: nn.Module, attend: Callable[..., Any]) -> Callable[..., Any]:
    def replacement(module: nn.Module, query: Any, key: Any, *args: Any, **kwargs: Any) -> Any:
        if module in attention.modules():
            raise ReachedScores(query, key)
        return attend(module, query, key, *args, **kwargs)

    return replacement


class StopAtProduct(TorchFunctionMode):
    """For older models, which multiply queries by keys in line."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ in ("matmul", "__matmul__", "baddbmm"):
            left, right = args[-2:]
            if left.shape[-2] == right.shape[-1] == TOKENS and left.shape[-1] > 1:
                raise ReachedScores(left, right.transpose(-1, -2))
        return func(*args, **(kwargs or {}))


def in_input_order(apply: Callable[..., Any]) -> Callable[..., Any]:
    """DeepSeek's interleaved RoPE returns even channels, then odd ones, which no score can tell."""
    return lambda *args, **kwargs: [
        torch.stack(x.chunk(2, dim=-1), dim=-1).flatten(-2) for x in apply(*args, **kwargs)
    ]


def call_with(function: nn.Module, **offered: Any) -> Any:
    """Passes the offered arguments that the module names, and None for others that it needs."""
    arguments = {
        name: offered.get(name)
        for name, parameter in inspect.signature(type(function).forward).parameters.items()
        if name != "self"
        and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        and (name in offered or parameter.default is parameter.empty)
    }
    return function(**arguments)


class Driver:
    """Drives one model, at positions of our choosing."""

    def __init__(self, config: PreTrainedConfig, model: nn.Module) -> None:
        self.config = config
        config_class: type = type(config)
        self.code = modeling_module(config_class)
        self.source = folder_source(config_class)
        decoder = getattr(model, "decoder", model)
        self.model = decoder if any(map(is_rotary, decoder.modules())) else model
        self.layers = layers_of(self.model)
        self.rotaries = list(filter(is_rotary, self.model.modules()))
        self.positions = torch.zeros(TOKENS, 3, dtype=torch.long)
        self.axes = 1
        self.tables: dict[str | None, tuple[torch.Tensor | None, float]] = {}
        """The frequencies and the magnitude last computed, by the name of their RoPE."""
        self.order: GridOrder | None = None
        if getattr(self.rotaries[0], "rope_type", None) == "axial":
            self.order = grid_order(self.model, self.rotaries[0])
        for rotary in self.rotaries:
            if not is_attention(rotary):
                rotary.forward = self.at_our_positions(rotary)

    def at_our_positions(self, rotary: nn.Module) -> Callable[..., Any]:
        forward = rotary.forward

        def replacement(*args: Any, **kwargs: Any) -> Any:
            arguments = inspect.signature(forward).bind(*args, **kwargs).arguments
            theirs = arguments.get("position_ids")
            if theirs is not None and TOKENS not in theirs.shape:
                return forward(**arguments)  # DeepSeek-V4's compressed keys.
            if theirs is None:
                ours = self.positions[:, 0]
            elif self.order:
                self.axes = len(self.order.coordinates)
                ours = self.positions[:, self.order.coordinates]
            else:
                self.axes = theirs.shape[0]
                ours = self.positions.T[: self.axes].reshape(theirs.shape)
            result = forward(**{**arguments, "position_ids": ours})
            # The first token is at position 0, where a cosine is the magnitude and a sine is 0.
            tables = result if isinstance(result, tuple) else (result,)
            firsts = [table.reshape(-1, table.shape[-1])[0].abs().max() for table in tables]
            name = arguments.get("layer_type")
            frequencies = getattr(rotary, f"{name}_inv_freq", getattr(rotary, "inv_freq", None))
            if rotary is getattr(self.model, "rotary_emb_unscaled", None):
                name = "unscaled"
            self.tables[name] = (frequencies, float(max(firsts)))
            return result

        return replacement

    def forward(self, attention: nn.Module, layer_type: str | None) -> None:
        """Runs the whole model if it takes embeddings, and else one attention layer."""
        width = getattr(self.config, "embed_dim", None) or self.config.hidden_size
        x = noise(width).expand(1, TOKENS, width).clone()
        ids = self.positions[None, :, 0]
        takes = inspect.signature(self.model.forward).parameters
        if "inputs_embeds" in takes and self.config.model_type != "idefics":  # It wants images too.
            # Some models have no rotary module to patch, and some also scale queries by position.
            needs_ids = is_attention(self.rotaries[0]) or re.search(
                r"(attn_scale|attention_scaling)\(\s*position", self.source
            )
            call_with(
                self.model,
                inputs_embeds=x,
                position_ids=ids if needs_ids else None,
                encoder_hidden_states=x,
                patch_embeds=x,
                use_cache=False,
            )
            return
        rotary = self.rotaries[0]
        if self.config.model_type == "neomme":
            ids = self.positions.T[:2, None]
        packed = "cu_seqlens" in inspect.signature(attention.forward).parameters
        call_with(
            attention,
            hidden_states=x[0] if packed else x,
            position_ids=ids,
            position_embeddings=call_with(rotary, x=x, position_ids=ids, layer_type=layer_type),
            context_hidden_states=x[:, :0],
            cu_seqlens=torch.tensor([0, TOKENS]),
        )

    @contextlib.contextmanager
    def patched_for(self, index: int, attention: nn.Module) -> Iterator[None]:
        with contextlib.ExitStack() as patches:

            def patch(owner: Any, name: str, value: Any) -> None:
                patches.enter_context(mock.patch.object(owner, name, value))

            for layer in list(self.layers)[:index]:
                patch(layer, "forward", self.skip_layer)
            if attend := getattr(self.code, "eager_attention_forward", None):
                patch(self.code, attend.__name__, stop_at(attention, attend))
            else:
                patches.enter_context(StopAtProduct())
            if apply := getattr(self.code, "apply_rotary_pos_emb_interleave", None):
                patch(self.code, apply.__name__, in_input_order(apply))
            yield

    def skip_layer(self, *args: Any, **kwargs: Any) -> Any:
        x = args[0] if args else kwargs["hidden_states"]
        return (x, None) if self.config.model_type in LAYERS_RETURN_PAIRS else x

    def heads_at(self, positions: list[list[int]], index: int, attention: nn.Module) -> Any:
        self.positions = torch.tensor(positions)
        try:
            with self.patched_for(index, attention):
                self.forward(attention, self.layer_type(index))
        except ReachedScores as reached:
            return tuple(reached.heads)
        raise RuntimeError("the forward pass computed no attention scores")

    def observe(self, index: int, attention: nn.Module, length: int) -> Observation:
        last = [length - 1] * 3
        before = self.heads_at([*[[0] * 3] * len(POSITIONS), last], index, attention)
        origin = self.order.origin if self.order else 0
        positions = [[origin + value for value in token] for token in POSITIONS]
        after = self.heads_at([*positions, last], index, attention)
        layer_type = self.layer_type(index)
        name = getattr(attention, "rope_layer_type", layer_type)
        if hasattr(self.model, "rope_types"):
            name = self.model.rope_types[index]
        frequencies, magnitude = self.tables.get(name) or self.tables.get(None, (None, 1.0))
        latent = hasattr(attention, "qk_rope_head_dim")
        width = before[0].shape[1]
        return Observation(
            model_type=self.config.model_type,
            layer_type=layer_type,
            before=before,
            after=after,
            axes=self.axes,
            frequencies=frequencies,
            attention_factor=magnitude,
            softmax_scale_factor=attention.scaling * width**0.5 if latent else 1.0,
        )

    def layer_type(self, index: int) -> str | None:
        types = getattr(self.config, "layer_types", None)
        return types[index] if types else None


@torch.no_grad()
def observe(config: PreTrainedConfig, length: int, every_layer: bool) -> Stack | None:
    """Each attention layer, or just up to the first of each type that rotates. None: no RoPE."""
    model = build(config)
    if model is None:
        return None
    driver = Driver(config, model)
    stack = Stack(
        # HRM passes through its layers many times.
        layers=config.num_hidden_layers if config.model_type == "hrm_text" else len(driver.layers),
        observations={},
        without_attention=[],
        has_table=config.model_type not in HOLD_OTHER_MODELS
        and any(LEARNED_TABLE.search(name) for name, _ in driver.model.named_parameters()),
        has_indexer=any(
            "Indexer" in type(module).__name__
            and "apply_rot" in inspect.getsource(type(module).forward)
            for module in driver.model.modules()
        ),
    )
    for index, layer in enumerate(driver.layers):
        attention = next(filter(is_attention, layer.modules()), None)
        seen = stack.observations.values()
        if attention is None or driver.layer_type(index) == "linear_attention":
            stack.without_attention.append(index)
        elif every_layer or not any(
            other.layer_type == driver.layer_type(index) and other.rotates for other in seen
        ):
            stack.observations[index] = driver.observe(index, attention, length)
    return stack
