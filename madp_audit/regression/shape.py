"""The shape of the outputs on one input: which parts they have, and how often.

A part is a column, a key or a kind of exception. Its name is the one that witnesses store, so it keeps its
meaning from release to release. Where parts are too many to list, each count of numbers is a part too.

Types, the order of keys and the wording of a text are not parts. The check fails if the odds of a part at
least doubled, as those of a new one do, or if a part that most outputs had is gone. The test is exact, so a
shape that is random does not fail it. A part must turn up in about 20 of today's draws, which are a quarter
of `samples` on the pair and at most 25,000. Any other change in how often a part turns up has the event
chosen anew.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.regression.fisher import shifts
from madp_audit.regression.strict import Draws, Hits, Strict

_MOST_RUNS = 100
_LONGEST_RUN = 10**7
# A part whose odds rise by less than this factor is a matter of the noise, not of the shape.
_MUCH_MORE_COMMON = 2
_USUAL = 0.5
# Types, the order of keys and single characters are left out: they change without any new release of data.
_COLUMN = re.compile(
    r"(?!.*\.values\(\))"
    r"((len\()?((np\.asarray|bytes|int|float|bool|str|list)\()?y\b|number \d+ in |the number after )"
)
_FACT = re.compile(r"the call raises \w+$|y\b.* has the key ")
_INDEX = re.compile(r"(?<!\d)(0|[1-9]\d{0,8})(?!\d)")


class Run(Strict):
    """`length` parts that `hits` outputs each had. From `name` on, the first number in a name counts up."""

    name: str
    length: Annotated[int, Field(gt=0, le=_LONGEST_RUN)]
    hits: Hits

    def names(self) -> list[str]:
        start, index, end = _split(self.name)
        return [self.name] if index < 0 else [f"{start}{index + step}{end}" for step in range(self.length)]


class Shape(Strict):
    """The outputs had `distinct` parts in all. One that is not listed had at most `unlisted_hits`."""

    draws: Draws
    distinct: Hits
    unlisted_hits: Hits
    parts: list[Run]

    @model_validator(mode="after")
    def _require_possible(self) -> Self:
        if max([self.unlisted_hits, *(run.hits for run in self.parts)]) > self.draws:
            raise ValueError("there are more hits than draws")
        return self

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Shape":
        parts = _count_parts(outcomes)
        runs = sorted(_runs(parts), key=lambda run: (-run[2], len(run[0])))
        unlisted = runs[_MOST_RUNS][2] if len(runs) > _MOST_RUNS else 0
        widths = _count_widths(outcomes) if unlisted else Counter()
        listed = [
            Run(name=name, length=n, hits=hits) for name, n, hits in [*runs[:_MOST_RUNS], *_runs(widths)]
        ]
        return cls(
            draws=len(outcomes), distinct=len(parts) + len(widths), unlisted_hits=unlisted, parts=listed
        )


@dataclass(frozen=True)
class PartChange:
    name: str
    before: int
    before_draws: int
    now: int
    draws: int

    @property
    def reshapes(self) -> bool:
        """Whether the part is new or much more common, or was usual and is gone."""
        old, new = self.before / self.before_draws, self.now / self.draws
        gone = old >= _USUAL and new == 0
        return gone or new * (1 - old) >= _MUCH_MORE_COMMON * old * (1 - new)

    def __str__(self) -> str:
        return (
            f"{self.name} ({self.now:,} of {self.draws:,} outputs; "
            f"in the baseline, {self.before:,} of {self.before_draws:,})"
        )


def changed_parts(before: Shape, outcomes: Outcomes, alpha: float) -> list[PartChange]:
    """The parts whose chance has changed. On an unchanged law there is any with probability at most alpha.

    Given both sets of draws pooled, the parts among them are fixed and every split of the pool is as likely.
    So it is enough to share alpha among the parts that were seen, however many others there could be.
    """
    old = {name: run.hits for run in before.parts for name in run.names()}
    new = _count_parts(outcomes) + (_count_widths(outcomes) if before.unlisted_hits else Counter())
    names = list(old | new)
    counts = [old.get(name, before.unlisted_hits) for name in names]
    level = alpha / (before.distinct + len(new) + 1)
    signs = shifts(counts, before.draws, [new[name] for name in names], len(outcomes), level)
    return [
        PartChange(name, hits, before.draws, new[name], len(outcomes))
        for name, hits, sign in zip(names, counts, signs, strict=True)
        if sign > 0 or (sign < 0 and name in old)  # an unlisted part may have been as rare as it is now
    ]


def _count_parts(outcomes: Outcomes) -> Counter[str]:
    columns, facts = outcomes.column_counts()
    parts = Counter({name: hits for name, hits in columns.items() if _COLUMN.match(name)})
    parts.update({name: hits for name, hits in facts.items() if _FACT.match(name)})
    return parts


def _count_widths(outcomes: Outcomes) -> Counter[str]:
    return Counter(f"a count of {width} numbers" for width in outcomes.widths.tolist())


def _split(name: str) -> tuple[str, int, str]:
    """The text before the first number in a name, that number or -1, and the text after it."""
    found = _INDEX.search(name)
    return (name[: found.start()], int(found[0]), name[found.end() :]) if found else (name, -1, "")


def _runs(parts: Counter[str]) -> Iterator[tuple[str, int, int]]:
    """The first name, the length and the hits of each run. A long vector is a single one."""
    hits_at = {_split(name): hits for name, hits in parts.items()}
    for name, hits in parts.items():
        start, index, end = _split(name)
        if index <= 0 or hits_at.get((start, index - 1, end)) != hits:
            length = 1
            while index >= 0 and hits_at.get((start, index + length, end)) == hits:
                length += 1
            yield name, length, hits
