"""Streams a checkpoint's greedy answer to a prompt, or its continuation if it is no chat model."""

import argparse
import sys
from contextlib import closing

import bridge
from tokenizers.decoders import DecodeStream
from transformers import PreTrainedTokenizerBase


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="examples/run generate", description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default=bridge.LLAMA, help="a folder, or a Hugging Face name")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate (128)")
    parser.add_argument("--plain", action="store_true", help="leave out the chat template")
    arguments = parser.parse_args()
    if not arguments.prompt:
        parser.error("the prompt is empty")
    return arguments


def as_chat(tokenizer: PreTrainedTokenizerBase, prompt: str) -> list[int]:
    turns = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)


def main() -> None:
    arguments = parse_arguments()
    folder = bridge.model_folder(arguments.model)
    tokenizer = bridge.load_tokenizer(folder)
    if tokenizer.chat_template and not arguments.plain:
        prompt, shown, context = as_chat(tokenizer, arguments.prompt), "", []
    else:
        prompt = tokenizer.encode(arguments.prompt)
        shown, context = arguments.prompt, prompt

    # A character may span several tokens, and DecodeStream holds them until it is whole.
    text = DecodeStream(ids=context, skip_special_tokens=True)
    with closing(bridge.stream("generate", folder, arguments.tokens, prompt)) as lines:
        for token in map(int, lines):
            if token == tokenizer.eos_token_id:
                break
            print(shown, text.step(tokenizer.backend_tokenizer, token) or "", sep="", end="")
            sys.stdout.flush()
            shown = ""
    print(shown)


if __name__ == "__main__":
    main()
