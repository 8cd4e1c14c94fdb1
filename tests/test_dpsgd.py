"""The checks of DP-SGD's parts, on plain arrays."""

import numpy as np
import pytest

from madp_audit import UsageError, audit_canaries, dpsgd
from madp_audit.accounting import account
from madp_audit.mechanisms import Gaussian


def clipped(rows, order=2):
    return rows / np.maximum(np.linalg.norm(rows, order, axis=-1, keepdims=True), 1)


@pytest.mark.parametrize(
    ("clipped_sum", "verdict"),
    [
        (lambda rows: clipped(rows).sum(0), "not_refuted"),
        (lambda rows: clipped(rows, 1).sum(0), "not_refuted"),
        (lambda rows: clipped(rows.sum(0)), "misdeclared"),
        (lambda rows: clipped(rows.mean(0)) * len(rows), "misdeclared"),
        (lambda rows: np.clip(rows, -1, 1).sum(0), "misdeclared"),
        (lambda rows: clipped(rows - rows.mean(0)).sum(0), "misdeclared"),
        (lambda rows: rows.sum(0) * np.nan, "inconclusive"),
    ],
)
def test_clipping(clipped_sum, verdict):
    assert dpsgd.check_clipping(clipped_sum, size=20, clip=1.0, rng=0).verdict == verdict


def test_noise_that_is_missing_in_one_place_is_found():
    noise = np.random.default_rng(0).normal(size=(100, 300))
    assert dpsgd.check_noise(noise, scale=1.0)
    assert "at step 7" in dpsgd.check_noise(noise * (np.arange(100) != 7)[:, None], scale=1.0).text
    assert "on coordinate 9" in dpsgd.check_noise(noise * (np.arange(300) != 9), scale=1.0).text
    assert dpsgd.check_noise(noise[:1, :2], scale=1.0).verdict == "inconclusive"


def test_shared_noise_is_found_among_many_coordinates():
    noise = np.random.default_rng(0).normal(size=(100, 5000))
    assert dpsgd.check_independence(noise)
    noise[:, 4000] = -noise[:, 17]
    assert "coordinates 17 and 4000" in dpsgd.check_independence(noise).text


@pytest.mark.parametrize(
    ("draw", "said"),
    [
        (lambda rng: rng.permutation(1000).reshape(50, 20), "as shuffling does"),
        (lambda rng: np.arange(50)[:, None] == rng.integers(50, size=1000), None),
        (lambda rng: [rng.choice(1000, 20, replace=False) for _ in range(50)], "fixed size"),
        (lambda rng: rng.integers(1000, size=(50, 20)), "several times"),
        (lambda rng: rng.random((50, 1000)) < 0.03, "a share 0.0"),
        (lambda rng: rng.random((50, 1000)) < np.where(np.arange(1000) < 5, 0.9, 0.015), "not drawn alike"),
    ],
)
def test_a_sampler_that_is_not_poisson_is_named(draw, said):
    check = dpsgd.check_sampler(draw(np.random.default_rng(0)), records=1000, rate=0.02)
    assert check.verdict == "misdeclared"
    assert (said or "random allocation") in check.text


def test_correct_parts_keep_the_level():
    rng, alarms = np.random.default_rng(0), np.zeros(3)
    for _ in range(200):
        noise = rng.normal(size=(40, 60))
        alarms += [
            not dpsgd.check_noise(noise, scale=1.0, alpha=0.05),
            not dpsgd.check_independence(noise, alpha=0.05),
            not dpsgd.check_sampler(rng.random((40, 200)) < 0.1, records=200, rate=0.1, alpha=0.05),
        ]
    assert alarms.max() <= 22


@pytest.mark.parametrize(
    ("scale", "is_fresh", "verdict"),
    [(2.0, True, "not_refuted"), (0.2, True, "violated"), (2.0, False, "violated")],
)
def test_gradient_canaries_in_a_numpy_loop(scale, is_fresh, verdict):
    rng, canaries = np.random.default_rng(0), dpsgd.GradientCanaries(1000, clip=1.0, rng=0)
    for _ in range(20):
        noise = (rng if is_fresh else np.random.default_rng(1)).normal(scale=scale, size=1000)
        canaries.observe(clipped(canaries.gradients(rng.random(1000) < 0.2)).sum(0) + noise)
    curve = account(Gaussian(2.0), 1.0, times=20, sampling="poisson", rate=0.2)
    assert audit_canaries(canaries.member, canaries.scores, claim=curve, alpha=1e-3, rng=0).verdict == verdict


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: dpsgd.check_noise([1.0, 2.0], scale=1.0), "a row of numbers for each step"),
        (lambda: dpsgd.check_sampler([[0, 12]], records=10, rate=0.1), "indices from 0 to 9"),
        (lambda: dpsgd.GradientCanaries(10, clip=1.0).scores, "no scores yet"),
        (lambda: dpsgd.InputCanaries(np.eye(3), [0.5, 1, 2], count=2), "whole number"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(UsageError, match=cause):
        call()
