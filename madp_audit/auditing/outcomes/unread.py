"""The record of what was not read of some outcomes."""

from __future__ import annotations

from dataclasses import dataclass

_MOST_SENTENCES = 8


@dataclass(frozen=True)
class Unread:
    """Sentences for the user, each naming a part of the output that no attack sees.

    cut: a limit cut the reading short, or a part was opaque. Such an audit is no pass.
    skipped: a documented rule left the part out.
    """

    cut: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()

    def __or__(self, other: Unread) -> Unread:
        """The union. It keeps the first few sentences of each kind, whatever the order of joining."""
        return Unread(_first(self.cut | other.cut), _first(self.skipped | other.skipped))


def _first(sentences: frozenset[str]) -> frozenset[str]:
    return frozenset(sorted(sentences)[:_MOST_SENTENCES])
