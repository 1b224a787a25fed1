"""Prompts of text, images and video, numbered by each Qwen-VL model's own `get_rope_index`."""

import random
from collections.abc import Iterator
from typing import Any

import torch
from case import Case
from transformers import AutoConfig, AutoModel

Piece = dict[str, Any]  # prompts.cpp gives the keys
TEXT, IMAGE, VIDEO = 0, 1, 2  # the values of mm_token_type_ids


def text(tokens: int) -> Piece:
    return {"text": tokens}


def image(height: int, width: int) -> Piece:
    return {"type": IMAGE, "grid_thw": (1, height, width)}


def video(frames: int, height: int, width: int, fps: float) -> Piece:
    """The processor puts two of the sampled frames into one of the grid's."""
    return {"type": VIDEO, "grid_thw": (frames, height, width), "second_per_grid_t": 2 / fps}


def weightless(model_type: str, **vision: int) -> Any:
    config = AutoConfig.for_model(
        model_type, text_config={"num_hidden_layers": 1}, vision_config={"depth": 1, **vision}
    )
    with torch.device("meta"):
        return AutoModel.from_config(config)


def as_tokenized(model_type: str, prompt: list[Piece]) -> Iterator[Piece]:
    """Only Qwen2.5-VL counts seconds. Qwen3-VL writes a timestamp, as text, before each frame."""
    for piece in prompt:
        if piece.get("type") != VIDEO or model_type == "qwen2_5_vl":
            yield piece
        elif model_type == "qwen2_vl":
            yield {"type": VIDEO, "grid_thw": piece["grid_thw"]}
        else:
            frames, height, width = piece["grid_thw"]
            for frame in range(frames):
                timestamp = f"<{frame * piece['second_per_grid_t']:.1f}"
                yield text(len(timestamp) + 3)  # with " seconds", ">" and <|vision_start|>
                yield {"type": VIDEO, "grid_thw": (1, height, width)}
                yield text(1)  # <|vision_end|>


def own_ids(model: Any, prompt: list[Piece], pieces: list[Piece]) -> torch.Tensor:
    """3 x (tokens + 1), where the last token is the first that is decoded."""
    merge = model.config.vision_config.spatial_merge_size
    types: list[int] = []
    mask: list[int] = []
    for piece in pieces:
        if "grid_thw" in piece:
            frames, height, width = piece["grid_thw"]
            flags = [1] * (frames * height * width // merge**2)
        else:
            flags = piece.get("mask") or [1] * piece["text"]
        mask += flags
        types += [piece.get("type", TEXT)] * len(flags)

    def listed(kind: int, key: str) -> torch.Tensor | None:
        values = [piece[key] for piece in prompt if piece.get("type") == kind]
        return torch.tensor(values) if values else None

    ids, delta = model.get_rope_index(
        torch.zeros(1, len(types), dtype=torch.long),
        mm_token_type_ids=torch.tensor([types]),
        image_grid_thw=listed(IMAGE, "grid_thw"),
        video_grid_thw=listed(VIDEO, "grid_thw"),
        second_per_grid_ts=listed(VIDEO, "second_per_grid_t"),
        attention_mask=torch.tensor([mask]),
    )
    return torch.cat([ids[:, 0], (sum(mask) + delta).expand(3, 1)], dim=1)


def compared(model: Any, name: str, prompt: list[Piece], recorded: bool = False) -> Case:
    model_type, vision = model.config.model_type, model.config.vision_config
    pieces = list(as_tokenized(model_type, prompt))
    inputs = {"spatial_merge_size": vision.spatial_merge_size, "pieces": pieces}
    if model_type == "qwen2_5_vl":
        inputs["tokens_per_second"] = vision.tokens_per_second
        name += f", {vision.tokens_per_second} tokens per second"
    return Case(
        f"{model_type}: {name}", "prompt", inputs, own_ids(model, prompt, pieces), 0, recorded
    )


def sampled_videos(count: int) -> list[Piece]:
    """The rates that result from taking some frames out of videos of any length."""
    dice = random.Random(0)
    prompt = []
    for _ in range(count):
        frames = dice.randint(2, 120)
        fps = 2 * frames / dice.randint(2 * frames, 9000) * dice.choice((24, 25, 29.97, 30, 60))
        prompt += [text(2), video(frames, 2, 2, fps)]
    return prompt


def cases() -> Iterator[Case]:
    timed = [weightless("qwen2_5_vl", tokens_per_second=rate) for rate in (2, 25)]
    for model in (weightless("qwen2_vl"), timed[0], weightless("qwen3_vl")):
        mixed = [text(3), image(4, 6), text(2), video(5, 2, 4, 1.5), text(2), image(6, 2), text(1)]
        yield compared(model, "images and a video", mixed, recorded=True)
        padded = [{"mask": [0, 0, 1, 1]}, image(2, 6), text(1)]
        yield compared(model, "left padding", padded, recorded=True)
        yield compared(model, "text alone", [text(9)])
        yield compared(model, "an image alone", [image(98, 146)])
        yield compared(model, "ends on a video", [text(4), video(12, 4, 6, 2)])
        long = [text(15), video(384, 8, 12, 0.4), text(7), video(3, 20, 36, 30), text(30)]
        yield compared(model, "a long and a short video", long)
    for model in timed:
        yield compared(model, "200 frame rates", sampled_videos(200))
    # The last frame's time is 39.99999... in double, and 40 in float.
    yield compared(timed[0], "a time that float rounds up", [video(38, 2, 2, 3.7)], recorded=True)
