"""Audit released DP libraries, each in an environment of its own. Exits 1 on a miss or a false alarm."""

import argparse
import json
import subprocess
import sys
import venv
from pathlib import Path

from library_cases.catalogue import BROKEN, FLOAT_LEAK, SOUND
from markdown_table import print_table

from madp_audit import audit
from madp_audit.neighbours import neighbours_from_json
from madp_audit.neighbours.inputs import decode_input
from madp_audit.text import lower_text

HERE = Path(__file__).parent
# The first requirement is the library, and the rest are what that release needs in order to run.
LIBRARIES = {
    "diffprivlib": ["diffprivlib==0.6.6", "scikit-learn<1.9"],
    "opendp": ["opendp==0.16.0", "numpy"],
    "python-dp": ["python-dp==1.1.5"],
    "pure-ldp": ["pure-ldp==1.1.2", "scikit-learn", "statsmodels"],
    "multi-freq-ldpy": ["multi-freq-ldpy==0.2.5", "xxhash<4"],
}
# These are run by pipelines.py.
PIPELINES = {"pipeline-dp": ["pipeline-dp==0.3.1", "pandas"], "smartnoise-sql": ["smartnoise-sql==1.0.10"]}
# The libraries cannot be seeded, and some twenty of the cases sit exactly at their claim.
ALPHA = 0.001
HEADER = ["library", "mechanism", "pair", "claim", "truth", "found", "epsilon >=", "by bits >=", "draws"]


def install(library, folder):
    python = folder / library / "bin" / "python"
    if not python.exists():
        venv.create(folder / library, with_pip=True, symlinks=True)
    command = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    subprocess.run([*command, *(LIBRARIES | PIPELINES)[library]], check=True)
    return python


def audit_case(file, case, python):
    if case["pair"]:
        inputs = {"pairs": [tuple(decode_input(case["pair"]))]}
    else:
        inputs = {"neighbours": neighbours_from_json(case["neighbours"])}
    settings = {name: case[name] for name in ("epsilon", "delta", "samples")}
    return audit(f"{file}:{case['name']}", python=python, alpha=ALPHA, **inputs, **settings)


def finding(result):
    if result.verdict == "violated":
        return BROKEN
    if (result.float_epsilon_lower or 0) > result.claim.epsilon:
        return FLOAT_LEAK
    return "inconclusive" if result.verdict == "inconclusive" else SOUND


def rows(library, folder, wrong):
    python = install(library, folder)
    file = HERE / "library_cases" / f"on_{library.replace('-', '_')}.py"
    for case in json.loads(subprocess.check_output([python, file])):
        result = audit_case(file, case, python)
        found, bits = finding(result), result.float_epsilon_lower
        if found != case["truth"]:
            wrong.append(f"{library} {case['name']}")
        yield [
            LIBRARIES[library][0].replace("==", " "),
            case["name"].replace("_", " "),
            "given" if case["pair"] else "searched",
            f"{case['epsilon']:.3g}, {case['delta']:.2g}",
            case["truth"],
            "nothing" if found == SOUND else found,
            lower_text(result.epsilon_lower, 3),
            "" if bits is None else lower_text(bits, 3),
            f"{result.draws:,}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--environments", type=Path, default=HERE / ".libraries_cache")
    options, wrong = parser.parse_args(), []
    print_table(HEADER, (row for name in options.only for row in rows(name, options.environments, wrong)))
    print(f"Wrong: {', '.join(wrong) or 'none'}.")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
