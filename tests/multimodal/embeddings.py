"""Timestep embeddings from diffusers, and resized grids from PyTorch and transformers."""

from collections.abc import Iterator
from itertools import product

import torch
from case import Case, uniform
from diffusers import FluxTransformer2DModel
from diffusers.models import embeddings
from diffusers.models.transformers.transformer_qwenimage import QwenTimestepProjEmbeddings
from transformers import Dinov2Model, Qwen3VLVisionConfig, Qwen3VLVisionModel
from transformers.models.siglip2.modeling_siglip2 import Siglip2VisionEmbeddings

Grid = tuple[int, int]


def angle_tolerance(largest_angle: float) -> float:
    """diffusers rounds a frequency, the angle and the scaled angle to float. posenc does not."""
    return 5e-7 + 3e-7 * largest_angle


def timestep_options() -> Iterator[Case]:
    ranges = [(10000, 1.0, 999.0), (10000, 1000.0, 0.9815), (256, 0.25, 7.5)]
    for dim, flip, shift, (period, scale, last) in product(
        (2, 3, 7, 8, 257, 320), (False, True), (0, 1, 0.5, -2), ranges
    ):
        if shift >= dim // 2:  # diffusers gives NaN, and posenc an error
            continue
        steps = torch.tensor([0, last / 3, last])
        options = {
            "flip_sin_to_cos": flip,
            "downscale_freq_shift": shift,
            "scale": scale,
            "max_period": period,
        }
        yield Case(
            f"Timesteps {dim}, flip {flip}, shift {shift}, scale {scale}, period {period}",
            "timesteps",
            {"num_channels": dim, "steps": steps.tolist(), **options},
            embeddings.get_timestep_embedding(steps, dim, **options),
            angle_tolerance(last * scale),
            recorded=(dim, flip, shift, period) in {(7, True, 0, 256), (8, False, 0.5, 256)}
            or (dim, flip, shift, scale) == (7, True, 1, 1000),
        )


def flux_timesteps(steps: torch.Tensor) -> torch.Tensor:
    """The factor of 1000 is in the model's forward, so a tiny model is run."""
    model = FluxTransformer2DModel(
        in_channels=4,
        num_layers=0,
        num_single_layers=0,
        attention_head_dim=6,
        num_attention_heads=1,
        joint_attention_dim=4,
        pooled_projection_dim=4,
        axes_dims_rope=(2, 2, 2),
    )
    seen: list[torch.Tensor] = []
    model.time_text_embed.time_proj.register_forward_hook(lambda _m, _i, out: seen.append(out))
    token, ids = torch.zeros(len(steps), 1, 4), torch.zeros(1, 3)
    model(token, token, token[:, 0], timestep=steps, img_ids=ids, txt_ids=ids)
    return seen[0]


def timestep_models() -> Iterator[Case]:
    tolerance = angle_tolerance(1000)
    steps = torch.tensor([0, 0.25, 17, 981.5, 1000])
    sd3 = embeddings.CombinedTimestepTextProjEmbeddings(4, 4).time_proj
    yield Case("SD3 timesteps", "usual_timesteps", {"steps": steps.tolist()}, sd3(steps), tolerance)
    times = steps / 1000
    inputs = {"steps": times.tolist()}
    qwen_image = QwenTimestepProjEmbeddings(4).time_proj
    yield Case("Qwen-Image timesteps", "unit_timesteps", inputs, qwen_image(times), tolerance)
    flux = flux_timesteps(times)
    yield Case("FLUX timesteps", "unit_timesteps", inputs, flux, tolerance)
    one = {"steps": times[3:4].tolist()}
    yield Case("FLUX at one time", "unit_timesteps", one, flux[3:4], tolerance, recorded=True)


def interpolated(old: Grid, new: list[Grid], recorded: bool) -> Iterator[Case]:
    """PyTorch runs in double here, so that its own rounding hides nothing."""
    table = uniform(old[0] * old[1], 1 if recorded else 2)
    # Channels last, as the models have it. With channels first, PyTorch 2.13 wrongly repeats one
    # row when it antialiases to a single column.
    image = table.double().reshape(1, *old, -1).permute(0, 3, 1, 2)
    for mode, corners, antialias in product(("bilinear", "bicubic"), (False, True), (False, True)):
        options = {"mode": mode, "align_corners": corners, "antialias": antialias}
        images = [torch.nn.functional.interpolate(image, size, **options) for size in new]
        yield Case(
            f"{mode} from {old} to {len(new)} grids, corners {corners}, antialias {antialias}",
            "interpolate",
            {"table": table, "from": old, "to": new, **options},
            torch.cat([resized[0].flatten(1).T for resized in images]),
            2e-7,
            recorded,
        )


