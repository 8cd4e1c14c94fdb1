"""The record of what was not read of some outcomes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from madp_audit.sources.flatten import CUT, SKIPPED

_MOST_SENTENCES = 8


@dataclass(frozen=True)
class Unread:
    """Sentences for the user, each naming a part of the output that no attack sees.

    cut: a limit cut the reading short, or a part was opaque. Such an audit is no pass.
    skipped: a documented rule left the part out.
    """

    cut: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()

    @classmethod
    def of(cls, notes: Collection[tuple[str, str]]) -> Unread:
        """From the notes that `flatten` makes."""
        cut, skipped = (frozenset(text for kind, text in notes if kind == own) for own in (CUT, SKIPPED))
        return cls(_first(cut), _first(skipped))

    def __or__(self, other: Unread) -> Unread:
        """The union. It keeps the first few sentences of each kind, whatever the order of joining."""
        if not (other.cut or other.skipped):
            return self
        return Unread(_first(self.cut | other.cut), _first(self.skipped | other.skipped))


def _first(sentences: frozenset[str]) -> frozenset[str]:
    return frozenset(sorted(sentences)[:_MOST_SENTENCES])
