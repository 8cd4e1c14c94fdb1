import math

import numpy as np
import pytest
from dp_accounting import get_epsilon_gaussian
from scipy import stats

from madp_audit import ApproximateDP, GaussianDP, ZeroConcentratedDP
from madp_audit.auditing.plan import Plan, Trial
from madp_audit.auditing.statistics.evidence import limit, measure, reference_point
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.claims import CurveDP

CUTS = np.linspace(-4, 8, 49)
P, Q = stats.norm.sf(CUTS - 1.5), stats.norm.sf(CUTS)


def test_every_gaussian_tail_measures_its_mu():
    assert measure(GaussianDP(1), P, Q) == pytest.approx(1.5, abs=1e-6)


def test_gaussian_tails_come_near_their_rho_and_never_pass_it():
    assert 0.7 * 1.125 < measure(ZeroConcentratedDP(1), P, Q).max() <= 1.5**2 / 2


def test_a_curve_is_broken_by_breaking_any_of_its_points():
    curve = CurveDP("two points", ((2.0, 0.0), (0.5, 0.2)))
    assert measure(curve, 0.7, 0.2) > limit(curve) > measure(curve, 0.5, 0.2)
    assert measure(curve, 0.01, 0.001) == pytest.approx(math.log(10) - 2)


@pytest.mark.parametrize("claim", [ApproximateDP(1, 0.01), GaussianDP(1), ZeroConcentratedDP(1)])
def test_measures_rise_with_p_and_fall_with_q(claim):
    chances = np.linspace(0.001, 0.999, 60)
    grid = measure(claim, chances[:, None] + 0 * chances, chances + 0 * chances[:, None])
    assert (np.diff(grid, axis=0) >= -1e-11).all()
    assert (np.diff(grid, axis=1) <= 1e-11).all()


@pytest.mark.parametrize("mu", [0.01, 1.0, 12.0])
def test_the_reported_point_of_gaussian_dp_is_on_its_curve(mu):
    point = reference_point(GaussianDP(mu))
    assert point.epsilon == pytest.approx(get_epsilon_gaussian(1 / mu, point.delta), rel=1e-6)


@pytest.mark.parametrize("early_stop", [True, False])
@pytest.mark.parametrize("draws", [1, 63, 64, 10**5, 10**10])
@pytest.mark.parametrize("on_bits", [True, False])
def test_the_levels_of_all_looks_add_up_to_alpha(draws, early_stop, on_bits):
    trial = Trial(None, False, on_bits, 0.03, 0.5)
    plan = Plan((0, 1), (trial,), draws, 0.05, early_stop)
    assert plan.looks[-1] == draws
    assert sum(plan.levels(trial, Ledger(0.05))) == pytest.approx(0.03 * 0.05)
