"""Inputs of a mechanism in witnesses, settings and command lines."""

from typing import Any

from madp_audit.errors import UsageError
from madp_audit.neighbours import tagged


def encode_input(value: Any) -> Any:
    """`value` as strict JSON. An object of an unknown type is described, and `decode_input` refuses it."""
    try:
        return tagged.encode(value)
    except RecursionError as error:
        raise UsageError("an input contains itself, or is nested too deeply to be stored") from error


def decode_input(document: Any) -> Any:
    """The value that `encode_input` wrote. Plain JSON stands for itself."""
    try:
        return tagged.decode(document)
    except KeyError as error:
        raise UsageError(f"cannot rebuild an input: it lacks {error}") from error
    except (ValueError, TypeError, ArithmeticError, LookupError, ImportError, RecursionError) as error:
        raise UsageError(f"cannot rebuild an input: {error}") from error
