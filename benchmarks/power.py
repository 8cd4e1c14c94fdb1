"""Certified epsilon on a given pair, beside jax-privacy's Clopper-Pearson method on the scalar cases.

python benchmarks/power.py [--jax-python PATH] [--seeds 9] [--only NAME]

PATH is an interpreter that has jax-privacy. It is given the same number of draws and the better direction.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from markdown_table import print_table

import madp_audit
from madp_audit.text import lower_text
from madp_audit.zoo import TARGETS

ALPHA = 0.05
SIZES = (10**5, 10**6)

PEER = """
import json, sys, time
import numpy as np
from jax_privacy.auditing import CanaryScoreAuditor

alpha, delta, *files = sys.argv[1:]
rows = []
for file in files:
    first, second = np.load(file)
    tries = []
    for sign in (1, -1):
        for inside, outside in ((first, second), (second, first)):
            start = time.process_time()
            auditor = CanaryScoreAuditor(sign * inside, sign * outside)
            bound = auditor.epsilon_clopper_pearson(float(alpha), delta=float(delta))
            tries.append((float(bound), time.process_time() - start))
    rows.append(max(tries))
print(json.dumps(rows))
"""


@dataclass(frozen=True)
class Case:
    name: str
    target: str
    pair: tuple
    aims: tuple
    delta: float = 0.0
    scalar: bool = True
    on_bits: bool = False
    epsilon: float = 1.0


HALVES = ([1.0] * 5 + [0.0] * 5, [0.0] * 5 + [1.0] * 5)
CASES = [
    Case("Laplace(1)", "textbook-laplace", (0.0, 1.0), (0.980, 0.994)),
    Case("Laplace(1), shift 7", "textbook-laplace", (0.0, 7.0), (6,), epsilon=7.0),
    Case("Laplace(1), shift 8", "textbook-laplace", (0.0, 8.0), (7,), epsilon=8.0),
    Case("Gaussian(3.7307), delta 1e-5", "textbook-gaussian", (0.0, 1.0), (0.575, 0.74), delta=1e-5),
    Case(
        "100 x Laplace(1), shift .01",
        "textbook-laplace",
        ([0.0] * 100, [0.01] * 100),
        (0.11, 0.19),
        scalar=False,
    ),
    Case(
        "100 x Laplace(1), shift .1", "textbook-laplace", ([0.0] * 100, [0.1] * 100), (2.5, 3.1), scalar=False
    ),
    Case("max of 5 x Laplace(20)", "report-noisy-max3", ([1.0] * 5, [2.0] * 5), (0.16, 0.228)),
    Case("SVT6, opposite halves", "svt6", HALVES, (0.13, 0.255), scalar=False),
    Case("Laplace(1) cut to [-5, 5]", "truncated-laplace", (0.0, 1.0), (4.5, 6.9)),
    Case("bits of Laplace(1)", "textbook-laplace", (0.0, 1.0), (8, 10), scalar=False, on_bits=True),
]


def ours(case, samples, seed):
    start = time.process_time()
    result = madp_audit.audit(
        TARGETS[case.target].function,
        epsilon=case.epsilon,
        delta=case.delta,
        pairs=[case.pair],
        samples=samples,
        alpha=ALPHA,
        rng=seed,
        early_stop=False,
        workers=1,
    )
    return result.float_epsilon_lower if case.on_bits else result.epsilon_lower, time.process_time() - start


def draws(case, samples, seed):
    rng, sizes = np.random.default_rng(seed), [10_000] * (samples // 10_000)
    return ([TARGETS[case.target].function(x, rng, size) for size in sizes] for x in case.pair)


def sampling_seconds(case, samples):
    start = time.process_time()
    for _ in draws(case, samples, 0):
        pass
    return time.process_time() - start


def peer(case, samples, seeds, python):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{seed}.npy") for seed in range(seeds)]
        for seed, file in enumerate(files):
            np.save(file, [np.concatenate(side) for side in draws(case, samples, seed)])
        command = [python, "-c", PEER, str(ALPHA), str(case.delta), *files]
        return np.median(
            json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout), axis=0
        )


def row(case, samples, aim, options):
    bound, seconds = np.median([ours(case, samples, seed) for seed in range(options.seeds)], axis=0)
    sampling, theirs = sampling_seconds(case, samples), ["", ""]
    if case.scalar and options.jax_python:
        their_bound, their_seconds = peer(case, samples, options.seeds, options.jax_python)
        theirs = [lower_text(their_bound), f"{their_seconds + sampling:.2f}"]
    verdict = f"{aim:g}" + (" (missed)" if bound < aim else "")
    return [
        case.name,
        f"{samples:.0e}",
        lower_text(bound),
        verdict,
        f"{seconds:.2f}",
        f"{sampling:.2f}",
        *theirs,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax-python")
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print_table(
        ["case", "draws", "certified", "aim", "CPU s", "sampling alone", "jax-privacy", "its CPU s"],
        (
            row(case, samples, aim, options)
            for case in CASES
            if options.only in case.name
            for samples, aim in zip(SIZES, case.aims, strict=False)
        ),
    )


if __name__ == "__main__":
    main()
