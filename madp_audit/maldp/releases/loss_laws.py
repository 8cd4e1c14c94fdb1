"""The law of the privacy loss between two releases, from the declared noise. For plots, not verdicts."""

import math
from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats
from madp_audit.maldp.releases.guarantees import SingleValue
from madp_audit.mechanisms import Noise, Piecewise

_CELLS = 1500
_LATTICE = 2**13
# In standard deviations, of a noise and of the total loss. Laplace noise has 1e-11 of its mass beyond.
_REACH = 18
_NEGLIGIBLE = 1e-11


@dataclass(frozen=True)
class LossLaw:
    """The finite signed losses with their chances. The rest of the chance is that of an infinite loss."""

    losses: Floats
    chances: Floats

    def chance_above(self, thresholds: Floats) -> Floats:
        """The chance that c(o), the absolute loss, exceeds each threshold."""
        return np.array([max(1 - self.chances[abs(self.losses) <= each].sum(), 0.0) for each in thresholds])


def of_shifts(noise: Noise, shifts: Floats) -> LossLaw:
    """The law of the loss of independent coordinates, by convolving their laws on a lattice."""
    laws = [_of_shift(noise, shift) for shift in shifts[shifts != 0]]
    if not laws or not all(law.chances.size for law in laws):
        return LossLaw(np.zeros(1), np.array([float(not laws)]))
    means = [np.average(law.losses, weights=law.chances) for law in laws]
    variance = sum(law.chances @ (law.losses - mean) ** 2 for law, mean in zip(laws, means, strict=True))
    step = max(2 * _REACH * math.sqrt(variance) / _LATTICE, 1e-9)
    spectrum = np.ones(_LATTICE // 2 + 1, dtype=complex)
    for law, mean in zip(laws, means, strict=True):
        spectrum *= np.fft.rfft(_on_lattice((law.losses - mean) / step, law.chances))
    chances = np.fft.fftshift(np.fft.irfft(spectrum))
    return LossLaw(sum(means) + step * (np.arange(_LATTICE) - _LATTICE // 2), chances)


def of_one_coordinate(mechanism: SingleValue, first: Floats, second: Floats) -> LossLaw:
    """The law of the loss when one coordinate is picked uniformly: a mixture of their laws."""
    if isinstance(mechanism, Piecewise):
        outputs = np.linspace(*mechanism.output_range, 8 * _CELLS + 1)[1::2]
    else:
        outputs = np.array([-mechanism.reach, mechanism.reach])
    here, there = (
        np.concatenate([mechanism.log_density(outputs, x) for x in side]) for side in (first, second)
    )
    losses, kinds = np.unique((here - there).round(9), return_inverse=True)
    return LossLaw(losses, np.bincount(kinds, np.exp(here)) / np.exp(here).sum())


def _of_shift(noise: Noise, shift: float) -> LossLaw:
    """The law of one coordinate's loss, from the log ratio of the two chances of each fine cell."""
    reach = _REACH * math.sqrt(noise.variance)
    low, high = max(noise.support[0], -reach), min(noise.support[1], reach)
    kinks = np.clip([0.0, shift, low + shift, high + shift], low, high)
    edges = np.unique(np.concatenate([np.linspace(low, high, _CELLS + 1), kinks]))
    here, there = np.diff(noise.cdf(edges)), np.diff(noise.cdf(edges - shift))
    kept = (here > _NEGLIGIBLE * here.max()) & (there > _NEGLIGIBLE * here.max())
    return LossLaw(np.log(here[kept] / there[kept]), here[kept])


def _on_lattice(places: Floats, chances: Floats) -> Floats:
    """Split each chance between its two nearest points, which keeps the mean."""
    below = np.floor(places)
    points = np.concatenate([below, below + 1]).astype(np.int64) % _LATTICE
    shares = np.concatenate([chances * (below + 1 - places), chances * (places - below)])
    return np.asarray(np.bincount(points, shares, _LATTICE), dtype=np.float64)
