"""How exact and how quick a trace is, and how many correct programs it can judge. Exits 1 on a wrong verdict.

`opacus` needs torch and Opacus. `files` takes Python files that each define `mechanism`, its `PAIR`, and
its `CLAIM` as epsilon and delta.
"""

import argparse
import importlib
import itertools
import math
import resource
import runpy
import sys
import time
import timeit
import types
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from markdown_table import print_table
from scipy import optimize, special

from madp_audit import trace

VERDICTS = ("not_refuted", "inconclusive", "overspent", "violated")
EPSILONS, DELTAS, SITES = (0.01, 0.1, 1, 8, 50), (1e-3, 1e-6, 1e-12), (1, 100, 10_000)


def gaussian_mu(epsilon, delta):
    """From the closed form of Balle and Wang (2018)."""

    def excess(mu):
        above, below = (special.log_ndtr(sign * mu / 2 - epsilon / mu) for sign in (1, -1))
        return math.exp(above) * -math.expm1(epsilon + below - above) - delta

    return optimize.brentq(excess, 1e-4, 100, xtol=1e-14)


def geometric_epsilon(each, sites, delta):
    """Composed exactly: the loss of each site is +`each` or -`each`, as in randomized response."""
    ups = np.arange(sites + 1)
    logs = special.gammaln(sites + 1) - special.gammaln(ups + 1) - special.gammaln(sites - ups + 1)
    chances = np.exp(logs + ups * each - sites * np.logaddexp(0, each))
    losses = (2 * ups - sites) * each

    def excess(epsilon):
        return chances[losses > epsilon] @ -np.expm1(epsilon - losses[losses > epsilon]) - delta

    return optimize.brentq(excess, 0, sites * each, xtol=1e-14) if excess(0) > 0 else 0.0


def answers(law, sites, scale, x, rng):
    if law == "geometric":
        chance = -math.expm1(-1 / scale)
        return [x + (rng.geometric(chance) - rng.geometric(chance)) for _ in range(sites)]
    return [x + getattr(rng, law)(scale=scale) for _ in range(sites)]


def settings(law, sites):
    """Each epsilon and delta, with the scale at which they are the truth."""
    for epsilon in EPSILONS:
        if law == "laplace":
            yield epsilon, 0.0, sites / epsilon
        for delta in DELTAS if law == "normal" else ():
            yield epsilon, delta, math.sqrt(sites) / gaussian_mu(epsilon, delta)
        for delta in DELTAS if law == "geometric" else ():
            excess = lambda each, e=epsilon, d=delta: geometric_epsilon(each, sites, d) - e  # noqa: E731
            yield epsilon, delta, 1 / optimize.brentq(excess, epsilon / sites, 60, xtol=1e-15)


def accuracy():
    rows, wrong = [], 0
    for law in ("laplace", "normal", "geometric"):
        for sites in SITES:
            errors = []
            for epsilon, delta, scale in settings(law, sites):
                if law == "geometric" and scale < 0.05:  # numpy rounds its chance to 1
                    continue
                function = partial(answers, law, sites, scale)
                found = trace(function, epsilon=epsilon, delta=delta, pairs=[(2, 3)], rng=0)
                wrong += found.verdict != "not_refuted"
                errors.append(abs((found.epsilon_spent or math.inf) / epsilon - 1))
            rows.append([law, f"{sites:,}", len(errors), f"{max(errors):.3%}"])
    print_table(["noise", "sites", "settings", "largest error of epsilon"], rows)
    return wrong


def timed(function, **arguments):
    start = time.process_time()
    found = trace(function, workers=1, **arguments)
    return found, time.process_time() - start


def wide_release(x, rng):
    return x / 1000 + rng.normal(scale=4.0, size=1_000_000)


def frame_release(frame, rng):
    totals = frame.groupby("user").agg(group=("group", "first"), total=("value", "sum"))
    sums = totals.assign(total=totals.total.clip(0, 5)).groupby("group").total.sum()
    return sums + rng.laplace(scale=5.0, size=len(sums))


