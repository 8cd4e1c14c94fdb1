"""A CSV or Parquet file of records, as the data frame that the user's own code would read from it."""

import csv
import io
import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from madp_audit.errors import UsageError
from madp_audit.sources.logs import numbers
from madp_audit.sources.logs.dialect import HEAD_LINES, find_dialect

MAX_BYTES = 2**30
_MISSING_NUMBERS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"})


def read_frame(path: Path) -> Any:
    try:
        import pandas as pd
    except ImportError as error:
        raise UsageError("a base table needs pandas: pip install pandas") from error
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is past the limit of 1 GiB for a base table; give a sample of it")
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            return pd.read_parquet(io.BytesIO(content))
        return _from_text(str(path), content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise UsageError(f"cannot read the base table {path}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is no Parquet file, and no CSV in UTF-8 or UTF-16: {error}") from error
    except (pa.ArrowException, csv.Error) as error:
        raise UsageError(f"{path} is damaged: {error}") from error


def _from_text(name: str, text: str) -> Any:
    import pandas as pd

    lines = io.StringIO(text, newline=None).readlines()
    dialect = find_dialect(name, lines[:HEAD_LINES], (), "point")
    reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True, strict=True)
    rows = [(reader.line_num, row) for row in reader][dialect.title_rows :]
    rows = [(line, row) for line, row in rows if any(map(str.strip, row))]
    if len(rows) < 2 or all(map(numbers.is_number, rows[0][1])):
        raise UsageError(f"{name} must have a row of column names, and records below it")
    header = [cell.strip() for cell in rows[0][1]]
    for line, row in rows:
        if any(row[len(header) :]) or any(header[len(row) :]):
            raise UsageError(f"{name}, line {line} has {len(row)} cells, and the header has {len(header)}")
    # A column without a name is an index that was saved too, or follows a last separator.
    columns = [
        _typed([row[place] for _, row in rows[1:]], dialect.separator).rename(label)
        for place, label in enumerate(header)
        if label
    ]
    return pd.concat(columns, axis=1)


def _typed(cells: list[str], separator: str) -> Any:
    """Numbers or truth values if all the cells are such, and else text, in which `NA` stays as it is."""
    import pandas as pd

    seen = {cell: numbers.in_ascii(cell.strip()) for cell in set(cells)}
    present = {cell: text for cell, text in seen.items() if text not in _MISSING_NUMBERS}
    values: dict[str, Any] = {
        cell: {"true": True, "false": False}.get(t.lower()) for cell, t in present.items()
    }
    if None in values.values():
        values = _numbers(present, "comma" if separator == ";" else "point")
    if not values or None in values.values():
        return pd.Series([cell or None for cell in cells])
    return pd.Series([values.get(cell, float("nan")) for cell in cells])


def _numbers(texts: dict[str, str], usual_mark: str) -> dict[str, Any]:
    """The number in each cell, or None. `usual_mark` decides where the cells allow either decimal mark."""
    marks = {"point" if "." in t else "comma" for t in texts.values() if _shows_mark(t)} or {usual_mark}
    mark = "comma" if marks == {"comma"} else "point"
    found = {}
    for cell, text in texts.items():
        if numbers.GROUPED[mark].fullmatch(text):
            text = text.replace("." if mark == "comma" else ",", "")
        text = text.replace(",", ".") if mark == "comma" else text
        number = numbers.parse_number(text)
        found[cell] = int(text) if number is not None and text.lstrip("+-").isdecimal() else number
    return found


def _shows_mark(text: str) -> bool:
    return text.count(".") + text.count(",") == 1 and not numbers.EITHER_WAY.fullmatch(text)
