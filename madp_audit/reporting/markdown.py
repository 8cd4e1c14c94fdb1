"""A page as Markdown. Plots are left to the HTML."""

import re
from collections.abc import Iterable, Iterator, Sequence

from madp_audit.reporting import blocks
from madp_audit.reporting.blocks import Block, Inline, Page
from madp_audit.text import visible

SIGNATURE = "<!-- written by madp-audit -->"

# Markup anywhere in a line, then what starts a block or a bare link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@]|^[-+=:]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def markdown_text(text: str) -> str:
    """`text` on one line, such that Markdown shows it as it is, also in a table cell or a heading."""
    line = visible(text).replace("\n", " ").strip()
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def markdown_code(text: str) -> str:
    """A fenced block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{visible(text)}\n{fence}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Inline]]) -> str:
    lines = [[_inline(cell) for cell in row] for row in [header, *rows]]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def to_markdown(page: Page) -> str:
    parts = [f"# {markdown_text(page.title)}", markdown_text(page.summary), *_blocks(page.blocks, 2)]
    return "\n\n".join([*parts, "The plots are in index.html.", SIGNATURE]) + "\n"


def _blocks(content: Sequence[Block], level: int) -> Iterator[str]:
    for block in content:
        match block:
            case blocks.Section(title, _, inner):
                yield f"{'#' * level} {markdown_text(title)}"
                yield from _blocks(inner, level + 1)
            case blocks.Details(summary, inner):
                yield f"{'#' * level} {' '.join(map(_inline, summary))}"
                yield from _blocks(inner, level + 1)
            case blocks.Headline(badge, title, text, advice):
                what_to_do = f" *What to do:* {markdown_text(advice)}" if advice else ""
                yield f"- {_inline(badge)}: **{_inline(title)}.** {markdown_text(text)}{what_to_do}"
            case blocks.Paragraph(text, label):
                yield f"{_label(label)} {markdown_text(text)}".lstrip()
            case blocks.Bullets(items, label) if items:
                yield "\n".join([_label(label), "", *(f"- {markdown_text(item)}" for item in items)]).lstrip()
            case blocks.Code(text):
                yield markdown_code(text)
            case blocks.Table(header, rows, caption):
                yield f"{markdown_text(caption)}\n\n{markdown_table(header, rows)}".lstrip()


def _label(label: str) -> str:
    return f"**{markdown_text(label)}.**" if label else ""


def _inline(item: Inline) -> str:
    if isinstance(item, blocks.Badge):
        return f"**{markdown_text(str(item))}**"
    return markdown_text(item.text if isinstance(item, blocks.Link) else item)
