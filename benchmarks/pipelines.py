"""User-level pipelines under `check`, with no pair picked by hand.

python benchmarks/pipelines.py example
python benchmarks/pipelines.py libraries FOLDER [NAME...]    # installs each library under FOLDER
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from libraries import install
from markdown_table import print_table

HERE = Path(__file__).parent
EXAMPLE = HERE.parent / "examples" / "pandas_job"
LIBRARIES = {
    "pipeline-dp": ["sums_of_listed_countries", "sums_in_the_order_returned", "buyers_of_selected_countries"],
    "smartnoise-sql": ["total", "revenue_by_country", "total_per_row", "revenue_by_country_per_row"],
}


def checked(settings, patch=None):
    """The verdict, the seconds, and the cause or the spend."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
        Path(folder, "privacy.toml").write_text(settings)
        Path(folder, "privacy-baseline.json").unlink(missing_ok=True)
        if patch:
            subprocess.run(["git", "apply", patch], cwd=folder, check=True)
        start, command = (
            time.monotonic(),
            [sys.executable, "-m", "madp_audit", "check", "--json", "--seed", "0"],
        )
        (claim,) = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)["claims"]
    if not (audit := claim["audit"]):
        return "error", "", claim["findings"]
    trace = audit["trace"]
    witness, said = audit["witness"], audit["departure"]
    if audit["verdict"] == "violated":
        said = f"{witness['description']}; {witness.get('difference')!r}"
    said = said or trace["cause"] or f"spends {trace['epsilon_spent']:.4g}"
    return audit["verdict"], f"{time.monotonic() - start:.0f}", f"{audit['total_draws']:,}", said


def example():
    declared = (EXAMPLE / "privacy.toml").read_text()
    plain = declared.partition("declared =")[0]
    rows = (
        (patch.stem if patch else "none", name, *checked(settings, patch))
        for patch in [None, *sorted(EXAMPLE.glob("commits/*.patch"))]
        for name, settings in (("no", plain), ("yes", declared))
    )
    print_table(["fault", "declared", "verdict", "seconds", "draws", "finding"], rows)


def libraries(folder, *only):
    plain = (EXAMPLE / "privacy.toml").read_text().partition("declared =")[0].replace('"20s"', '"60s"')

    def rows():
        for library, names in LIBRARIES.items():
            python, file = install(library, Path(folder).absolute()), f"on_{library.replace('-', '_')}.py"
            # An error on an empty table would hide every other finding, so only one query is given that.
            for name, least in [(names[0], 0), *((name, 20) for name in names)]:
                if name in only or not only:
                    target = f"{HERE.absolute()}/library_cases/{file}:{name}"
                    settings = plain.replace("report.py:by_country", target)
                    settings = settings.replace('.csv"', f'.csv", min_size = {least}')
                    if name.endswith("per_row"):
                        settings = settings.replace("per-user", "add-remove")
                    yield library, name.replace("_", " "), least, *checked(f'{settings}python = "{python}"\n')

    print_table(["library", "query", "fewest rows", "verdict", "seconds", "draws", "finding"], rows())


if __name__ == "__main__":
    {"example": example, "libraries": libraries}[sys.argv[1]](*sys.argv[2:])
