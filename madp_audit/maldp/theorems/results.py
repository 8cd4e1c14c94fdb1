"""What the theorem checks give back, as plain values that are ready to store or draw, and as text."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from madp_audit.documents import plain
from madp_audit.presentation import Presentable
from madp_audit.text import aligned, upper_text


class Support(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Interval:
    """An estimate with its own two-sided interval at level 1 - alpha."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3g} [{self.low:.3g}, {self.high:.3g}]"


@dataclass(frozen=True)
class Comparison:
    """One effect, tested in both directions. The p-values are after Holm's correction."""

    name: str
    effect: Interval
    predicted: float | None  # the same effect, as the talk's bound has it
    p_for: float
    p_against: float
    verdict: Support
    refusal: str = ""  # why it was not tested, if it was not


@dataclass(frozen=True)
class Check:
    """The verdict on one claim in one setting."""

    id: str
    setting: str
    verdict: Support
    finding: str
    measure: str  # what the comparisons' effects are
    comparisons: tuple[Comparison, ...]
    control: bool = False  # our own question: the talk claims nothing for this setting
    measured: str = ""  # the finding's figures, without the reason for an open verdict


@dataclass(frozen=True)
class Curve:
    """Measured means with their intervals, or a prediction, which has none."""

    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...]
    x_log: bool = True
    y_log: bool = True


@dataclass(frozen=True)
class Cell:
    dim: int
    horizon: int
    winner: str  # "gaussian", "laplace" or "undecided"
    ratio: Interval  # Gaussian regret over Laplace regret
    quieter: str  # the noise with the smaller variance


@dataclass(frozen=True)
class WinnerMap:
    title: str
    caption: str
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Topic:
    """One claim of the talk or one question of ours, with its verdicts and the measurements behind them."""

    id: str
    title: str
    claim: str
    checks: tuple[Check, ...]
    plots: tuple[Plot, ...] = ()
    maps: tuple[WinnerMap, ...] = ()
    tables: tuple[ResultTable, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ours(self) -> bool:
        return all(check.control for check in self.checks)


@dataclass(frozen=True, kw_only=True, repr=False)
class Theorems(Presentable):
    topics: tuple[Topic, ...]
    method: tuple[str, ...]
    quick: bool
    seed: int
    seeds: int
    alpha: float
    design: dict[str, Any] = field(default_factory=dict)

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(check for topic in self.topics for check in topic.checks)

    def _brief(self) -> str:
        counts = Counter(check.verdict for check in self.checks if not check.control)
        return "of the talk's claims: " + ", ".join(f"{counts[verdict]} {verdict}" for verdict in Support)

    def __str__(self) -> str:
        return to_text(self)

    def to_json(self) -> dict[str, Any]:
        claims = [
            {
                "id": check.id,
                "setting": check.setting,
                "verdict": check.verdict,
                "finding": check.finding,
                "source": "ours" if check.control else "talk",
            }
            for check in self.checks
        ]
        return plain({"kind": "theorems", "format_version": 1, "claims": claims, **asdict(self)})


_WIDTH = 110
_INDENT = " " * 16


def to_text(theorems: Theorems, *, details: bool = False) -> str:
    lines, totals = [], []
    for title, ours in (("The talk's claims", False), ("Our own questions", True)):
        topics = [topic for topic in theorems.topics if topic.ours == ours]
        lines += [title.upper(), ""] if topics else []
        lines += [line for topic in topics for line in _topic(topic, details)]
        if counts := Counter(check.verdict for check in theorems.checks if check.control == ours):
            totals.append(f"{title}: " + ", ".join(f"{counts[verdict]} {verdict}" for verdict in Support))
    lines += [_wrapped(sentence, "") for sentence in theorems.method]
    return "\n".join([*lines, "", *totals])


def _topic(topic: Topic, details: bool) -> Iterator[str]:
    yield _wrapped(f"{topic.id}: {topic.claim}", "")
    for check in sorted(topic.checks, key=lambda check: check.control):
        yield f"  {check.verdict:<14}{'Our question: ' * (check.control and not topic.ours)}{check.setting}"
        yield _wrapped(check.finding, _INDENT)
        if details and check.comparisons:
            yield from _comparisons(check)
    for table in topic.tables if details else ():
        yield from ("", f"  {table.title}", *_indented([table.header, *table.rows], "    "))
    yield from (_wrapped(note, "  ") for note in topic.notes)
    yield ""


def _comparisons(check: Check) -> Iterator[str]:
    yield _wrapped(f"Effect: {check.measure}.", _INDENT)
    rows = [
        (
            each.name,
            str(each.effect),
            "" if each.predicted is None else f"{each.predicted:.3g}",
            upper_text(each.p_for, 2),
            upper_text(each.p_against, 2),
            each.verdict,
        )
        for each in check.comparisons
    ]
    yield from _indented([("", "effect", "predicted", "p for", "p against", ""), *rows], _INDENT)


def _indented(rows: Sequence[Sequence[str]], indent: str) -> Iterator[str]:
    return (indent + line for line in aligned(rows))


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
