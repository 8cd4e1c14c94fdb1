"""Leaks through eigenvalues, shared noise or one direction among many are caught, and replay."""

import itertools
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from madp_audit import Verdict, Witness, audit, replay
from madp_audit.auditing.attacks import AttackSet, score_from_json
from madp_audit.auditing.outcomes import Outcomes

# With this Gaussian noise, a change of length 1 is just within the claim.
SIGMA, CLAIM = 3.7307, {"epsilon": 1.0, "delta": 1e-5}


def unit(*shape):
    vector = np.random.default_rng(shape).normal(size=shape)
    return vector / np.linalg.norm(vector)


RECORD, DENSE, OUTER = unit(4), unit(3000), np.outer(unit(60), unit(50))
OTHERS = unit(50, 4).T @ unit(50, 4) * 50


def covariance(x, rng, bug):
    noise = rng.normal(size=(5, 4))
    noise = 1.5 * noise.T @ noise if bug else SIGMA * (noise[:4] + noise[:4].T) / 2
    return OTHERS + x * np.outer(RECORD, RECORD) + noise


def layers(x, rng, bug):
    first, second = rng.normal(0, SIGMA, (2, 3000))
    return {"a": first + x * DENSE, "steps": 3, "b": -0.1 * (first if bug else second)[:2000].reshape(40, 50)}


def gradient(change, too_little):
    return lambda x, rng, bug: x * change + rng.normal(0, SIGMA / (too_little if bug else 1), change.shape)


def batch_gradient(x, rng, bug):
    return gradient(DENSE, 32)(x, rng, bug) + rng.normal(size=3) @ unit(3, 3000) * 100


RELEASES = {
    "definite noise": ("eigenvalue", 2500, lambda *own: {"cov": covariance(*own).tolist(), "n": 50}),
    "shared noise": ("differences", 120, layers),
    "dense change under loud noise": ("projection", 240, batch_gradient),
    "change of rank one": ("projection", 240, gradient(OUTER, 18)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASES)
def test_the_bug_is_caught_and_replays_and_its_repair_passes(name):
    kind, samples, release = RELEASES[name]
    broken, repaired = (lambda x, rng, bug=bug: release(x, rng, bug) for bug in (True, False))
    options = {"samples": samples, "alpha": 0.001, "workers": 1}
    result = audit(broken, pairs=[(0, 1)], rng=0, **CLAIM, **options)
    assert (result.verdict, result.witness.stored_event["score"]["kind"]) == (Verdict.VIOLATED, kind)
    witness = Witness.from_json(json.loads(json.dumps(result.witness.to_json())))
    assert replay(witness, broken, rng=1, **options).verdict is Verdict.VIOLATED
    assert replay(witness, repaired, rng=1, **options).verdict is Verdict.NOT_REFUTED
    assert audit(repaired, pairs=[(0, 1)], rng=0, **CLAIM, **options).verdict is Verdict.NOT_REFUTED


def fitted(release, draws, **options):
    rng, attacks = np.random.default_rng(0), AttackSet("skip")
    first, second = (Outcomes.from_values(release(x, rng) for _ in range(draws)) for x in (0, 1))
    return attacks.fit(attacks.training((first, second), **options))


@pytest.mark.parametrize(
    "holder", [np.array, np.ravel, list, pd.DataFrame, lambda matrix: ("pca", matrix.tolist())]
)
def test_eigenvalues_are_read_whatever_holds_the_matrix(holder):
    attacks = fitted(lambda x, rng: holder(covariance(x, rng, True)), 10)
    smallest = next(attack.score for attack in attacks if attack.score.kind == "eigenvalue")
    outcomes = Outcomes.from_values([holder(np.diag([4.0, -2, 3, 1])), None, holder(np.full((4, 4), np.inf))])
    np.testing.assert_array_equal(smallest(outcomes), [-2, np.nan, np.nan])


def test_the_rounding_of_a_scaled_copy_is_no_shared_noise_to_attack():
    def release(x, rng):
        weights = 1000 + 50 * x + rng.normal(size=300)
        return weights.astype("float32"), (weights / 3).astype("float32")

    assert "differences" not in {attack.score.kind for attack in fitted(release, 40)}


def test_cross_validation_does_not_flatter_a_direction():
    release = partial(gradient(DENSE, 24), bug=True)
    attack = next(attack for attack in fitted(release, 40) if attack.score.kind == "projection")
    rng = np.random.default_rng(1)
    fresh = [attack.score(Outcomes.from_values(release(x, rng) for _ in range(100))) for x in (0, 1)]
    rated, true = (first.mean() - second.mean() for first, second in (attack.ratings, fresh))
    assert rated == pytest.approx(true, abs=1.2)


def test_one_leaking_item_is_found_in_an_array_too_long_to_list():
    def release(x, rng):
        weights = rng.random((300, 700))
        weights[123, 456] += 5 * x
        return {"weights": weights}

    assert "y['weights'][123, 456]" in {str(attack.score) for attack in fitted(release, 8)}


def test_only_attacks_on_one_column_read_a_counter():
    calls = itertools.count()
    attacks = fitted(
        lambda x, rng: np.append(rng.normal(x, size=150), next(calls)), 60, drifting=frozenset(["y[150]"])
    )
    early, late = (Outcomes.from_values([np.append(np.ones(150), count)]) for count in (-1e6, 1e6))
    readers = [attack.score for attack in attacks if attack.score(early) != attack.score(late)]
    assert {"projection", "linear", "summary"} <= {attack.score.kind for attack in attacks}
    assert {str(score) for score in readers} == {"y[150]"}


def test_a_leak_between_two_counters_is_found():
    calls = itertools.count()

    def release(x, rng):
        start = next(calls) + 30 * rng.normal()
        return start, start + x + rng.laplace(scale=0.2)

    assert audit(release, pairs=[(0, 1)], samples=3000, rng=0, workers=1, **CLAIM).verdict is Verdict.VIOLATED


@pytest.mark.parametrize(
    "document",
    [
        {"kind": "projection", "arrays": [["y", [3]]], "weights": [1, 2], "offset": 0},
        {"kind": "eigenvalue", "path": "y", "shape": [2, 2], "order": 2, "index": 1},
        {"kind": "differences", "arrays": [["y", [3]]], "lag": 2, "places": [1]}
        | {"ratios": [1], "weights": [1], "offset": 0},
    ],
)
def test_a_stored_score_that_does_not_fit_its_arrays_is_refused(document):
    with pytest.raises(ValueError, match=r"each number|its array"):
        score_from_json(document, None, (0, 1))


def test_trees_that_scikit_learn_stores_in_a_new_way_are_refused(monkeypatch):
    monkeypatch.setattr("madp_audit.auditing.attacks.trees._node", lambda node: [-1, node["value"], 0, 0, 0])
    with pytest.raises(ValueError, match=r"scikit-learn .* cannot be read"):
        fitted(lambda x, rng: rng.normal(x, size=2), 400, thorough=True)
