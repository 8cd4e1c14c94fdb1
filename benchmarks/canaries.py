"""One-run audits: their power on the Gaussian game, and their level.

python benchmarks/canaries.py peer > peer.jsonl    # in an environment with jax-privacy
python benchmarks/canaries.py power [--peer peer.jsonl]
python benchmarks/canaries.py level [--trials N]
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
from markdown_table import print_table
from scipy import optimize, special, stats

DELTA, ALPHA, SEEDS = 1e-5, 0.05, 15
GAMES = [(10**3, 1), (10**4, 0.5), (10**4, 1), (10**4, 2), (10**5, 1), (10**5, 2), (10**6, 1), (10**6, 4)]


def game(canaries, sigma, seed):
    rng = np.random.default_rng([canaries, round(10 * sigma), seed])
    member = rng.random(canaries) < 0.5
    return member, member + sigma * rng.normal(size=canaries)


def gaussian_epsilon(mu, delta=DELTA):
    def excess(epsilon):
        far = math.exp(epsilon + special.log_ndtr(-mu / 2 - epsilon / mu))
        return special.ndtr(mu / 2 - epsilon / mu) - far - delta

    return optimize.brentq(excess, 0, 500) if mu and excess(0) > 0 else 0.0


def last_refuted(refuted, high, halvings):
    low = 0.0
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (middle, high) if refuted(middle) else (low, middle)
    return low


def steinke(m, r, v):
    """The bound on epsilon of Steinke, Nasr and Jagielski (2023), from v right guesses in r."""

    def refuted(epsilon):
        right = stats.binom(r, special.expit(epsilon))
        below = np.cumsum(right.pmf(np.arange(v - 1, max(v - 5000, -1), -1)))
        return right.sf(v - 1) + 2 * m * DELTA * np.max(below / np.arange(1, below.size + 1)) <= ALPHA

    return last_refuted(refuted, 12, 14)


def mahloujifar(m, r, v):
    """The epsilon of the Gaussian curve that Mahloujifar, Melis and Chaudhuri (2024) just refute."""

    def refuted(mu):
        right, wrong = ALPHA * v / m, ALPHA * (r - v) / m
        for i in range(v - 1, -1, -1):
            more = special.ndtr(special.ndtri(right) - mu) - wrong
            if more <= 1e-13 * wrong or right + wrong > r / m:
                break
            right, wrong = right + more * i / (r - i), wrong + more
        return right + wrong > r / m

    return gaussian_epsilon(last_refuted(refuted, 2.2, 12))


def ceilings(m, sigma):
    """What the two papers' tests give on the expected counts, with the best number of guesses for free."""
    counts = []
    for threshold in np.arange(0.5, 4.6, 0.1):
        right, wrong = (round(m * special.ndtr(sign / (2 * sigma) - threshold)) for sign in (1, -1))
        counts += [(m, right + wrong, right)] * (10 < right < 30_000)
    return [max(test(*each) for each in counts) for test in (steinke, mahloujifar)]


def ours(member, scores, sigma, seed):
    from madp_audit import GaussianDP, audit_canaries

    def against(mu):
        return audit_canaries(member, scores, claim=GaussianDP(mu), rng=seed)

    start = time.process_time()
    bound = audit_canaries(member, scores, epsilon=1.0, delta=DELTA, rng=seed).epsilon_lower
    seconds = time.process_time() - start
    true = against(1 / sigma)
    # Each audit is planned for the curve that it is given. Step up while that curve is still refuted.
    mu, claimed = 0.0, true.mu_lower
    for _ in range(4):
        found = against(claimed * 0.999)
        mu = max(mu, claimed * 0.999 * found.curve_refuted)
        if mu >= 0.99 * found.mu_lower:
            break
        claimed = found.mu_lower if found.mu_lower > claimed or not mu else (mu + claimed) / 2
    return bound, gaussian_epsilon(mu), true.epsilon_lower, gaussian_epsilon(true.mu_lower), seconds


