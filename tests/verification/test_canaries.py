import json

import dp_accounting as dp
import numpy as np
import pytest
from scipy import special

from madp_audit import GaussianDP, UsageError, ZeroConcentratedDP, audit_canaries, audit_samples
from madp_audit.accounting import account
from madp_audit.mechanisms import Gaussian


def game(size=10_000, seed=0):
    rng = np.random.default_rng(seed)
    member = rng.random(size) < 0.5
    return member, member + rng.normal(size=size), rng


def bound(member, scores, **options):
    return audit_canaries(member, scores, **{"epsilon": 1.0, "delta": 1e-5, "rng": 0} | options).epsilon_lower


@pytest.mark.parametrize(
    "written", [np.positive, np.negative, np.exp, lambda x: 1e300 * x, lambda x: 1e-300 * x, np.round]
)
def test_any_monotone_score_gives_a_bound_under_the_truth(written):
    member, scores, _ = game()
    assert 1.4 < bound(member, written(scores)) < 4.38


def test_it_learns_scores_of_other_shapes():
    member, _, rng = game()
    noise = rng.normal(size=member.size)
    assert bound(member, noise * np.where(member, 2, 1)) > 2.5
    assert bound(member, noise + 20 * (member & (rng.random(member.size) < 0.03))) > 2.3
    assert bound(member, np.where(member & (rng.random(member.size) < 0.1), np.nan, noise)) > 3
    assert bound(member, np.where(member, np.inf, noise)) > 7
    flipped = member ^ (rng.random(member.size) < special.expit(-2))
    assert 1.8 < bound(member, flipped + 0.01 * noise, alpha=0.001) < 2


def test_rows_sorted_by_coin_do_not_break_ties():
    member, _, rng = game(4000)
    assert bound(np.sort(member), rng.integers(2, size=member.size), epsilon=0.0, alpha=0.001) == 0


@pytest.mark.parametrize(
    "curve",
    [
        GaussianDP,
        lambda mu: ZeroConcentratedDP(mu**2 / 2),
        lambda mu: account(Gaussian(1 / mu), 1.0),
        lambda mu: dp.GaussianDpEvent(1 / mu),
    ],
)
def test_a_curve_is_refuted_only_if_it_is_false(curve):
    member, scores, _ = game()
    false, true = (audit_canaries(member, scores, claim=curve(mu), rng=0) for mu in (0.4, 1.0))
    assert (false.verdict, false.curve_refuted) == ("violated", True)
    assert (true.verdict, true.curve_refuted) == ("not_refuted", False)
    assert true.evidence.alpha == pytest.approx(0.05)
    assert "refuted: at delta" in str(false)
    assert json.loads(json.dumps(false.to_json(), allow_nan=False))["curve_refuted"] is True


def test_a_refuted_curve_is_no_bound_on_epsilon():
    member, _, rng = game()
    flipped = member ^ (rng.random(member.size) < special.expit(-1))
    result = audit_canaries(member, flipped, claim=GaussianDP(0.22), alpha=0.01, rng=0, estimate=True)
    assert result.curve_refuted
    assert result.epsilon_lower <= 1 < result.epsilon_estimate
    assert "no bound" in str(result)


def test_a_level_shared_by_the_run_is_not_accused():
    """It is exactly 1-GDP, and tests that take the canaries as independent refute that in a third of runs."""
    refuted = 0
    for seed in range(25):
        member, _, rng = game(2000, seed)
        flipped = member ^ (rng.random(member.size) < special.expit(-abs(0.5 + rng.normal())))
        refuted += audit_canaries(member, flipped, claim=GaussianDP(1.0), rng=seed).curve_refuted
    assert refuted <= 4


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"epsilon": 8.0}, "canaries"), ({"epsilon": 1.0, "delta": 1e-5, "alpha": 1e-6}, "alpha")],
)
def test_an_audit_that_could_not_see_is_inconclusive(options, remedy):
    member, scores, _ = game(1000)
    result = audit_canaries(member, scores, rng=0, **options)
    assert result.verdict == "inconclusive"
    assert remedy in result.notes[0]


@pytest.mark.parametrize("score", [0.0, np.nan])
def test_scores_that_say_nothing_do_not_pass(score):
    member, _, _ = game(1000)
    assert audit_canaries(member, np.full(1000, score), epsilon=1.0, rng=0).verdict == "inconclusive"


@pytest.mark.parametrize("size", [2, 3, 5, 11])
def test_a_handful_of_canaries_is_inconclusive(size):
    result = audit_canaries(np.arange(size) % 2, np.arange(size), claim=GaussianDP(1.0), estimate=True, rng=0)
    assert result.verdict == "inconclusive"


def test_biased_coins_accuse_nobody():
    scores = np.random.default_rng(0).normal(size=1000)
    with pytest.raises(UsageError, match=r"100 of 1,000 canaries are members.*fair coin"):
        audit_canaries(np.arange(1000) < 100, scores, epsilon=1.0)
    result = audit_canaries(np.arange(1000) < 580, scores, epsilon=0.05, rng=0)
    assert (result.verdict, result.epsilon_lower) == ("inconclusive", 0)
    assert "fair coin" in result.notes[0]
    assert "alternate" in audit_canaries(np.arange(1000) % 2, scores, epsilon=1.0, rng=0).notes[0]


@pytest.mark.parametrize(
    ("member", "scores", "cause"),
    [
        ([0, 1, 1], [0.1, 0.2], "3 entries"),
        ([0.3, 0.5], [0, 1], "scores come second"),
        ([0, 1], ["a", "b"], "numbers"),
        ([[0, 1], [1, 0]], [[0, 1], [1, 0]], r"shape \(2, 2\)"),
        ([], [], "at least 2"),
    ],
)
def test_bad_input_is_named(member, scores, cause):
    with pytest.raises(UsageError, match=cause):
        audit_canaries(member, scores, epsilon=1.0)


def test_the_roc_curve_is_that_of_scikit_learn():
    from sklearn.metrics import roc_auc_score, roc_curve

    member, scores, _ = game()
    scores = scores.round(1)
    result = audit_canaries(2 * member - 1, -scores.reshape(1, 1, -1), epsilon=1.0, rng=0)
    false, true, _ = roc_curve(member, scores, drop_intermediate=False)
    assert result.auc == pytest.approx(roc_auc_score(member, scores))
    assert result.true_positive_rates[0.01] == pytest.approx(true[false <= 0.01].max())


def test_samples_gives_mu_for_few_runs_and_names_a_wrong_shape():
    rng = np.random.default_rng(0)
    result = audit_samples(rng.normal(2, 1, 300), rng.normal(0, 1, 300), epsilon=10.0, delta=1e-5, rng=0)
    (note,) = [note for note in result.notes if "estimate" in note]
    assert 1 < float(note.split("mu >= ")[1].split()[0]) < 2.2
    with pytest.raises(UsageError, match=r"shape \(1, 1, 452\).*canaries"):
        audit_samples(rng.random((1, 1, 452)), rng.random((1, 1, 900)), epsilon=1.0)
