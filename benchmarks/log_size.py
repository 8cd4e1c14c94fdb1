"""Time and memory of reading logs and of `madp-audit samples`, at one size and at ten times that size.

python benchmarks/log_size.py [ROWS]
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from markdown_table import print_table
from metering import meter

ROWS = int(float(sys.argv[1])) if sys.argv[1:] else 1_000_000
LINES = {
    "wide.csv": ("run,side,value\n", lambda row, y: f"{row // 2},{row % 2},{y!r}\n"),
    "columns.csv": ("run,side,a,b\n", lambda row, y: f"{row // 2},{row % 2},{y!r},{y / 3!r}\n"),
    "records.jsonl": ("", lambda row, y: f'{{"side": {row % 2}, "value": {y!r}}}\n'),
    "keys.csv": ("run,side,key,n\n", lambda row, y: f"{row // 4},{row % 2},k{row // 2 % 2},{round(y)}\n"),
}
OTHERS = ["wide.csv.gz", "sides.json", "table.parquet", "arrays.npz"]
# One pass over both sides, without the imports. pyarrow loads pandas on first use if it is installed.
READ = """
import sys, time, pathlib, pyarrow
from madp_audit.sources.logs.reader import read_logs
pyarrow.array([0])
start = time.process_time()
with read_logs([pathlib.Path(sys.argv[1])]) as logs:
    sum(len(chunk) for side in (logs.first, logs.second) for chunk in side())
print(time.process_time() - start)
"""


def write(path, rows):
    outputs = np.arange(rows) % 2 + np.random.default_rng(0).laplace(0, 2, rows)
    if path.suffix == ".npz":
        np.savez(path, first=outputs[::2], second=outputs[1::2])
    elif path.suffix == ".json":
        path.write_text(json.dumps({"first": outputs[::2].tolist(), "second": outputs[1::2].tolist()}))
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({"side": np.arange(rows) % 2, "value": outputs}), path)
    else:
        header, line = LINES[path.name.removesuffix(".gz")]
        with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
            file.write(header)
            file.writelines(line(row, float(y)) for row, y in enumerate(outputs))


def measured(name, rows):
    """CPU seconds of the reading alone and of the whole command, and the command's megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, name), rows)
        reading = float(meter([sys.executable, "-c", READ, name], folder).stdout)
        whole = meter([sys.executable, "-m", "madp_audit", "samples", name, "--epsilon", "2"], folder)
    return f"{reading:.2f}", f"{whole.cpu_seconds:.1f}", f"{whole.megabytes:.0f}"


def compared(name):
    return name, *map(" / ".join, zip(measured(name, ROWS), measured(name, 10 * ROWS), strict=True))


if __name__ == "__main__":
    header = [f"log of {ROWS:,} / {10 * ROWS:,} rows", "reading, CPU s", "command, CPU s", "command, MB"]
    print_table(header, map(compared, [*LINES, *OTHERS]))
