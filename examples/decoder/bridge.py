"""Gets a model folder from Hugging Face, and runs the C++ decoder on it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer, PreTrainedTokenizerBase

LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "distilbert/distilgpt2"


def model_folder(model: str) -> Path:
    """The folder that `model` names, on this disk or on Hugging Face."""
    if Path(model).is_dir():
        return Path(model)
    if model.startswith(("/", ".")):
        sys.exit(f"{model}: there is no such folder")
    wanted = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors*"]
    try:
        return Path(snapshot_download(model, allow_patterns=wanted))
    except Exception as error:  # The client passes on those of its HTTP library too.
        sys.exit(f"{model} is not a folder, and could not be fetched from Hugging Face:\n{error}")


def load_tokenizer(folder: Path) -> PreTrainedTokenizerBase:
    # Without its file, transformers would make up an empty tokenizer.
    if not (folder / "tokenizer.json").is_file():
        sys.exit(f"{folder}: there is no tokenizer.json")
    try:
        return AutoTokenizer.from_pretrained(folder)
    except Exception as error:  # tokenizers raises no narrower type.
        sys.exit(f"{folder}: cannot load the tokenizer: {error}")


def command(task: str, folder: Path, argument: int | str) -> list[str]:
    return [os.environ["POSENC_DECODER"], task, str(folder), str(argument)]


def stream(task: str, folder: Path, argument: int | str, ids: Sequence[int]) -> Generator[str]:
    """The decoder's lines as they come. If it fails, it has said why, and the script ends."""
    # A file, because a pipe would break if the decoder refused its arguments before reading.
    with tempfile.TemporaryFile("w+") as words:
        print(*ids, file=words)
        words.seek(0)
        line = command(task, folder, argument)
        with subprocess.Popen(line, stdin=words, stdout=subprocess.PIPE, text=True) as run:
            assert run.stdout
            try:
                yield from run.stdout
                if status := run.wait():
                    sys.exit(status if status > 0 else f"signal {-status} ended the decoder")
            finally:
                run.kill()
