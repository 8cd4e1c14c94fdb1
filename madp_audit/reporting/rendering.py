"""A page as one HTML file that needs no script and no network, or as Markdown, which leaves out the plots."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from madp_audit.parallel import sweep
from madp_audit.reporting import blocks
from madp_audit.reporting.blocks import Block, Chart, Inline, Page
from madp_audit.text import visible

HTML_SIGNATURE = '<meta name="generator" content="madp-audit">'


def to_html(page: Page, workers: int = 1) -> str:
    """`workers` draw the charts, which is most of the work."""
    from madp_audit.reporting.drawing import to_svg

    charts = list(_charts_in(page.blocks))
    images = dict(zip(map(id, charts), sweep(to_svg, charts, workers=workers), strict=True))
    return _rendered(
        "page.html",
        page=page,
        signature=Markup(HTML_SIGNATURE),
        image=lambda chart: _image(images[id(chart)]),
    )


def _charts_in(content: Sequence[Block]) -> Iterator[Chart]:
    for block in content:
        yield from getattr(block, "charts", ())
        yield from _charts_in(getattr(block, "blocks", ()))


def to_html_summary(badge: blocks.Badge | None, headline: str, content: Sequence[Block]) -> str:
    """A fragment for a notebook, without plots."""
    return _rendered("summary.html", badge=badge, headline=headline, blocks=content)


def _rendered(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("madp_audit.reporting"),
        autoescape=True,
        finalize=_spell_out,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=lambda block: type(block).__name__)
    return environment.get_template(template).render(**values) + "\n"


def _spell_out(value: Any) -> Any:
    return value if isinstance(value, Markup) else visible(str(value))


def _image(svg: str) -> Markup:
    """A data URL for a single-quoted attribute. As an image, an SVG can neither run nor load anything."""
    return Markup("data:image/svg+xml," + quote(svg, safe=' "<>=/:;,()'))


MARKDOWN_SIGNATURE = "<!-- written by madp-audit -->"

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
    return "\n\n".join([*parts, "The plots are in index.html.", MARKDOWN_SIGNATURE]) + "\n"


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
