"""Break each soundness rule on purpose, in a copy of the project, and see whether a test notices.

python benchmarks/breaks.py [--only TEXT]

breaks.toml lists the breaks. One that no test catches makes the script exit 1, and so does one whose text is
no longer in the source.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from functools import cache
from pathlib import Path

from markdown_table import print_table

ROOT = Path(__file__).parents[1]
TESTS_FAILED = 1


def caught_by(copy, tests):
    """The first test that fails in the copy, or None."""
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=no", "-p", "no:cacheprovider", *tests]
    command += ["-m", "slow or not slow"]
    environment = os.environ | {"PYTHONPATH": str(copy)}
    done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, TESTS_FAILED):
        sys.exit(f"pytest could not run {tests}:\n{done.stdout}{done.stderr}")
    failed = (line.split()[1] for line in done.stdout.splitlines() if line.startswith(("FAILED", "ERROR")))
    return next(failed, None)


def outcome(copy, group, old, new):
    file = copy / "madp_audit" / group["file"]
    source = file.read_text()
    if source.count(old) != 1:
        return f"MISSED: its text is {source.count(old)} times in the source"
    file.write_text(source.replace(old, new))
    try:
        failed = caught_by(copy, [f"tests/{name}" for name in group["tests"]])
    finally:
        file.write_text(source)
        # An edit of equal length within one second would leave stale bytecode.
        for cached in file.parent.glob(f"__pycache__/{file.stem}.*"):
            cached.unlink()
    if failed and not passes_unbroken(copy, failed.partition("[")[0]):
        sys.exit(f"{failed} fails without a break")
    return failed or "MISSED"


@cache
def passes_unbroken(copy, test):
    return caught_by(copy, [test]) is None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of a file's name or of a break's")
    only = parser.parse_args().only
    groups = tomllib.loads(Path(__file__).with_name("breaks.toml").read_text())["group"]
    results = []

    def rows(copy):
        for group in groups:
            for name, old, new in group["breaks"]:
                if only in f"{group['file']} {name}":
                    results.append(outcome(copy, group, old, new))
                    yield group["file"], name, results[-1].rpartition("::")[2]

    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*", "reports"))
        print_table(["file", "break", "caught by"], rows(copy))
    missed = sum(result.startswith("MISSED") for result in results)
    print(f"{len(results) - missed} of {len(results)} breaks caught")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
