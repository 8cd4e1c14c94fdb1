"""The zoo against plain loops and closed forms, so that the auditor is measured on the right thing."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.neighbours import neighbours_from_json
from madp_audit.sources import make_target
from madp_audit.zoo import GAUSSIAN_SCALE, TARGETS

DRAWS = 10_000


def draw(name, x):
    return TARGETS[name].function(x, rng=np.random.default_rng(0), size=DRAWS)


@pytest.mark.parametrize("name", TARGETS)
def test_every_entry_runs_on_its_own_neighbours(name):
    entry = TARGETS[name]
    assert (entry.pairs is None) != (entry.neighbours is None)
    target = make_target(entry.function)
    assert target.seedable
    assert target.travels
    pairs = entry.pairs or neighbours_from_json(entry.neighbours).pairs()
    for x in (x for pair in pairs for x in pair):
        outcomes = Outcomes.of(target.draw(x, np.random.default_rng(0), 3))
        assert (len(outcomes), outcomes.raised) == (3, 0)


def sparse_vector_by_loop(answers, rng, threshold_scale, answer_scale, threshold, stops):
    level, released = threshold + rng.laplace(0, threshold_scale), []
    for answer in answers:
        released.append(int(answer + rng.laplace(0, answer_scale) >= level))
        if stops and released[-1]:
            break
    return released + [-1] * (len(answers) - len(released))


@pytest.mark.parametrize(
    ("name", "definition"),
    [
        ("svt1", (20, 40, 0.5, True)),
        ("svt2", (20, 40, 1, True)),
        ("svt3", (20, 20, 1, True)),
        ("svt4", (40, 40 / 3, 1, True)),
        ("svt5", (20, 0, 1, False)),
        ("svt6", (20, 20, 1, False)),
    ],
)
def test_sparse_vectors_match_a_plain_loop(name, definition):
    answers, rng = [-30, 0, 30], np.random.default_rng(1)
    ours = draw(name, answers)
    if name == "svt3":
        ours = np.where(np.isnan(ours), -1, np.isfinite(ours))
    looped = np.array([sparse_vector_by_loop(answers, rng, *definition) for _ in range(DRAWS)])
    for value in (1, 0, -1):
        assert (ours == value).mean(axis=0) == pytest.approx((looped == value).mean(axis=0), abs=0.03)


LAPLACE = stats.laplace.cdf


@pytest.mark.parametrize(
    ("name", "x", "cdf"),
    [
        ("noisy-count", 3, lambda y: LAPLACE(y, 3, 10)),
        ("noisy-hist2", [3], lambda y: LAPLACE(y, 3, 0.1)),
        ("laplace-parallel", 3, lambda y: LAPLACE(y, 3, 200)),
        ("report-noisy-max3", [1] * 5, lambda y: LAPLACE(y, 1, 20) ** 5),
        ("report-noisy-max4", [1] * 5, lambda y: stats.expon.cdf(y, 1, 20) ** 5),
        ("truncated-laplace", 0, lambda y: (LAPLACE(y) - LAPLACE(-5)) / -math.expm1(-5)),
        ("clipped-sum", [5, -5, math.nan, 0.5], lambda y: LAPLACE(y, 1.5)),
    ],
)
def test_outputs_follow_their_closed_form(name, x, cdf):
    assert stats.kstest(draw(name, x).ravel(), cdf).pvalue > 1e-5


def test_the_gaussian_scale_only_just_meets_its_claim():
    def delta(scale):
        return stats.norm.cdf(0.5 / scale - scale) - math.e * stats.norm.cdf(-0.5 / scale - scale)

    assert delta(GAUSSIAN_SCALE) <= 1e-5 < delta(GAUSSIAN_SCALE - 1e-4)


def test_the_manual_lists_each_entry_and_whether_it_is_broken():
    docs = Path(__file__).parents[2] / "docs"
    correct, broken = (docs / "verifying.md").read_text().partition("**Correct:**")[2].split("**Broken:**")
    listed = {name: text is broken for text in (correct, broken) for name in re.findall("`(.+?)`", text)}
    suite = (docs / "benchmarks.md").read_text().partition("## The DP-Sniper suite")[2].partition("\n## ")[0]
    listed |= {
        name: word == "violated" for name, word in re.findall(r"^\| `(.+?)` .* (\w+) \|$", suite, re.M)
    }
    assert listed == {name: entry.broken for name, entry in TARGETS.items()}