def qwen3_vl(side: int, frames: int, new: Grid, merge: int, recorded: bool = False) -> Case:
    config = Qwen3VLVisionConfig(
        depth=1,
        hidden_size=4,
        intermediate_size=4,
        num_heads=1,
        out_hidden_size=4,
        in_channels=1,
        patch_size=1,
        temporal_patch_size=1,
        spatial_merge_size=merge,
        num_position_embeddings=side * side,
        deepstack_visual_indexes=[],
    )
    tower = Qwen3VLVisionModel(config)
    table = uniform(side * side, 4)
    tower.pos_embed.weight.copy_(table)
    # Black patches then embed to zero, so the first block is handed the position rows alone.
    tower.patch_embed.proj.bias.zero_()
    seen: list[torch.Tensor] = []
    tower.blocks[0].register_forward_pre_hook(lambda _m, given: seen.append(given[0]))
    tower(torch.zeros(frames * new[0] * new[1], 1), torch.tensor([[frames, *new]]))
    inputs = {"table": table, "from": (side, side), "to": new, "frames": frames, "merge": merge}
    name = f"Qwen3-VL from {side} to {frames} x {new}, merge {merge}"
    return Case(name, "qwen3_vl", inputs, seen[0], coordinate_tolerance(side), recorded)


def coordinate_tolerance(side: int) -> float:
    """The models round two coordinates below `side` to float, and neighbours differ by up to 2."""
    return 3e-7 * side


def siglip2(side: int, new: Grid, length: int, recorded: bool = False) -> Case:
    table = uniform(side * side, 2)
    expected = Siglip2VisionEmbeddings.resize_positional_embeddings(
        table.reshape(side, side, -1), torch.tensor([new]), length
    )
    mask = [int(patch < new[0] * new[1]) for patch in range(length)]
    inputs = {"table": table, "from": (side, side), "to": new, "pixel_attention_mask": mask}
    name = f"SigLIP 2 from {side} to {new}, padded to {length}"
    return Case(name, "siglip2", inputs, expected, coordinate_tolerance(side), recorded)


def dinov2_small() -> Iterator[Case]:
    model = Dinov2Model.from_pretrained("facebook/dinov2-small")
    table = model.embeddings.position_embeddings[0]
    patch = model.config.patch_size
    side = model.config.image_size // patch
    for rows, cols in ((16, 16), (23, 45), (side, side)):
        tokens = torch.zeros(1, 1 + rows * cols, table.shape[1])
        yield Case(
            f"facebook/dinov2-small to {rows} x {cols}",
            "dinov2",
            {"table": table, "from": (side, side), "to": (rows, cols)},
            model.embeddings.interpolate_pos_encoding(tokens, rows * patch, cols * patch),
            1e-6,
        )


def cases() -> Iterator[Case]:
    yield from timestep_options()
    yield from timestep_models()
    yield from interpolated((5, 3), [(2, 4), (7, 2), (1, 2)], recorded=True)
    sides = (1, 2, 3, 5, 8, 16, 37)
    for old in ((1, 1), (1, 5), (5, 1), (2, 2), (3, 8), (16, 16), (37, 5)):
        yield from interpolated(old, list(product(sides, sides)), recorded=False)
    yield qwen3_vl(3, 2, (2, 4), 2, recorded=True)
    for frames, new, merge in (
        (1, (48, 48), 2),
        (1, (34, 60), 2),
        (3, (2, 90), 2),
        (1, (6, 9), 3),
        (2, (1, 7), 1),
    ):
        yield qwen3_vl(48, frames, new, merge)
    yield siglip2(4, (2, 5), 12, recorded=True)
    for new in ((16, 16), (13, 19), (1, 200), (200, 1), (5, 7), (27, 37)):
        yield siglip2(16, new, 1024)
    yield from dinov2_small()
