"""The results as text for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from madp_audit.maldp.theorems.results import Check, Support, Theorems, Topic
from madp_audit.text import aligned, upper_text

_WIDTH = 110
_INDENT = " " * 16


def to_text(theorems: Theorems, *, details: bool = False) -> str:
    lines = [line for topic in theorems.topics for line in _topic(topic, details)]
    lines += [_wrapped(sentence, "") for sentence in theorems.method]
    counts = Counter(check.verdict for check in theorems.checks)
    return "\n".join([*lines, "", ", ".join(f"{counts[verdict]} {verdict}" for verdict in Support)])


def _topic(topic: Topic, details: bool) -> Iterator[str]:
    yield _wrapped(f"{topic.id}: {topic.claim}", "")
    for check in topic.checks:
        yield f"  {check.verdict:<14}{check.setting}"
        yield _wrapped(check.finding, _INDENT)
        if details and check.comparisons:
            yield from _comparisons(check)
    for table in topic.tables if details else ():
        yield from ("", f"  {table.title}", *_indented([table.header, *table.rows], "    "))
    yield from (_wrapped(note, "  ") for note in topic.notes)
    yield ""


def _comparisons(check: Check) -> Iterator[str]:
    yield _wrapped(f"Effect: {check.measure}.", _INDENT)
    rows = [
        (
            each.name,
            str(each.effect),
            "" if each.predicted is None else f"{each.predicted:.3g}",
            upper_text(each.p_for, 2),
            upper_text(each.p_against, 2),
            each.verdict,
        )
        for each in check.comparisons
    ]
    yield from _indented([("", "effect", "predicted", "p for", "p against", ""), *rows], _INDENT)


def _indented(rows: Sequence[Sequence[str]], indent: str) -> Iterator[str]:
    return (indent + line for line in aligned(rows))


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
