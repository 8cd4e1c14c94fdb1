"""Time and memory of auditing an output of a million weights with 200 draws. Exits 1 on a wrong verdict."""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from markdown_table import print_table

from madp_audit import audit

WEIGHTS, LAYERS, DRAWS = 1_000_000, 25, 200
# The Gaussian noise that makes a change of length 1 (1, 1e-5)-DP.
SIGMA = 3.7307


def one_array(x, rng, leak=0.0):
    weights = SIGMA * rng.standard_normal(WEIGHTS, dtype="float32") + x / WEIGHTS**0.5
    weights[765_432] += leak * x
    return weights


def layers(x, rng, shared=False):
    weights = one_array(x, rng).reshape(LAYERS, 200, -1)
    if shared:
        weights[17] = weights[3] + x / WEIGHTS**0.5
    return {f"layer{place}.weight": layer for place, layer in enumerate(weights)}


CASES = {
    "array": (one_array, "not_refuted"),
    "layers": (layers, "not_refuted"),
    "one-weight-leaks": (partial(one_array, leak=5 * SIGMA), "violated"),
    "two-layers-share-noise": (partial(layers, shared=True), "violated"),
}


def measure(name):
    start = time.process_time()
    result = audit(CASES[name][0], epsilon=1.0, delta=1e-5, pairs=[(0, 1)], samples=DRAWS, rng=0, workers=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [name, str(result.verdict), f"{time.process_time() - start:.0f}", f"{peak / 1e9:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    rows = []
    for name in parser.parse_args().only:
        # A new process for each, so that the peak of memory is its own.
        with ProcessPoolExecutor(1) as pool:
            rows.append(pool.submit(measure, name).result())
    print_table(["output", "verdict", "CPU s", "GB"], rows)
    return any(verdict != CASES[name][1] for name, verdict, *_ in rows)


if __name__ == "__main__":
    sys.exit(main())
