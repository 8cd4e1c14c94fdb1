"""The regression suite: audit planted bugs and their repaired twins. Exits 1 on any wrong answer."""

import argparse
import sys
from functools import partial

from markdown_table import print_table
from planted_cases import TWINS

from madp_audit import audit
from madp_audit.text import lower_text

# Most repaired twins sit exactly at their claim.
ALPHA = 0.001


def audit_twin(twin, bug, seed):
    settings = {name: getattr(twin, name) for name in ("delta", "neighbours", "samples", "floats")}
    return audit(partial(twin.function, bug=bug), epsilon=1.0, alpha=ALPHA, rng=seed, workers=1, **settings)


def summary(result):
    return f"{result.verdict}, {lower_text(result.epsilon_lower, 3)}"


def rows(names, seed, missed, accused):
    for name in names:
        broken, repaired = (audit_twin(TWINS[name], bug, seed) for bug in (True, False))
        if broken.verdict != "violated":
            missed.append(name)
        if repaired.verdict not in ("not_refuted", "verified"):
            accused.append(name)
        yield [name.replace("_", " "), f"{TWINS[name].samples:,}", summary(broken), summary(repaired)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TWINS, default=list(TWINS), metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    options, missed, accused = parser.parse_args(), [], []
    header = ["bug", "samples", "with it: verdict, epsilon >=", "without it"]
    print_table(header, rows(options.only, options.seed, missed, accused))
    print(f"Of {len(options.only)} bugs, missed: {', '.join(missed) or 'none'}.")
    print(f"Repaired twins not passed: {', '.join(accused) or 'none'}.")
    return bool(missed or accused)


if __name__ == "__main__":
    sys.exit(main())
