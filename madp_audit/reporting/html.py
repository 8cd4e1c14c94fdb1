"""A page as one HTML file that needs no script and no network."""

from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from madp_audit.reporting.blocks import Page
from madp_audit.reporting.charts import Chart
from madp_audit.text import visible

SIGNATURE = '<meta name="generator" content="madp-audit">'


def to_html(page: Page) -> str:
    environment = Environment(
        loader=PackageLoader("madp_audit.reporting"),
        autoescape=True,
        finalize=_spell_out,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=lambda block: type(block).__name__, image=_image)
    return environment.get_template("page.html").render(page=page, signature=Markup(SIGNATURE)) + "\n"


def _spell_out(value: Any) -> Any:
    return value if isinstance(value, Markup) else visible(str(value))


def _image(chart: Chart) -> Markup:
    """A data URL for a single-quoted attribute. As an image, an SVG can neither run nor load anything."""
    from madp_audit.reporting.drawing import to_svg

    return Markup("data:image/svg+xml," + quote(to_svg(chart), safe=' "<>=/:;,()'))
