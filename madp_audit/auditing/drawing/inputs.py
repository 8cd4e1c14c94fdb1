"""Numbers for inputs, so that equal ones share their draws and their allowance."""

from typing import Any

from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import decode_input, encode_input


class Inputs:
    def __init__(self) -> None:
        self._values: list[Any] = []
        self._by_key: dict[Any, int] = {}
        # Holding each object keeps its id from being reused.
        self._by_id: dict[int, tuple[Any, int]] = {}

    def __getitem__(self, number: int) -> Any:
        return self._values[number]

    def number(self, x: Any) -> int:
        if id(x) not in self._by_id:
            self._by_id[id(x)] = (x, self._number_of(_key(x), x))
        return self._by_id[id(x)][1]

    def numbers(self, pair: tuple[Any, Any]) -> tuple[int, int]:
        """Never the same twice: an input compared with itself needs two sets of draws."""
        first, second = map(self.number, pair)
        return first, self._number_of(("twin", first), pair[1]) if first == second else second

    def _number_of(self, key: Any, x: Any) -> int:
        if key not in self._by_key:
            self._by_key[key] = len(self._values)
            self._values.append(x)
        return self._by_key[key]


def _key(x: Any) -> Any:
    try:
        document = encode_input(x)
        decode_input(document)
    except UsageError:
        return id(x)
    return repr(document)