def peer():
    """Print jax-privacy's medians, each by the better of its two ways to choose a threshold."""
    from jax_privacy import auditing

    for m, sigma in (game for game in GAMES if game[0] <= 10**5):  # a million canaries take it minutes a seed
        found = []
        for seed in range(SEEDS):
            member, scores = game(m, sigma, seed)
            auditor = auditing.CanaryScoreAuditor(scores[member], scores[~member])
            found.append(
                [
                    [
                        method(ALPHA, DELTA, threshold_strategy=strategy)
                        for strategy in (auditing.Bonferroni(), auditing.Split(seed=seed))
                    ]
                    for method in (auditor.epsilon_one_run, auditor.epsilon_one_run_fdp)
                ]
            )
        print(json.dumps(np.median(found, axis=0).max(axis=1).tolist()), flush=True)


def power(peer_file):
    peers = [*map(json.loads, peer_file.read_text().splitlines())] if peer_file else []
    peers += [[math.nan] * 2] * (len(GAMES) - len(peers))

    def rows():
        for (m, sigma), theirs in zip(GAMES, peers, strict=True):
            found = np.median([ours(*game(m, sigma, seed), sigma, seed) for seed in range(SEEDS)], axis=0)
            cells = [f"{m:,}", sigma, f"{gaussian_epsilon(1 / sigma):.2f}"]
            for own, other, best in zip(found, theirs, ceilings(m, sigma), strict=False):
                cells += [f"{own:.2f} ({own / best:.0%})", f"{other:.2f}", f"{best:.2f}"]
            yield [*cells, f"{found[2]:.2f}, {found[3]:.2f}", f"{found[4]:.2f}"]

    kinds = [name for kind in ("bound", "curve") for name in (kind, "jax-privacy", "ceiling")]
    print_table(["canaries", "sigma", "true", *kinds, "both at once", "CPU s"], rows())


def responses(member, epsilon, rng):
    return member ^ (rng.random(member.size) < special.expit(-epsilon))


def shared_level(member, rng):
    """Randomized response at one level for the whole run, drawn so that it is exactly 1-GDP."""
    return responses(member, abs(0.5 + rng.normal()), rng)


def all_or_nothing(member, rng):
    """Exactly (1, 0.01)-DP: one run in a hundred gives every coin away."""
    return member if rng.random() < 0.01 else responses(member, 1.0, rng)


def few_exposed(member, rng):
    """Exactly (0, 0.001)-DP: one run in twenty gives 2% of the coins away, and says which."""
    return np.where(rng.random(member.size) < 0.02 * (rng.random() < 0.05), 2.0 * member - 1, 0.0)


def level(trials):
    from madp_audit import GaussianDP, audit_canaries

    response_mu = 2 * float(special.ndtri(special.expit(1.0)))
    cases = [
        ("pure noise", lambda member, rng: rng.normal(size=member.size), (0.0, 0.0), 0.0),
        ("randomized response", lambda member, rng: responses(member, 1.0, rng), (1.0, 0.0), response_mu),
        ("shared level", shared_level, (gaussian_epsilon(1.0), DELTA), 1.0),
        ("shared level", shared_level, (gaussian_epsilon(1.0, 0.01), 0.01), None),
        ("Gaussian", lambda member, rng: member + rng.normal(size=member.size), None, 1.0),
        ("all or nothing", all_or_nothing, (1.0, 0.01), None),
        ("few exposed", few_exposed, (0.0, 0.001), None),
    ]

    def rows():
        for number, (name, mechanism, point, mu) in enumerate(cases):
            claims = [dict(zip(("epsilon", "delta"), point, strict=True))] if point else []
            claims += [] if mu is None else [{"claim": GaussianDP(mu)}]
            for claim in claims:
                refuted = 0
                for seed in range(trials):
                    rng = np.random.default_rng([number, seed])
                    member = rng.random(10_000) < 0.5
                    result = audit_canaries(member, mechanism(member, rng), rng=seed, **claim)
                    refuted += result.verdict == "violated"
                text = f"{mu:.3g}-GDP" if "claim" in claim else f"({point[0]:.3g}, {point[1]:g})-DP"
                yield name, text, f"{refuted} of {trials:,}"

    print_table(["mechanism", "its true claim", f"refuted at alpha {ALPHA}"], rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["power", "level", "peer"])
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--trials", type=int, default=1000)
    asked = parser.parse_args()
    {"power": lambda: power(asked.peer), "level": lambda: level(asked.trials), "peer": peer}[asked.part]()
