"""Charts drawn by matplotlib, each narrow enough to read on a phone."""

import io
import math
import re
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from madp_audit.reporting.blocks import Axis, Chart, Series
from madp_audit.text import visible

_WIDTH = 3.8
_CHARACTER = 0.066  # inches, a little more than the average one
_STYLE = {
    "font.size": 8.5,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "madp-audit",  # the same chart gives the same bytes
}


def to_svg(chart: Chart) -> str:
    drawn = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        _figure(chart).savefig(drawn, format="svg", metadata=metadata)
    return _compact(drawn.getvalue())


def draw_on(axes: Axes | None, chart: Chart) -> Axes:
    """Draw on the user's axis, or on a new one, in their own style."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    with matplotlib.rc_context({"text.parse_math": False}):
        named = {visible(series.label): _draw(axes, series) for series in chart.series}
        named.pop("", None)
        _scale(axes, "x", chart.x)
        _scale(axes, "y", chart.y)
        axes.set_title(chart.title)
        if named:
            axes.legend(named.values(), named.keys())
    return axes


def _figure(chart: Chart) -> Figure:
    # Margins come from the labels' lengths, because a layout engine would double the drawing time.
    labels = [series.label for series in chart.series if series.label]
    columns = max(1, min(3, int(_WIDTH / (0.5 + _CHARACTER * max(map(len, labels), default=0)))))
    top, bottom, right = 0.12 + 0.165 * math.ceil(len(labels) / columns), 0.42, 0.18
    longest_tick = max(map(len, (chart.y.ticks or {0: "0.001"}).values()))
    left = 0.1 + _CHARACTER * longest_tick + (0.2 if chart.y.label else 0)
    height = bottom + chart.height + top

    figure = Figure(figsize=(_WIDTH, height))
    axes = figure.add_axes(
        (left / _WIDTH, bottom / height, 1 - (left + right) / _WIDTH, chart.height / height)
    )
    handles = [_draw(axes, series) for series in chart.series]
    _scale(axes, "x", chart.x)
    _scale(axes, "y", chart.y)
    if labels:
        named = [handle for handle, series in zip(handles, chart.series, strict=True) if series.label]
        figure.legend(
            named,
            [visible(label) for label in labels],
            loc="upper center",
            ncols=columns,
            frameon=False,
            borderaxespad=0,
            labelspacing=0.3,
            columnspacing=1,
            handletextpad=0.5,
        )
    return figure


def _draw(axes: Axes, series: Series) -> Any:
    x, y, line_style = _finite(series.x), _finite(series.y), series.line_style
    low, high = (y if edge is None else _finite(edge) for edge in (series.low, series.high))
    if series.shape == "tiles":
        return _tiles(axes, x, y, series)
    if series.shape == "bars":
        return axes.barh(y, x, height=0.6, color=line_style.colour)
    if series.shape == "area":
        return axes.fill_between(
            x, low, high, facecolor=(line_style.colour, 0.2), edgecolor=line_style.colour
        )
    banded = series.low is not None
    if series.shape == "points":
        if banded:
            axes.vlines(x, low, high, color=line_style.colour, linewidth=1)
        size = 12 if line_style.marker == "|" else 5.5
        return axes.plot(x, y, line_style.marker, color=line_style.colour, markersize=size)[0]
    if banded:
        axes.fill_between(x, low, high, color=line_style.colour, alpha=0.16, linewidth=0)
    marker = line_style.marker if series.shape == "marked line" else ""
    return axes.plot(
        x, y, line_style.dash, color=line_style.colour, marker=marker, markevery=max(1, len(x) // 6)
    )[0]


def _tiles(axes: Axes, x: np.ndarray, y: np.ndarray, series: Series) -> Any:
    line_style = series.line_style
    style: dict[str, Any] = {
        "marker": line_style.marker,
        "color": line_style.colour,
        "markerfacecolor": (line_style.colour, 0.2),
        "ls": "",
    }
    axes.plot(x, y, markersize=25, **style)
    for across, up, text in zip(x, y, series.texts, strict=True):
        axes.text(across, up, text, ha="center", va="center", size=7.5)
    return Line2D([], [], markersize=7, **style)


def _finite(values: Any) -> np.ndarray:
    numbers = np.asarray(values, dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _scale(axes: Axes, name: str, spec: Axis) -> None:
    axis = getattr(axes, f"{name}axis")
    axis.set_label_text(spec.label)
    # A log axis with nothing positive on it has no range.
    log = spec.log and (spec.limits is not None or math.isfinite(axis.get_minpos()))
    if log:
        axes.set(**{f"{name}scale": "log"})
    if spec.limits:
        axes.set(**{f"{name}lim": spec.limits})
    axis.set_minor_locator(ticker.NullLocator())
    if spec.ticks:
        axis.set_ticks(list(spec.ticks), [visible(label) for label in spec.ticks.values()])
        return
    low, high = sorted(axis.get_view_interval())
    if not log or high < 4 * low:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=7))
    axis.set_major_formatter(ticker.FuncFormatter(_tick))


def _tick(value: float, _position: int) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        return f"{value:.4g}"
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}"


def _compact(svg: str) -> str:
    """Drop the preamble, the layout and the digits of coordinates that no eye can see."""
    svg = re.sub(r'<g id="[a-z0-9.]+_\d+"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag[0].split())), svg)
    return re.sub(r">\s+<", "><", svg)
