"""The columns of the user's own table: what each may hold, and new rows and users in its dtypes."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.errors import UsageError, unknown_name
from madp_audit.neighbours.values import MAX_SIZE, Numbers, bounds, distinct, domain_of, is_frame

# Whole numbers that take so few values, each several times, are codes: those between them need not exist.
_MOST_CODES, _ROWS_A_CODE = 50, 4
_MOST_CATEGORIES = 10_000


def row_hashes(frame: Any) -> np.ndarray:
    """A number for each row, which is equal for equal rows."""
    import pandas as pd

    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


class Columns:
    """The table `base`. `values` are those that the user declared; `user_key` names its users, if it has any.

    Inside, a named index is columns like the others, and any other index is dropped.
    """

    def __init__(self, base: Any, values: Any, user_key: str | None) -> None:
        if not is_frame(base):
            hint = "; read the file with pandas first" * isinstance(base, str)
            raise UsageError(f"base must be a pandas DataFrame, not {base!r:.60}{hint}")
        self._index = [name for name in base.index.names if name is not None and name not in base.columns]
        self.rows = self.flat(base).copy()
        self.user_key, self.names = user_key, [name for name in self.rows.columns if name != user_key]
        self._require_usable()
        declared = self._by_name(values)
        self.inferred = [name for name in self.names if name not in declared]
        self.values = {
            name: _fitted(declared[name], self.rows[name]) if name in declared else _inferred(self.rows[name])
            for name in self.names
        }
        self._domains = {name: domain_of(own) for name, own in self.values.items()}

    def _require_usable(self) -> None:
        rows = self.rows
        if not 0 < len(rows) < MAX_SIZE:
            raise UsageError(f"base must have from 1 to {MAX_SIZE - 1:,} rows, not {len(rows):,}")
        if not rows.columns.is_unique:
            raise UsageError(f"base has the column {rows.columns[rows.columns.duplicated()][0]!r} twice")
        if self.user_key is not None and self.user_key not in rows.columns:
            names = ", ".join(map(str, rows.columns))
            raise UsageError(f"base has no column {self.user_key!r}; give user_key as one of {names:.200}")
        if not self.names:
            raise UsageError("base needs a column of values beside its users")
        if self.user_key is not None and rows[self.user_key].isna().any():
            raise UsageError(f"some rows of base have no user in the column {self.user_key!r}")
        for name in rows.columns:
            try:
                rows[name].unique()
            except (TypeError, NotImplementedError) as error:
                raise UsageError(f"the column {name!r} of base must hold single values: {error}") from error

    def _by_name(self, values: Any) -> Mapping[Any, Any]:
        if values is None or isinstance(values, Mapping):
            for name in values or ():
                if name not in self.names:
                    raise unknown_name("column of values", str(name), list(map(str, self.names)))
            return values or {}
        if isinstance(values, tuple) and len(values) == len(self.names):
            return dict(zip(self.names, values, strict=True))
        numeric = [name for name in self.names if self.rows[name].dtype.kind in "iuf"]
        meant = numeric if isinstance(values, Numbers) and len(self.names) > 1 else self.names
        if len(meant) != 1:
            raise UsageError(f"say which column the values are for, as in {{{self.names[-1]!r}: ...}}")
        return {meant[0]: values}

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(row_hashes(self.rows).tobytes()).digest()

    def flat(self, frame: Any) -> Any:
        named = [name for name in self._index if name in frame.index.names]
        return (frame.reset_index(named) if named else frame).reset_index(drop=True)

    def joined(self, *parts: Any) -> Any:
        """The input that has the rows of these flat frames."""
        import pandas as pd

        frame = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        return frame.set_index(self._index) if self._index else frame

    def fits(self, frame: Any) -> bool:
        """Whether a flat frame has the table's columns and dtypes, and only values that they may hold."""
        rows = self.rows
        if not frame.columns.equals(rows.columns) or [*map(str, frame.dtypes)] != [*map(str, rows.dtypes)]:
            return False
        # What the table holds does reach the code, whatever was declared.
        return all(
            value in domain
            for name, domain in self._domains.items()
            for value in self._listed(frame[name][~frame[name].isin(rows[name])].drop_duplicates())
        )

    def records(self, frame: Any) -> list[dict[Any, Any]]:
        """The values of each row of a flat frame, without its user."""
        columns = [self._listed(frame[name]) for name in self.names]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _listed(self, column: Any) -> list[Any]:
        values = column.tolist()
        if isinstance(self.values[column.name], Numbers):
            return [
                math.nan if missing else value for value, missing in zip(values, column.isna(), strict=True)
            ]
        return values

    def frame(self, records: Sequence[Mapping[Any, Any]]) -> Any:
        """A flat frame of records, which have a user if the table has."""
        import pandas as pd

        dtypes = self.rows.dtypes
        frame = pd.DataFrame(
            {name: _series([r[name] for r in records], dtypes[name]) for name in dtypes.index}
        )
        return frame.set_axis(self.rows.columns, axis=1)

    @cached_property
    def _few_users(self) -> list[Any] | None:
        """All the users that there can be, if new ones cannot be made up."""
        users = self.rows[self.user_key]
        if users.dtype.name == "category":
            return users.cat.categories.tolist()
        if users.dtype.kind in "iuf":
            limit = _limits(users.dtype)[1] if users.dtype.kind != "f" else 2 ** (3 * users.dtype.itemsize)
            if users.max() <= limit - MAX_SIZE // 50:
                return None
            return [*range(min(int(limit), MAX_SIZE // 50) + 1)]
        return None if all(isinstance(user, str) for user in users.unique()) else users.unique().tolist()

    @property
    def most_users(self) -> float:
        return math.inf if self._few_users is None else len(self._few_users)

    def new_users(self, count: int, beside: Any) -> list[Any]:
        """Up to `count` users who are not in the flat frame `beside`. Where they can, they sort last."""
        taken = beside[self.user_key].unique().tolist()
        if self._few_users is not None:
            used = set(taken)
            return [user for user in self._few_users if user not in used][-count:] if count else []
        last = max([*taken, self._last_user])
        if not isinstance(last, str):
            return [last + step for step in range(1, count + 1)]
        stem, _, number = last.rpartition("~")
        stem, start = (stem, int(number)) if len(number) == 7 and number.isdecimal() else (last, 0)
        return [f"{stem}~{start + step:07d}" for step in range(1, count + 1)]

    @cached_property
    def _last_user(self) -> Any:
        return max(self.rows[self.user_key].unique().tolist())

    def inferred_text(self) -> str:
        def text(values: Any) -> str:
            if isinstance(values, Numbers):
                return f"from {values.low:.6g} to {values.high:.6g}"
            return f"one of {len(values):,}" if len(values) > 1 else "constant"

        return "; ".join(f"{name} {text(self.values[name])}" for name in self.inferred)


def _series(values: list[Any], dtype: Any) -> Any:
    import pandas as pd

    if not isinstance(dtype, np.dtype):  # in a nullable dtype, NaN stands for what is missing
        values = [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    return pd.Series(values, dtype=dtype)


def _limits(dtype: Any) -> tuple[Any, Any]:
    plain = np.dtype(getattr(dtype, "numpy_dtype", dtype))
    limits: Any = np.finfo(plain) if plain.kind == "f" else np.iinfo(plain)
    return (float(limits.min), float(limits.max)) if plain.kind == "f" else (limits.min, limits.max)


def _inferred(column: Any) -> Any:
    """The range of a column of numbers, and the values of any other, the commonest first."""
    missing = column[column.isna()].head(1).tolist()
    if column.dtype.kind in "iuf":
        present = column.dropna()
        finite = present[np.isfinite(present.to_numpy(float))]
        seen = sorted(finite.unique().tolist(), reverse=True)
        whole = column.dtype.kind != "f"
        is_code = whole and len(seen) <= min(_MOST_CODES, len(column) // _ROWS_A_CODE)
        if len(seen) > 1 and not is_code:
            infinite = len(finite) < len(present)
            return Numbers(seen[-1], seen[0], integer=whole, nan=bool(missing), infinity=infinite)
        return distinct([*seen, *present.unique().tolist(), *missing])
    return distinct([*column.value_counts().index[:_MOST_CATEGORIES].tolist(), *missing])


def _fitted(values: Any, column: Any) -> Any:
    """The declared `values`, as far as the column's dtype can hold them."""
    name, dtype = column.name, column.dtype
    domain_of(values)
    if isinstance(values, Numbers) and not values.length and dtype.kind in "iuf":
        whole = values.integer or dtype.kind != "f"
        (low, high), (least, most) = bounds(values.low, values.high, whole), _limits(dtype)
        if dtype.kind != "f" or dtype.itemsize < 8:
            low, high = _inside(max(low, least), dtype, 1), _inside(min(high, most), dtype, -1)
        values = replace(values, low=low, high=high, integer=whole)
    for value in values if isinstance(values, list) else domain_of(values).edge_cases:
        if not _holds(dtype, value):
            raise UsageError(
                f"the column {name!r} has dtype {dtype}, which cannot hold the value {value!r:.60}"
            )
    return _series(values, dtype).tolist() if isinstance(values, list) else values


def _inside(bound: Any, dtype: Any, inwards: int) -> Any:
    """The nearest number of a narrow float type that does not pass the bound."""
    if dtype.kind != "f":
        return bound
    near = np.dtype(getattr(dtype, "numpy_dtype", dtype)).type(bound)
    return float(
        np.nextafter(near, near.dtype.type(inwards * np.inf)) if (float(near) - bound) * inwards < 0 else near
    )


def _holds(dtype: Any, value: Any) -> bool:
    import pandas as pd

    if dtype.name == "category":
        return bool(pd.isna(value) is True or value in dtype.categories)
    try:
        with np.errstate(all="ignore"):
            (held,) = _series([value], dtype).tolist()
        if pd.isna(value) is True:
            return pd.isna(held) is True
        return bool(dtype.kind in "fmM" or held == value)
    except (TypeError, ValueError, OverflowError):
        return False
