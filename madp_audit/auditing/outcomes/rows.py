"""Outcomes that are tables, such as synthetic data, read by field and without regard to the order of rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from madp_audit.auditing.outcomes.layout import Layout

Places = NDArray[np.intp]


class Rows:
    """The rows of all the outcomes of a batch, one after another. `owners` gives the outcome of each."""

    def __init__(
        self, layouts: list[Layout], form_of_row: Places, starts: Places, leaves: NDArray[np.float64]
    ) -> None:
        self._tables, self._leaves = [layout.rows for layout in layouts], leaves
        heights = np.array([len(table) for table in self._tables], dtype=np.intp)
        own = heights[form_of_row]
        self.owners = np.repeat(np.arange(len(own)), own)
        shifts = (np.cumsum(heights) - heights)[form_of_row] - (np.cumsum(own) - own)
        self._templates = shifts[self.owners] + np.arange(len(self.owners))
        self._starts = starts[self.owners]
        self._read: dict[str, tuple[NDArray[np.float64], Places]] = {}
        self.texts: dict[str, int] = {}

    def field(self, name: str) -> tuple[NDArray[np.float64], Places]:
        """For each row its number or NaN, and the place of its text in `texts` or -1."""
        if name not in self._read:
            cells = [row.get(name, -1) for table in self._tables for row in table]
            places = [-1 if isinstance(cell, str) else cell for cell in cells]
            texts = [self.texts.setdefault(c, len(self.texts)) if isinstance(c, str) else -1 for c in cells]
            positions = np.array(places, dtype=np.intp)[self._templates]
            numbers, present = np.full(len(positions), np.nan), positions >= 0
            numbers[present] = self._leaves[(self._starts + positions)[present]]
            self._read[name] = numbers, np.array(texts, dtype=np.intp)[self._templates]
        return self._read[name]
