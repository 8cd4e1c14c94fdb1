"""A pair of inputs in words. Where they are too long to show, what tells them apart comes first."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from madp_audit.tracing.sampling import records_of, rows_of

_LONGEST_INPUT_SHOWN, _MOST_ROWS_SHOWN = 160, 4
_SIDES = ("the first input", "the second input")


def shown(x: Any) -> str:
    text = _whole(x)
    if len(text) <= _LONGEST_INPUT_SHOWN:
        return text
    size = f" ({len(x):,} items)" if isinstance(x, list | tuple | dict | set) else ""
    return f"{text[: _LONGEST_INPUT_SHOWN // 2]} ... {text[-_LONGEST_INPUT_SHOWN // 3 :]}{size}"


def _whole(x: Any) -> str:
    return " ".join(repr(x).split()) if hasattr(x, "shape") else repr(x)


def difference(pair: tuple[Any, Any]) -> str | None:
    """What tells the inputs apart, in a few lines. None if both can be shown whole, or nothing is found."""
    if all(not hasattr(x, "columns") and len(_whole(x)) <= _LONGEST_INPUT_SHOWN for x in pair):
        return None
    try:
        return _between(*pair, "")
    except (TypeError, ValueError):  # inputs may be of any type
        return None


def names(pair: tuple[Any, Any]) -> tuple[str, str]:
    """What to call each input, after its `difference`."""
    return _SIDES if difference(pair) else (shown(pair[0]), shown(pair[1]))


def pair_text(pair: tuple[Any, Any]) -> str:
    return difference(pair) or "\n".join(map(shown, pair))


def _between(first: Any, second: Any, where: str) -> str | None:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        keys = [
            k
            for k in {**first, **second}
            if k not in first or k not in second or _differ(first[k], second[k])
        ]
        is_inside = len(keys) == 1 and keys[0] in first and keys[0] in second
        if is_inside and (inner := _between(first[keys[0]], second[keys[0]], f"{where}[{keys[0]!r}]")):
            return inner
        own = [{key: side[key] for key in keys if key in side} for side in (first, second)]
        return _sides(f"the inputs differ at {len(keys):,} of {len({**first, **second}):,} keys", where, own)
    if isinstance(first, str | bytes) and type(first) is type(second):
        start = next((i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), None)
        start = min(len(first), len(second)) if start is None else start
        return _sides(
            f"the inputs differ from position {start:,} on", where, [x[start:] for x in (first, second)]
        )
    one, other = rows_of(first), rows_of(second)
    if one is None or other is None:
        return None
    larger = int(len(other) > len(one))
    records = records_of(other, one) if larger else records_of(one, other)
    if records is None:
        return None
    changed, size = records.changed, records.sizes[1]
    unit = "row" if hasattr(first, "columns") else "item"
    if records.removed:
        head = f"{_SIDES[larger]} has {changed.size:,} {unit}{'s' * (changed.size > 1)} more"
        head += f", from position {changed[0]:,}, beside {size:,} that both have"
        return f"{head}{f' in x{where}' * bool(where)}:\n{_rows((first, second)[larger], changed)}"
    places = ", ".join(f"{place:,}" for place in changed[:_MOST_ROWS_SHOWN]) + ", ..." * (changed.size > 4)
    head = f"the inputs differ in {changed.size:,} of {size:,} {unit}s, at position {places}"
    texts = [f"{side}:\n{_rows(x, changed)}" for side, x in zip(_SIDES, (first, second), strict=True)]
    return "\n".join([head + f" of x{where}" * bool(where), *texts])


def _differ(first: Any, second: Any) -> bool:
    rows = rows_of(first)
    return repr(first) != repr(second) if rows is None else rows != rows_of(second)


def _sides(head: str, where: str, own: list[Any]) -> str:
    lines = [f"  {side}: {shown(x)}" for side, x in zip(_SIDES, own, strict=True)]
    return "\n".join([head + f" of x{where}" * bool(where), *lines])


def _rows(x: Any, positions: np.ndarray) -> str:
    if not hasattr(x, "columns"):
        return "  " + shown(_taken(x, positions))
    lines = x.iloc[positions[:_MOST_ROWS_SHOWN]].to_string(index=any(x.index.names), max_cols=12).splitlines()
    lines += [f"and {positions.size - _MOST_ROWS_SHOWN:,} more"] * (positions.size > _MOST_ROWS_SHOWN)
    return "\n".join(f"  {line}" for line in lines)


def _taken(x: Any, positions: np.ndarray) -> Any:
    has_columns = isinstance(x, tuple) and all(hasattr(each, "shape") or isinstance(each, list) for each in x)
    if has_columns and len(set(map(len, x))) == 1:
        return tuple(_taken(each, positions) for each in x)
    return [x[i] for i in positions] if isinstance(x, list | tuple) else np.asarray(x)[positions].tolist()
