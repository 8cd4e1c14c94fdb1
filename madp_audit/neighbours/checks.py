"""Checks on the settings of a domain."""

import math
import sys
from numbers import Integral, Real
from typing import Any

from madp_audit.errors import UsageError

MAX_SIZE = 1_000_000


def require_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= MAX_SIZE:
        raise UsageError(f"{name} must be a whole number from {least} to {MAX_SIZE:,}, not {value!r}")


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be true or false, not {value!r}")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def bounds(low: Any, high: Any, integer: bool) -> tuple[Any, Any]:
    """The least and greatest allowed value, infinite where there is no bound."""
    require_flag("integer", integer)
    least, most = _bound("low", low, -math.inf, integer), _bound("high", high, math.inf, integer)
    if not least < most:
        kind = "whole numbers" if integer else "numbers"
        raise UsageError(f"there must be at least two {kind} from low to high, not {low!r} to {high!r}")
    return least, most


def _bound(name: str, value: Any, missing: float, integer: bool) -> Any:
    if value is None or (is_number(value) and value == missing):
        return missing
    if not is_number(value) or not abs(value) <= sys.float_info.max:
        raise UsageError(f"{name} must be a finite number, not {value!r}")
    if integer:
        return math.ceil(value) if name == "low" else math.floor(value)
    nearest = float(value)
    outside = nearest < value if name == "low" else nearest > value
    return math.nextafter(nearest, -missing) if outside else nearest
