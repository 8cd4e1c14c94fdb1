"""The page of `madp-audit train --out`: the learning curves of several settings, and their CSV."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from madp_audit.documents import require_regular_file, require_writable_folder, write_atomically
from madp_audit.errors import UsageError
from madp_audit.maldp.comparison import Comparison
from madp_audit.reporting.blocks import LINE_STYLES, Axis, Block, Bullets, Chart, Gallery, Page, Series, Table
from madp_audit.reporting.folder import reproduce_section, versions, write_report
from madp_audit.reporting.wording import count_text

CSV_NAME = "regret.csv"
_FEWEST_FOR_BANDS = 4
_CSV_START = b"setting,episodes,mean_regret,"


def require_csv_place(path: Path) -> None:
    """Refuse, before any training, a place where the user would lose a file."""
    require_writable_folder(path.parent)
    require_regular_file(path)
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(len(_CSV_START)) != _CSV_START:
                raise UsageError(f"{path} was not written by madp-audit; move it, or choose another place")


def write_csv(path: Path, comparison: Comparison) -> Path:
    require_csv_place(path)
    write_atomically(path, comparison.to_csv())
    return path


def write_comparison(folder: Path, comparison: Comparison, command: str) -> Path:
    write_csv(folder / CSV_NAME, comparison)
    content = {"command": command, "versions": versions(), "trainings": comparison.to_json()["trainings"]}
    return write_report(folder, _page(comparison, command), "comparison", content)


def _page(comparison: Comparison, command: str) -> Page:
    first, (header, *rows) = comparison.trainings[0], comparison.table()
    blocks: list[Block] = [
        Table([title.capitalize() for title in header], rows),
        Gallery(list(regret_charts(comparison))),
        Bullets(comparison.notes(), "What is guaranteed"),
        reproduce_section(command, f"{first.seed}. The curves are also in {CSV_NAME}."),
    ]
    seeds = len(first.regret)
    summary = (
        f"Exact regret over {count_text(first.episodes[-1])} users, "
        f"with {seeds} seed{'s' * (seeds > 1)} a setting."
    )
    return Page("Learning curves", summary, blocks)


def regret_charts(comparison: Comparison) -> Iterator[Chart]:
    """A pair of charts for as many settings as there are line styles."""
    named = list(zip(comparison.labels, comparison.trainings, strict=True))
    for start in range(0, len(named), len(LINE_STYLES)):
        for title, per_episode in (("Regret per episode so far", True), ("Cumulative regret", False)):
            series = []
            for (label, each), line_style in zip(named[start:], LINE_STYLES, strict=False):
                users = each.episodes
                error = each.standard_error if len(each.regret) >= _FEWEST_FOR_BANDS else None
                divisor = users if per_episode else 1
                mean = each.mean_regret / divisor
                # On the log scale the band stays positive.
                widths = 0 if error is None else stats.t.isf(0.025, len(each.regret) - 1) * error / divisor
                factor = np.exp(np.minimum(widths / np.maximum(mean, 1e-300), 10))
                series.append(
                    Series(label, users, mean, line_style, "marked line", mean / factor, mean * factor)
                )
            caption = "Lower is better. Means over seeds, with 95% bands from four seeds on."
            yield Chart(
                title, caption, Axis("episodes (users)", log=True), Axis(title.lower(), log=True), series
            )
