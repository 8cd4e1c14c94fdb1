"""Audit the bugs of fresh_bugs.py, which were written without sight of the attacks, and their repaired twins.

python benchmarks/blind.py [--seed 0]

The share that is caught measures power only until an attack is changed with these bugs in mind.
"""

import argparse
from collections import Counter
from functools import partial

from fresh_bugs import BUGS
from markdown_table import print_table

from madp_audit import audit
from madp_audit.parallel import sweep
from madp_audit.text import lower_text

# Many repaired twins sit exactly at their claim.
ALPHA = 0.001


def audit_twins(seed, place):
    bug = BUGS[place]
    options = {"epsilon": bug.epsilon, "delta": bug.delta, "pairs": [bug.pair], "alpha": ALPHA, "rng": seed}
    results = (audit(code, workers=1, **options) for code in (bug.buggy, bug.repaired))
    return [(str(result.verdict), result.epsilon_lower) for result in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    found = list(sweep(partial(audit_twins, parser.parse_args().seed), range(len(BUGS))))
    print_table(
        ["bug", "claimed epsilon", "with it: verdict, epsilon >=", "without it"],
        (
            [bug.name.replace("_", " "), f"{bug.epsilon:g}", *(f"{v}, {lower_text(e, 3)}" for v, e in twins)]
            for bug, twins in zip(BUGS, found, strict=True)
        ),
    )
    for side, name in enumerate(("Bugs", "Repaired twins")):
        print(f"{name}: {dict(Counter(twins[side][0] for twins in found))}")


if __name__ == "__main__":
    main()
