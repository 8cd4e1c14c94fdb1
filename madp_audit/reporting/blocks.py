"""What a report is made of. Every string here is plain text; the HTML and Markdown writers escape it."""

from collections.abc import Sequence
from dataclasses import dataclass

from madp_audit.reporting.charts import Chart

_SYMBOLS = {
    "verified": "✓",
    "supported": "✓",
    "violated": "✗",
    "contradicted": "✗",
    "misdeclared": "≠",
    "not_refuted": "○",
    "mixed": "±",
}


@dataclass(frozen=True)
class Badge:
    """A verdict as a symbol and a word, so that colour is never the only signal."""

    verdict: str

    @property
    def word(self) -> str:
        return self.verdict.replace("_", " ")

    def __str__(self) -> str:
        return f"{_SYMBOLS.get(self.verdict, '?')} {self.word}"


@dataclass(frozen=True)
class Link:
    text: str
    anchor: str


Inline = str | Badge | Link


@dataclass(frozen=True)
class Paragraph:
    text: str
    label: str = ""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    label: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Inline]]
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    charts: Sequence[Chart]


@dataclass(frozen=True)
class Headline:
    """One line of the first screen: a claim, its verdict, and what to do."""

    badge: Badge
    title: Link
    text: str
    advice: str = ""


@dataclass(frozen=True)
class Details:
    """Folded on a screen, open on paper."""

    summary: Sequence[Inline]
    blocks: Sequence["Block"]
    unfolded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    anchor: str
    blocks: Sequence["Block"]


Block = Paragraph | Bullets | Code | Table | Gallery | Headline | Details | Section


@dataclass(frozen=True)
class Page:
    title: str
    summary: str
    blocks: Sequence[Block]
