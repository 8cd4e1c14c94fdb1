"""Python values as readable JSON. What JSON lacks is an object with one key, such as {"$tuple": [1, 2]}.

Another interpreter loads this file by path, so it imports only the standard library until a value needs
more. Decoding builds only the types named here and evaluates nothing.
"""

from __future__ import annotations

import datetime
import decimal
import fractions
import math
import re
from collections.abc import Callable
from typing import Any

_COLLECTIONS = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_BINARY: dict[str, Any] = {"$bytes": bytes, "$bytearray": bytearray}
_WRITTEN = {
    "$float": float,
    "$complex": complex,
    "$decimal": decimal.Decimal,
    "$fraction": fractions.Fraction,
}
_DATED: dict[str, Any] = {"$date": datetime.date, "$datetime": datetime.datetime, "$time": datetime.time}
_TAGS = {kind: tag for table in (_COLLECTIONS, _BINARY, _WRITTEN, _DATED) for tag, kind in table.items()}
_DTYPE = re.compile(r"bool|u?int\d\d?|float(16|32|64)|complex(64|128)|str|bytes|object|\w{8,9}64\[\w{1,2}\]")
_LONGEST_DESCRIPTION = 2000


def encode(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [encode(item) for item in value]
    if kind is dict:
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if kind is range:
        return {"$range": [value.start, value.stop, value.step]}
    if kind in _TAGS:
        return {_TAGS[kind]: _body(_TAGS[kind], value)}
    library = {"numpy": _encode_numpy, "pandas": _encode_pandas}.get(kind.__module__.partition(".")[0])
    return (library and library(value)) or {"$opaque": repr(value)[:_LONGEST_DESCRIPTION]}


def _body(tag: str, value: Any) -> Any:
    if tag in _COLLECTIONS:
        items = [encode(item) for item in value]
        return items if tag == "$tuple" else sorted(items, key=repr)
    if tag in _BINARY:
        return value.hex()
    return value.isoformat() if tag in _DATED else str(value)


def _encode_numpy(value: Any) -> Any:
    import numpy as np

    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return None
    array = np.asarray(value)
    dtype = {"U": "str", "S": "bytes"}.get(array.dtype.kind, array.dtype.name)
    if not _DTYPE.fullmatch(dtype):
        return None
    flat = array.ravel().astype(np.int64) if array.dtype.kind in "mM" else array.ravel()
    if isinstance(value, np.generic):
        return {"$scalar": {"dtype": dtype, "value": encode(flat.tolist()[0])}}
    return {"$array": {"dtype": dtype, "shape": list(array.shape), "values": encode(flat.tolist())}}


def _encode_pandas(value: Any) -> Any:
    import pandas as pd

    if value is pd.NA or value is pd.NaT:
        return {"$missing": "NA" if value is pd.NA else "NaT"}
    if type(value) is pd.Timestamp:
        return {"$timestamp": value.isoformat()}
    if type(value) is pd.Timedelta:
        return {"$timedelta": value.isoformat()}
    if type(value) is pd.Series:
        return {"$series": {**_labels(value.index), **_column(value)}}
    if type(value) is pd.DataFrame:
        columns = [_column(value.iloc[:, i]) for i in range(value.shape[1])]
        return {"$frame": {**_labels(value.index), "columns": columns}}
    return None


def _labels(index: Any) -> dict[str, Any]:
    return {"index": encode(index.tolist()), "index_names": encode(list(index.names))}


def _column(series: Any) -> dict[str, Any]:
    column = {"name": encode(series.name), "dtype": str(series.dtype), "values": encode(series.tolist())}
    if column["dtype"] == "category":
        column.update(categories=encode(series.cat.categories.tolist()), ordered=bool(series.cat.ordered))
    return column


def decode(document: Any) -> Any:
    if isinstance(document, list):
        return [decode(item) for item in document]
    if not isinstance(document, dict):
        return document
    tag = next(iter(document), "")
    if len(document) != 1 or not tag.startswith("$"):
        return {key: decode(item) for key, item in document.items()}
    if tag not in _DECODERS:
        raise ValueError(f'unknown tag {tag!r}; write a dict with such a key as {{"$dict": [[key, value]]}}')
    return _DECODERS[tag](decode(document[tag]))


def _decode_array(body: dict[str, Any]) -> Any:
    import numpy as np

    if not _DTYPE.fullmatch(body["dtype"]):
        raise ValueError(f"unsupported dtype {body['dtype']!r}")
    if body["dtype"] == "object":
        array = np.fromiter(body["values"], dtype=object)
    else:
        array = np.array(body["values"], dtype=body["dtype"])
    return array.reshape(body.get("shape", array.shape))


def _decode_series(body: dict[str, Any]) -> Any:
    series = _decode_column(body)
    series.index = _decode_labels(body)
    return series


def _decode_frame(body: dict[str, Any]) -> Any:
    columns = [_decode_column(column) for column in body["columns"]]
    frame = _pandas().DataFrame(dict(enumerate(columns)), index=range(len(body["index"])))
    frame.columns = [column.name for column in columns]
    frame.index = _decode_labels(body)
    return frame


def _decode_column(body: dict[str, Any]) -> Any:
    pd, dtype = _pandas(), body["dtype"]
    if dtype == "category":
        dtype = pd.CategoricalDtype(body["categories"], body["ordered"])
    return pd.Series(body["values"], dtype=dtype, name=body["name"])


def _decode_labels(body: dict[str, Any]) -> Any:
    pd, labels, names = _pandas(), body["index"], body["index_names"]
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=names)
    if labels == list(range(len(labels))):
        return pd.RangeIndex(len(labels), name=names[0])
    return pd.Index(labels, name=names[0], tupleize_cols=False)


def _pandas() -> Any:
    import pandas

    return pandas


def _refuse_opaque(description: str) -> Any:
    raise ValueError(f"{description[:80]} is of a type that JSON holds only as a description")


_DECODERS: dict[str, Callable[[Any], Any]] = {
    **_COLLECTIONS,
    **_WRITTEN,
    **{tag: kind.fromhex for tag, kind in _BINARY.items()},
    **{tag: kind.fromisoformat for tag, kind in _DATED.items()},
    "$dict": dict,
    "$range": lambda body: range(*body),
    "$array": _decode_array,
    "$scalar": lambda body: _decode_array({"dtype": body["dtype"], "values": [body["value"]]})[0],
    "$series": _decode_series,
    "$frame": _decode_frame,
    "$timestamp": lambda text: _pandas().Timestamp(text),
    "$timedelta": lambda text: _pandas().Timedelta(text),
    "$missing": lambda name: {"NA": _pandas().NA, "NaT": _pandas().NaT}[name],
    "$opaque": _refuse_opaque,
}
