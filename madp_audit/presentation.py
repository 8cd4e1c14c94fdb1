"""What every result offers in a notebook."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from madp_audit.reporting.views import View


class Presentable(ABC):
    """A result with a short repr, a summary in HTML, a plot, a dict and a page."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The result as a JSON document."""

    @abstractmethod
    def _brief(self) -> str:
        """The gist, on one line."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._brief()}>"

    def _repr_html_(self) -> str:
        return self._view().to_html()

    def to_dict(self) -> dict[str, Any]:
        """The result in plain dicts, lists, numbers and text, which `json.dumps` takes. Infinity is "inf"."""
        from madp_audit.documents import plain

        return plain(self.to_json())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the result's main chart on the matplotlib axis `ax`, or on a new one, and return that axis."""
        return self._view().plot(ax)

    def write_report(self, folder: str | os.PathLike[str]) -> Path:
        """Write index.html, report.md and report.json to `folder`, and return the path of the first."""
        return self._view().write(Path(folder))

    def _view(self) -> "View":
        # The one import that points up the layers: results are drawn by code that knows them all.
        from madp_audit.reporting.views import view_of

        return view_of(self)
