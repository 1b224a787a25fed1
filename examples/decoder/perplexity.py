"""Perplexity by position, inside and beyond a model's trained length, under each RoPE scaling."""

import argparse
import json
import math
import statistics
import sys
from pathlib import Path

import bridge
from tqdm import tqdm

SCALINGS = ["none", "linear", "ntk", "yarn"]
BANDS = 6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="examples/run perplexity", description=__doc__)
    parser.add_argument("--model", default=bridge.LLAMA, help="a folder, or a Hugging Face name")
    parser.add_argument("--text", type=Path, required=True, help="default: Newton's Opticks")
    parser.add_argument("--tokens", type=int, help="default: 1.5 times the trained length")
    parser.add_argument("--scalings", nargs="+", choices=SCALINGS, default=SCALINGS)
    return parser.parse_args()


def trained_length(folder: Path) -> int:
    path = folder / "config.json"
    try:
        return int(json.loads(path.read_bytes())["max_position_embeddings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path}: expected a RoPE model's max_position_embeddings: {error!r}")


def read_tokens(path: Path, folder: Path, count: int) -> list[int]:
    try:
        text = path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(f"{path}: {error}")
    ids = bridge.load_tokenizer(folder).encode(text, verbose=False)
    if len(ids) < count:
        sys.exit(f"{path} has {len(ids)} tokens, and {count} are needed")
    return ids[:count]


def main() -> None:
    arguments = parse_arguments()
    folder = bridge.model_folder(arguments.model)
    trained = trained_length(folder)
    count = trained * 3 // 2 if arguments.tokens is None else arguments.tokens
    if count < 2 * BANDS:
        sys.exit(f"--tokens must be at least {2 * BANDS}, got {count}")
    ids = read_tokens(arguments.text, folder, count)

    # The token at position p predicts the next, so the last position has no loss.
    bands = [range(count * band // BANDS, count * (band + 1) // BANDS) for band in range(BANDS)]
    print(f"{arguments.model}: trained length {trained}, factor {max(1, count / trained):g}")
    print(f"{'positions':9}", *(f"{f'{b.start}-{b.stop - 1}':>12}" for b in bands), flush=True)
    for scaling in arguments.scalings:
        lines = bridge.stream("losses", folder, scaling, ids)
        progress = tqdm(lines, desc=scaling, total=count - 1, unit="token", leave=False)
        losses = [float(line) for line in progress]
        means = (statistics.fmean(losses[b.start : b.stop]) for b in bands)
        print(f"{scaling:9}", *(f"{math.exp(mean):12.2f}" for mean in means), flush=True)


if __name__ == "__main__":
    main()
