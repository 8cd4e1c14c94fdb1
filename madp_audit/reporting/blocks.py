"""What a report is made of: blocks and charts as values, apart from how they are written or drawn.

Every string here is plain text, which the HTML and Markdown writers escape.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Look:
    """Each look differs from the others in dash or marker as well as in colour."""

    colour: str
    dash: str = "-"
    marker: str = "o"


# The colours are Okabe and Ito's, which stay apart under colour blindness.
CLAIMED = Look("#000000", "--", "|")
PROVED = Look("#0072b2", "-", "<")
MEASURED = Look("#d55e00", "-.", ">")
REFERENCE = Look("#666666", ":", "x")
LOOKS = (
    Look("#0072b2", "-", "o"),
    Look("#d55e00", "--", "s"),
    Look("#009e73", "-.", "^"),
    Look("#cc79a7", ":", "D"),
    Look("#e69f00", "-", "v"),
    Look("#56b4e9", "--", "P"),
    Look("#000000", "-.", "X"),
    Look("#666666", ":", "*"),
)


@dataclass(frozen=True)
class Series:
    """A line with a band from `low` to `high`, points with error bars, or an area between the two.

    "tiles" are large markers, each with one of `texts` on it. An empty label stays out of the legend.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    look: Look
    shape: Literal["line", "marked line", "points", "tiles", "area"] = "line"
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
