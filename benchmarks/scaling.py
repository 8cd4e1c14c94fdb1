"""Speed and memory of whole commands, imports included. Run it on a quiet machine with two cores or more.

Exits 1 if a target is missed.
"""

import argparse
import json
import operator
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from markdown_table import print_table
from metering import meter

from madp_audit.text import lower_text

HERE = Path(__file__).resolve().parent
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


def run(words):
    return meter([sys.executable, "-m", "madp_audit", *words.split()], HERE)


def verify(function, samples, options):
    settings = f"--epsilon 1 --pair 0 1 --alpha 0.001 --seed 0 --samples {int(samples)} --json"
    return run(f"verify scaling_targets.py:{function} {settings} {options}")


def billion(scale):
    draws = int(1e9 * scale)
    audited = verify("gaussian", draws, "--delta 1e-5 --workers 2")
    code = f"import scaling_targets; scaling_targets.draw_without_auditing({draws})"
    bare = meter([sys.executable, "-c", code], HERE)
    what = f"{draws:.0e} Gaussian draws an input, two workers"
    yield f"{what}: seconds", audited.seconds, "<", 60
    yield f"{what}: MB in all processes", audited.megabytes, "<", 500
    bound = float(lower_text(json.loads(audited.stdout)["epsilon_lower"], 3))
    yield f"{what}: epsilon certified of a true (1, 1e-5), alpha 0.001", bound, ">=", 0.93
    cost = f"{audited.cpu_seconds:.1f} CPU s over {bare.cpu_seconds:.1f} for bare sampling"
    yield f"{what}: {cost}", audited.cpu_seconds / bare.cpu_seconds, "<=", 1.5


def workers(scale):
    jobs = {
        "a slow Python target": lambda option: verify("slow", 1e5 * scale, option),
        "the theorem sweep": lambda option: run(f"theorems --json {option} {'--quick' * (scale < 1)}"),
    }
    for name, job in jobs.items():
        one, two = (job(f"--workers {count}").seconds for count in (1, 2))
        yield f"Speed-up on {name}: {one:.1f} s on one worker, {two:.1f} s on two", one / two, ">=", 1.7


def audit_a_log(rows):
    sides = np.arange(int(rows)) % 2
    values = sides + np.random.default_rng(0).laplace(size=len(sides))
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder, "log.csv"), "w") as log:
            log.write("side,value\n")
            log.writelines(map("{},{}\n".format, sides.tolist(), values.tolist()))
        words = ["samples", "log.csv", "--epsilon", "1", "--alpha", "0.001", "--seed", "0"]
        return meter([sys.executable, "-m", "madp_audit", *words], folder)


def growth(scale):
    jobs = {
        "draws": (2e7 * scale, lambda size: verify("laplace", size, "--workers 1")),
        "dimension": (100, lambda size: verify("vector", 1e5 * scale, f"--workers 1 --aux {size}")),
        "rows of a CSV file": (1e6 * scale, audit_a_log),
    }
    for name, (size, job) in jobs.items():
        small, large = job(size), job(10 * size)
        costs = " to ".join(
            f"{use.cpu_seconds:.1f} CPU s and {use.megabytes:.0f} MB" for use in (small, large)
        )
        yield (
            f"Ten times the {name}, from {size:,.0f}: {costs}",
            large.cpu_seconds / small.cpu_seconds,
            "<=",
            12,
        )


def start(_):
    helps = [run("--help").seconds for _ in range(9)]
    yield "`madp-audit --help`: seconds, median of 9", statistics.median(helps), "<", 0.3
    audits = [verify("laplace", 1e6, "").cpu_seconds for _ in range(5)]
    yield "A scalar Laplace at 1e6 draws: CPU seconds, median of 5", statistics.median(audits), "<", 2.5


PARTS = {part.__name__: part for part in (billion, workers, growth, start)}


def rows(options, missed):
    for name in options.only:
        for what, value, comparison, target in PARTS[name](options.scale):
            met = COMPARISONS[comparison](value, target)
            if not met:
                missed.append(what)
            yield [what, f"{value:.3g}", f"{comparison} {target}", "yes" if met else "NO"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scale", type=float, default=1.0, help="shrink every job, to try the script")
    missed = []
    print_table(["what", "measured", "target", "met"], rows(parser.parse_args(), missed))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
