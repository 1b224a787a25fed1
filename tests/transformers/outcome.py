"""How one config fared."""

import collections
import enum
from dataclasses import dataclass, field

from probe import Answer


class Verdict(enum.Enum):
    MATCHES = "match"
    REFUSED = "refused"
    NO_REFERENCE = "not compared, as the reference cannot run them"
    DEPARTS = "differ for a listed reason"
    WRONG = "wrong"


@dataclass
class Outcome:
    verdict: Verdict
    detail: str = ""
    description: Answer = field(default_factory=dict)


def tally(outcomes: list[Outcome]) -> str:
    counts = collections.Counter(outcome.verdict for outcome in outcomes)
    return "; ".join(f"{counts[v]:,} {v.value}" for v in Verdict if counts[v])
