"""Builds any transformers model without its weights, so that its own forward pass can run."""

import functools
import importlib
import inspect
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn
from transformers import MODEL_MAPPING, PreTrainedConfig, PreTrainedModel

ROTARY_CLASS = re.compile(r"Rotary|RopePosition|RoFormerSinusoidal|VJEPA2Rope")

# Their default models hold no module that is named as rotary.
OPTIONAL_OR_LEARNED = ("lightglue", "seamless_m4t", "wav2vec2-bert", "wav2vec2-conformer")

# Models whose constructor does not say which config it takes.
UNANNOTATED_MODELS = {
    "T5GemmaModuleConfig": "T5GemmaEncoder",
}


def borrowed_model(config_class: Any) -> Any:
    """Some types have only a config of their own, and run another type's model."""
    folder = Path(inspect.getfile(config_class)).parent
    if any(folder.glob("modeling_*.py")) or config_class not in MODEL_MAPPING:
        return None
    return MODEL_MAPPING[config_class]


@functools.cache
def folder_source(config_class: type) -> str:
    folder = Path(inspect.getfile(borrowed_model(config_class) or config_class)).parent
    files = [*folder.glob("modeling_*.py"), *folder.glob("configuration_*.py")]
    return "".join(file.read_text() for file in files)


def modeling_module(config_class: type) -> ModuleType:
    name = (borrowed_model(config_class) or config_class).__module__
    return importlib.import_module(name.replace(".configuration_", ".modeling_"))


def is_rotary(module: nn.Module) -> bool:
    """GPT-J and CodeGen have no rotary module: their attention layers hold a sin/cos table."""
    return bool(ROTARY_CLASS.search(type(module).__name__)) or "embed_positions" in module._buffers


def is_attention(module: nn.Module) -> bool:
    name = type(module).__name__
    return name.endswith(("Attention", "MLA")) and not re.search("Cross|Linear|Lightning", name)


def layers_of(model: nn.Module) -> nn.ModuleList:
    """The outermost list of layers that attend."""
    stacks = [
        (name.count("."), stack)
        for name, stack in model.named_modules()
        if isinstance(stack, nn.ModuleList) and any(map(is_attention, stack.modules()))
    ]
    return min(stacks, key=lambda found: found[0])[1]


@functools.cache
def model_classes(config_class: type) -> list[type]:
    """The classes that are built from this config, the barest model first."""
    if not re.search(r"Rotary|rotary_|Rope[A-Z]", folder_source(config_class)):
        return []
    if borrowed := borrowed_model(config_class):
        return [borrowed]

    def takes_config(cls: Any) -> bool:
        parameters = inspect.signature(cls.__init__).parameters
        parameter = parameters.get("config")
        if parameter is None or "PreTrained" in cls.__name__ or "layer_idx" in parameters:
            return False
        if issubclass(cls, PreTrainedModel) and cls.config_class is config_class:
            return True
        return parameter.annotation is config_class and not ROTARY_CLASS.search(cls.__name__)

    module = modeling_module(config_class)
    if name := UNANNOTATED_MODELS.get(config_class.__name__):
        return [getattr(module, name)]
    classes = [
        cls
        for cls in vars(module).values()
        if inspect.isclass(cls) and issubclass(cls, nn.Module) and cls.__module__ == module.__name__
    ]
    return sorted(
        filter(takes_config, classes),
        key=lambda cls: (
            not issubclass(cls, PreTrainedModel),
            "For" in cls.__name__,
            not cls.__name__.endswith("Model"),
        ),
    )


def has_rotary_code(config_class: Any) -> bool:
    """Whether the model of this config holds a rotary module, or would with other settings."""
    if hasattr(config_class, "rope_parameters") or config_class.model_type in OPTIONAL_OR_LEARNED:
        return True
    try:
        return build(config_class()) is not None
    except Exception:  # It cannot be built from defaults, so its source decides.
        return bool(model_classes(config_class))


@functools.cache
def noise(width: int) -> torch.Tensor:
    return torch.rand(width, generator=torch.Generator().manual_seed(width)) * 2 - 1


def project(width: int, x: torch.Tensor) -> torch.Tensor:
    return noise(width).expand(*x.shape[:-1], width).clone()


def give_values(module: nn.Module) -> None:
    """Projections return fixed noise, and other weights are ones that take no memory."""
    if isinstance(module, nn.Linear):
        module.forward = functools.partial(project, module.out_features)
    for name, weight in module._parameters.items():
        if weight is not None:
            ones = torch.ones((), dtype=weight.dtype).expand(weight.shape)
            module._parameters[name] = nn.Parameter(ones, requires_grad=False)
    for name, buffer in module._buffers.items():
        if buffer is not None:
            module._buffers[name] = torch.ones((), dtype=buffer.dtype).expand(buffer.shape)


def fill_tables(model: nn.Module, rotary: nn.Module) -> None:
    """Computes the frequencies the way from_pretrained does, or else the constructor."""
    if not isinstance(model, PreTrainedModel):
        vars(rotary).update(vars(type(rotary)(rotary.config)))
        return
    for tensor in [*rotary.buffers(recurse=False), *rotary.parameters(recurse=False)]:
        tensor.data = tensor.data.clone()
    model._init_weights(rotary)


def build(config: PreTrainedConfig) -> nn.Module | None:
    """The model of this config, or None if it holds no rotary code."""
    config._attn_implementation = "eager"
    config.allow_global_per_layer_attribute_access = True
    if getattr(config, "num_kv_shared_layers", None) == getattr(config, "num_hidden_layers", 0):
        config.num_kv_shared_layers = 0  # An assistant model would take its keys from another.
    config_class: type = type(config)
    for cls in model_classes(config_class):
        with torch.device("meta"):
            model = cls(config)
        rotaries = list(filter(is_rotary, model.modules()))
        if rotaries:
            for module in model.modules():
                give_values(module)
            for rotary in rotaries:
                fill_tables(model, rotary)
            return model.eval()
    return None
