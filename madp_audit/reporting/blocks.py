"""What a report is made of: blocks and charts as values, apart from how they are written or drawn.

Every string here is plain text, which the HTML and Markdown writers escape.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class LineStyle:
    """How a series is drawn. Each style differs in dash or marker as well as in colour."""

    colour: str
    dash: str = "-"
    marker: str = "o"


# The colours are Okabe and Ito's, which stay apart under colour blindness.
CLAIMED = LineStyle("#000000", "--", "|")
PROVED = LineStyle("#0072b2", "-", "<")
MEASURED = LineStyle("#d55e00", "-.", ">")
REFERENCE = LineStyle("#666666", ":", "x")
LINE_STYLES = (
    LineStyle("#0072b2", "-", "o"),
    LineStyle("#d55e00", "--", "s"),
    LineStyle("#009e73", "-.", "^"),
    LineStyle("#cc79a7", ":", "D"),
    LineStyle("#e69f00", "-", "v"),
    LineStyle("#56b4e9", "--", "P"),
    LineStyle("#000000", "-.", "X"),
    LineStyle("#666666", ":", "*"),
)


@dataclass(frozen=True)
class Series:
    """A line with a band from `low` to `high`, points with error bars, or an area between the two.

    "tiles" are large markers, each with one of `texts` on it. An empty label stays out of the legend.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    line_style: LineStyle
    shape: Literal["line", "marked line", "points", "tiles", "area", "bars"] = "line"
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    limits: tuple[float, float] | None = None
    ticks: Mapping[float, str] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    height: float = 1.9  # of the plotting area, in inches


_SYMBOLS = {
    "verified": "✓",
    "supported": "✓",
    "violated": "✗",
    "overspent": "✗",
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
