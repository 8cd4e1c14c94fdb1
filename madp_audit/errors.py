"""The errors that users see. The command line prints each as a message and exits 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class MadpAuditError(Exception):
    """The base of every error that the toolkit raises on purpose.

    Example:
        >>> issubclass(UsageError, MadpAuditError) and issubclass(TargetError, MadpAuditError)
        True
    """


class UsageError(MadpAuditError, ValueError):
    """An argument, a file or a setting is wrong. The message is one line and names the cause.

    Example:
        >>> from madp_audit import ApproximateDP
        >>> ApproximateDP(1.0, delta=2)
        Traceback (most recent call last):
        madp_audit.errors.UsageError: delta must be at least 0 and below 1, not 2
    """


class TargetError(MadpAuditError):
    """The audited code could not be run, so nothing is known about its privacy.

    Example:
        >>> from madp_audit import audit
        >>> try:
        ...     audit(lambda x: 1 / 0, epsilon=1.0, pairs=[(0, 1)], samples=1000, workers=1)
        ... except TargetError:
        ...     print("no verdict")
        no verdict
    """


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest known one."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return UsageError(f"unknown {kind} {name!r}; {hint}")
