"""The DP-Sniper suite with the pairs searched for. Exits 1 on a wrong verdict or a bound that falls short.

The published bounds are those of Bichsel et al. (2021): at 90% confidence, with 2e8 final draws per input.
"""

import argparse
import sys
import time

from markdown_table import print_table

from madp_audit import audit
from madp_audit.text import lower_text
from madp_audit.zoo import TARGETS

# name: (true epsilon, published bound)
SUITE = {
    "noisy-count": ("0.1", 0.0976),
    "noisy-hist1": ("0.1", 0.0978),
    "noisy-hist2": ("10", 4.602),
    "report-noisy-max1": ("0.0946", 0.0925),
    "report-noisy-max2": ("0.1", 0.0979),
    "report-noisy-max3": ("0.25", 0.2488),
    "report-noisy-max4": ("inf", 0.3534),
    "svt1": ("0.0885", 0.0858),
    "svt2": ("0.0882", 0.0859),
    "svt3": ("<= 0.5", 0.1822),
    "svt4": ("0.1725", 0.1696),
    "svt5": ("inf", 1.761),
    "svt6": ("0.420", 0.2720),
    "laplace-parallel": ("0.1", 0.0350),
    "prefix-sum": ("1", 0.5774),
}
SHARE_WANTED = 0.9
HEADER = ["name", "claim", "true", "published", "certified", "share", "verdict", "seconds"]


def rows(options, short):
    settings = {"samples": int(options.samples), "rng": options.seed, "workers": options.workers}
    for name in options.only:
        (true, published), entry, start = SUITE[name], TARGETS[name], time.monotonic()
        result = audit(name, alpha=0.05, early_stop=False, floats="skip", **settings)
        share = result.epsilon_lower / published
        if share < SHARE_WANTED or (result.verdict == "violated") != entry.broken:
            short.append(name)
        bound, seconds = lower_text(result.epsilon_lower), round(time.monotonic() - start)
        yield [
            name,
            f"{entry.claim.epsilon:g}",
            true,
            published,
            bound,
            f"{share:.0%}",
            result.verdict,
            seconds,
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITE, default=list(SUITE), metavar="NAME")
    parser.add_argument("--samples", type=float, default=2e7, help="draws per input, the search included")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    short = []
    print_table(HEADER, rows(parser.parse_args(), short))
    print(f"Wrong, or under {SHARE_WANTED:.0%} of the published bound: {', '.join(short) or 'none'}.")
    return bool(short)


if __name__ == "__main__":
    sys.exit(main())