def speed():
    import pandas as pd

    trace(partial(answers, "normal", 1, 4.0), epsilon=1, delta=1e-5, pairs=[(0, 1)])  # for the imports
    short = partial(answers, "normal", 1, 0.98 / gaussian_mu(8, 1e-9))
    found, seconds = timed(short, epsilon=8, delta=1e-9, pairs=[(0, 1)])
    print(f"Gaussian noise 2% too small at (8, 1e-9): {found.verdict} in {seconds:.3f} CPU s\n")
    rng, users = np.random.default_rng(0), np.arange(20_000) // 4
    frame = pd.DataFrame({"user": users, "group": users % 50, "value": rng.random(users.size) * 3})
    cases = {
        "one number": (partial(answers, "laplace", 1, 1.0), (2, 3)),
        "100 sites in a loop": (partial(answers, "laplace", 100, 100.0), (2, 3)),
        "10,000 sites in a loop": (partial(answers, "normal", 10_000, 400.0), (2, 3)),
        "1,000,000 numbers at once": (wide_release, (2, 3)),
        "a pandas job on 20,000 rows": (frame_release, (frame, frame[:-4])),
    }
    rows, wrong = [], found.verdict != "overspent"
    for name, (function, pair) in cases.items():
        bare = (
            min(timeit.repeat(partial(function, pair[0], rng), timer=time.process_time, number=3, repeat=3))
            / 3
        )
        runs = [timed(function, epsilon=1, delta=1e-5, pairs=[pair]) for _ in range(3)]
        found, seconds = min(runs, key=lambda run: run[1])
        wrong += found.verdict != "not_refuted"
        rows.append([name, f"{bare * 1e3:.3g}", f"{seconds * 1e3:.0f}", found.runs])
    print_table(["program", "bare call, CPU ms", "trace of a pair, CPU ms", "runs"], rows)
    return wrong


def opacus():
    import torch
    from opacus import PrivacyEngine

    torch.set_num_threads(1)
    steps, engines = 200, []

    def train(rows):
        layers = torch.nn.Linear(100, 1000), torch.nn.Tanh(), torch.nn.Linear(1000, 2)
        model, data = (
            torch.nn.Sequential(*layers),
            torch.utils.data.TensorDataset(rows, (rows[:, 0] > 0).long()),
        )
        engines.append(PrivacyEngine())
        model, optimizer, loader = engines[-1].make_private(
            module=model,
            optimizer=torch.optim.SGD(model.parameters(), lr=0.01),
            data_loader=torch.utils.data.DataLoader(data, batch_size=8),
            noise_multiplier=2.0,
            max_grad_norm=0.01,
        )
        optimizer.expected_batch_size = 8  # or it would come from the number of rows
        for _ in range(steps // len(loader)):
            for inputs, labels in loader:
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(inputs), labels).backward()
                optimizer.step()
        return torch.nn.utils.parameters_to_vector(model.parameters()).detach()

    rows = torch.randn(160, 100, generator=torch.Generator().manual_seed(0))
    start = time.process_time()
    weights = train(rows).numel()
    bare, stated = time.process_time() - start, engines[0].get_epsilon(1e-5)
    found, seconds = timed(train, epsilon=stated, delta=1e-5, pairs=[(rows, rows[:-1])], timeout=600)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{weights:,} weights, {steps} steps: {found.verdict}, {found.spent_text} as Opacus states it")
    print(
        f"{seconds:.1f} CPU s in {found.runs} runs; a bare call {bare:.1f} CPU s; peak memory {peak:.2f} GB"
    )
    return found.verdict != "not_refuted"


def programs():
    # By its path, as diffprivlib installs a package of this name.
    sys.modules["tests"] = types.ModuleType("tests")
    sys.modules["tests"].__path__ = [str(Path(__file__).parents[1] / "tests")]
    rows, wrong = [], 0
    for name, kind in itertools.product(("traced_programs", "hiding_programs"), ("CORRECT", "FAULTY")):
        verdicts = Counter(
            trace(case.function, **case.arguments, samples=2000, alpha=1e-4, workers=1).verdict
            for case in getattr(importlib.import_module(f"tests.{name}"), kind).values()
        )
        accused = verdicts["overspent"] + verdicts["violated"]
        wrong += accused if kind == "CORRECT" else verdicts["not_refuted"]
        rows.append([f"{name}, {kind.lower()}", verdicts.total(), *(verdicts[each] for each in VERDICTS)])
    print_table(["programs", "count", *VERDICTS], rows)
    return wrong


def files(*paths):
    rows = []
    for path in paths:
        case = runpy.run_path(path)
        case["mechanism"](case["PAIR"][0])  # for the imports
        epsilon, delta = case["CLAIM"]
        found, seconds = timed(case["mechanism"], epsilon=epsilon, delta=delta, pairs=[case["PAIR"]])
        rows.append([Path(path).stem, found.verdict, f"{seconds:.1f}", found.cause or found.spent_text])
    print_table(["file", "verdict", "CPU s", "cause"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, opacus, programs, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("paths", nargs="*")
    given = parser.parse_args()
    sys.exit(bool(parts[given.part](*given.paths)))
