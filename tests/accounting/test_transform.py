"""The error bound of the FFT convolution."""

import math

import mpmath as mp
import numpy as np
import pytest

from madp_audit.accounting.convolution import LossSum, binned, convolve


def test_a_bin_is_rounded_once_however_many_atoms_it_holds():
    weights = np.append(1 - 2e-12, np.full(50_000, 4e-17))
    assert binned(np.zeros(weights.size, dtype=np.intp), weights, 2).tolist() == [math.fsum(weights), 0.0]


@pytest.mark.parametrize("uses", [2, 1000])
def test_the_bounds_hold_when_many_atoms_share_a_place(uses):
    """A coin, whose heads are one heavy atom and many that are each too light to change a float sum."""
    masses = np.concatenate([[0.5, 0.5], np.full(200_000, 5e-17)])
    values = np.append(0.0, np.ones(masses.size - 1))
    found = convolve(LossSum([values], [np.log(masses)], [uses]), 0.0, -1, uses + 2)
    half = uses // 2
    with mp.workdps(40):
        truth = mp.log(mp.binomial(uses, half) * (0.5 * (0.5 + mp.mpf(5e-17) * 200_000)) ** half)
    assert found.lower[half + 1] <= truth <= found.upper[half + 1] < found.lower[half + 1] + 1e-8
