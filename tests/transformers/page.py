"""Writes docs/models.md from the results of a walk."""

import collections
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import transformers
from compare import FREQUENCY_TOLERANCE, OUTPUT_TOLERANCE, Outcome, Verdict


@dataclass
class TypeResult:
    model_type: str
    inner_type: str | None
    has_rotary_code: bool
    handled: list[str]
    outcomes: dict[str, Outcome]

    @property
    def as_saved(self) -> Outcome:
        return self.outcomes["as saved"]

    @property
    def is_listed(self) -> bool:
        return self.has_rotary_code or self.as_saved.verdict is not Verdict.REFUSED

    def summary(self) -> str:
        if self.as_saved.verdict is Verdict.REFUSED:
            return f"refused: {self.as_saved.detail}"
        return tally(list(self.outcomes.values()))


def tally(outcomes: list[Outcome]) -> str:
    counts = collections.Counter(outcome.verdict for outcome in outcomes)
    return "; ".join(f"{counts[v]:,} {v.value}" for v in Verdict if counts[v])


def names(types: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in types)


def notes(result: TypeResult) -> str:
    answers = result.as_saved.answers
    found = {
        f"{answers[0]['axes']} position axes": answers[0]["axes"] > 1,
        "partial rotation": any(a["rotary_dim"] < a["head_dim"] for a in answers),
        "needs `.layer_type`": answers[0]["by_layer"],
        "some layers skip RoPE": result.as_saved.some_layers_skip,
        f"needs {names(result.handled)} in `.handled_keys`": bool(result.handled),
    }
    return "; ".join(note for note, holds in found.items() if holds)


def table(headings: list[str], rows: Sequence[tuple[tuple[str, ...], str]]) -> str:
    """One line for each distinct description, with the model types that share it."""
    groups = collections.defaultdict(list)
    for description, model_type in rows:
        groups[description].append(model_type)
    lines = [headings, ["---"] * len(headings)]
    lines += [[*description, names(types)] for description, types in sorted(groups.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def reason(refusal: str) -> str:
    return re.sub(r'^\S*model_type "[^"]*" ', "", refusal)


def write_page(path: Path, results: list[TypeResult]) -> None:
    matching = [r for r in results if r.as_saved.verdict is Verdict.MATCHES]
    refused = [r for r in results if r.as_saved.verdict is Verdict.REFUSED]
    own = [
        ((r.as_saved.answers[0]["pairing"], notes(r)), r.model_type)
        for r in matching
        if not r.inner_type
    ]
    wrappers = [((f"`{r.inner_type}`",), r.model_type) for r in matching if r.inner_type]
    reasons = [((reason(r.as_saved.detail),), r.model_type) for r in refused]
    outcomes = [outcome for result in matching for outcome in result.outcomes.values()]
    path.write_text(f"""\
# Model types

<!-- Written by tests/run transformers. To change the text, edit tests/transformers/page.py. -->

Of the model types with rotary code in transformers {transformers.__version__}, \
[the config reader](config.md) matches
{len(matching)} ({len(own)} models and {len(wrappers)} wrappers around them) and refuses \
{len(refused)}.

`tests/run transformers` builds each model from a config, without weights, and runs its own code up
to the attention scores. posenc must give the same queries and keys (within \
{OUTPUT_TOLERANCE:g} of the
largest value), frequencies ({FREQUENCY_TOLERANCE:g} relative), attention factor and softmax \
factor. No checkpoint is run.

Each matching type is also tried with defaults unwritten, old spellings, each scaling, and other
head widths and rotated shares. Of those {len(outcomes):,} configs, none disagrees:
{tally(outcomes)}.
[Where posenc and transformers differ](config.md#where-posenc-and-transformers-differ), transformers
is given a spelling that it reads correctly.

## Models

The notes describe each type's default config. Where transformers cannot run that,
`tests/transformers/starting_points.py` completes it.

{table(["Pairing", "Notes", "`model_type`"], own)}

## Wrappers

These hold a language model's config, whose own `model_type` decides.

{table(["Default inner type", "`model_type`"], wrappers)}

## Refused

{table(["The model, or its language model", "`model_type`"], reasons)}
""")
