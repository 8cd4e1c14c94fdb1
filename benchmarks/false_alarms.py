"""How often mechanisms that sit exactly at their claim are accused, and how often a 5% overspend is caught.

python benchmarks/false_alarms.py [--runs 200]
"""

import argparse
import math
from functools import partial

import numpy as np
from markdown_table import print_table

import madp_audit
from madp_audit import GaussianDP, Local, Queries, ZeroConcentratedDP
from madp_audit.auditing.statistics.bounds import binomial_upper
from madp_audit.mechanisms import Additive, Gaussian, Laplace
from madp_audit.parallel import sweep

UNIT = [(0.0, 1.0)]


def laplace(x, rng, size, scale=1.0):
    return np.asarray(x) + rng.laplace(0, scale, (size, *np.shape(x)))


def gaussian(x, rng, size):
    return x + rng.normal(0, 1, size)


def uniform(x, rng, size):
    return x + rng.uniform(-5, 5, size)


def geometric(x, rng, size):
    return x + np.diff(rng.geometric(1 - math.exp(-1), (2, size)), axis=0)[0]


def response(x, rng, size, values=2):
    truthful = rng.random(size) < (math.e - 1) / (math.e + values - 1)
    return np.where(truthful, x, rng.integers(values, size=size))


def byte_halves(x, rng, size):
    """Each of 256 values has the ratio e, one way or the other."""
    return 2 * rng.integers(128, size=size) + response(x, rng, size)


def words(x, rng):
    return {"answer": ["no", "yes"][x ^ (rng.random() < 1 / (1 + math.e))], "padding": [0] * rng.integers(3)}


PURE = {"epsilon": 1.0}
TIGHT = {
    "Laplace": (laplace, PURE | {"pairs": UNIT}),
    "Laplace, no early stop": (laplace, PURE | {"pairs": UNIT, "early_stop": False}),
    "Laplace, declared": (laplace, PURE | {"pairs": UNIT, "declared": Additive(Laplace(1.0), 1.0)}),
    "3 x Laplace, pairs searched": (laplace, PURE | {"neighbours": Queries(3), "samples": 5000}),
    "geometric, bits counted": (geometric, PURE | {"pairs": UNIT, "floats": "fail"}),
    "256 values, two of them tight": (partial(response, values=256), PURE | {"neighbours": Local(range(4))}),
    "256 values, all of them tight": (byte_halves, PURE | {"pairs": [(0, 1)]}),
    "a bit, outputs declared": (response, PURE | {"neighbours": Local([0, 1]), "outputs": [0, 1]}),
    "dicts of text and lists": (words, PURE | {"pairs": [(0, 1)], "samples": 2000}),
    "Gaussian, 1-GDP": (gaussian, {"claim": GaussianDP(1.0), "pairs": UNIT}),
    "Gaussian, 0.5-zCDP, declared": (
        gaussian,
        {"claim": ZeroConcentratedDP(0.5), "pairs": UNIT, "declared": Additive(Gaussian(1.0), 1.0)},
    ),
    "Uniform, (0, 0.1)": (uniform, {"epsilon": 0.0, "delta": 0.1, "pairs": UNIT}),
}


def accused(mechanism, settings, seed):
    result = madp_audit.audit(mechanism, **{"samples": 20_000, "rng": seed, "workers": 1, **settings})
    return result.verdict.exit_code == 1


def count(mechanism, settings, runs, first_seed=0):
    return sum(sweep(partial(accused, mechanism, settings), range(first_seed, first_seed + runs)))


def false_alarm_rows(runs):
    total = 0
    for place, (name, (mechanism, settings)) in enumerate(TIGHT.items()):
        alarms = count(mechanism, settings, runs, first_seed=place * runs)
        total += alarms
        yield name, runs, alarms, f"{alarms / runs:.3f}"
    audits = runs * len(TIGHT)
    yield (
        "all",
        audits,
        total,
        f"{total / audits:.3f} (95% upper bound {binomial_upper(total, audits, 0.05):.3f})",
    )


def detection_rows(runs):
    overspent = partial(laplace, scale=1 / 1.05)
    for name, mechanism, alpha, samples in [
        ("Laplace, 5% overspent", overspent, 0.05, 10**5),
        ("Laplace, 5% overspent", overspent, 1e-6, 10**6),
        ("Laplace, at its claim", laplace, 1e-6, 10**5),
    ]:
        flagged = count(mechanism, PURE | {"pairs": UNIT, "alpha": alpha, "samples": samples}, runs)
        yield name, f"{alpha:g}", f"{samples:.0e}", f"{flagged} of {runs}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print_table(["mechanism, at alpha 0.05", "audits", "accused", "rate"], false_alarm_rows(runs))
    print_table(["mechanism", "alpha", "draws", "flagged"], detection_rows(runs))


if __name__ == "__main__":
    main()
