"""Whether the theorem checks' verdicts change with the seed: learner_verdicts.py quick|full SEED...

For each check it prints the verdicts, and by how many standard errors the deciding test passed its limit on
average. A seed moves that margin by about 1, so one under 3 belongs in maldp/theorems/unsettled.py.
"""

import sys
from collections import Counter

import numpy as np
from markdown_table import print_table
from scipy.stats import norm

from madp_audit.maldp.theorems import run_theorems


def margin(check):
    """Of the nearer verdict: all tests for the claim, or one against it."""
    if not check.comparisons:
        return np.inf
    chances = np.array([(each.p_for, each.p_against) for each in check.comparisons]).clip(1e-300, 0.5)
    scores = norm.isf(chances) - norm.isf(0.05)
    return max(scores[:, 0].min(), scores[:, 1].max())


def main(effort, *seeds):
    runs = [run_theorems(quick=effort == "quick", seed=int(seed), workers=1).checks for seed in seeds]
    rows, changing = [], 0
    for checks in zip(*runs, strict=True):
        verdicts = Counter(check.verdict for check in checks)
        changing += len(verdicts) > 1
        told = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        margins = [margin(check) for check in checks]
        rows.append((checks[0].id, checks[0].setting, told, f"{np.mean(margins):.1f}", f"{min(margins):.1f}"))
    print_table(["claim", "setting", "verdicts", "mean margin", "least margin"], rows)
    print(f"{changing} of {len(rows)} verdicts change over {len(seeds)} seeds")


if __name__ == "__main__":
    main(*sys.argv[1:])
