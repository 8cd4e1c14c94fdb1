"""Neighbour relations as JSON, as `--neighbours` and privacy.toml write them."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from madp_audit.errors import UsageError, unknown_name
from madp_audit.neighbours.datasets import AddRemove, PerUser, Replace
from madp_audit.neighbours.inputs import decode_input
from madp_audit.neighbours.queries import Queries
from madp_audit.neighbours.relation import Local, Neighbours
from madp_audit.neighbours.values import Numbers

_KINDS: dict[str, Any] = {
    "add-remove": AddRemove,
    "replace": Replace,
    "local": Local,
    "per-user": PerUser,
    "queries": Queries,
}


def neighbours_from_json(
    document: Mapping[str, Any], read_base: Callable[[Any], Any] = lambda base: base
) -> Neighbours:
    """The relation that a JSON object describes. `read_base` turns its "base" into a data frame.

    For example {"kind": "add-remove", "values": {"low": 0, "high": 1}, "max_size": 50}.
    """
    if not isinstance(document, Mapping) or "kind" not in document:
        raise UsageError(f'neighbours must be an object whose "kind" is one of {", ".join(_KINDS)}')
    settings = dict(document)
    kind = str(settings.pop("kind"))
    if kind not in _KINDS:
        raise unknown_name("kind of neighbours", kind, _KINDS)
    _require_known(settings, _KINDS[kind], f"setting of {kind} neighbours")
    if "base" in settings:
        settings["base"] = read_base(settings["base"])
    if kind != "queries" and ("values" in settings or "base" not in settings):
        if "values" not in settings:
            raise UsageError(
                f'{kind} neighbours need "values", such as {{"low": 0, "high": 1}} or ["a", "b"]'
            )
        settings["values"] = _values(settings["values"])
    return _KINDS[kind](**settings)


def _values(document: Any) -> Any:
    if document == "strings":
        return str
    if isinstance(document, list) and document:
        return decode_input(document)
    if not isinstance(document, Mapping):
        raise UsageError(
            'values must be {"low": ..., "high": ...}, a list of categories, "strings" or {"fields": ...}, '
            f"not {document!r:.80}"
        )
    if set(document) != {"fields"}:
        _require_known(document, Numbers, "setting of numeric values")
        return Numbers(**document)
    parts = document["fields"]
    if isinstance(parts, Mapping) and parts:
        return {name: _values(part) for name, part in parts.items()}
    if isinstance(parts, list) and parts:
        return tuple(map(_values, parts))
    raise UsageError(f"fields must be an object or a list with the values of each field, not {parts!r:.80}")


def _require_known(settings: Mapping[str, Any], kind: Any, what: str) -> None:
    names = [field.name for field in fields(kind)]
    for name in settings:
        if name not in names:
            raise unknown_name(what, str(name), names)
