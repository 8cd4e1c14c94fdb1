"""The roles that a log's columns can have."""

from collections.abc import Collection
from dataclasses import dataclass

from madp_audit.sources.logs import names
from madp_audit.sources.logs.table import Table


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The roles of a log's columns. A log with `keys` has one row for each key that a run released."""

    side: str | None = None
    run: str | None = None
    keys: tuple[str, ...] = ()
    values: tuple[str, ...] = ()

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(name for name in (self.side, self.run, *self.keys, *self.values) if name is not None)


def free_columns(table: Table, columns: Columns) -> list[str]:
    taken = set(columns.named)
    return [name for name in table.profiles if name not in taken]


def is_counter(table: Table, name: str) -> bool:
    return names.stem(name) in names.COUNTER or (table.profiles[name].counts_up and not names.is_value(name))


def listed(columns: Collection[str]) -> str:
    return ", ".join(map(repr, list(columns)[:12])) + (", ..." if len(columns) > 12 else "")
