"""How the batch of each step is drawn, and what that makes of the privacy of one step."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from madp_audit.accounting.allocation import LEAST_SPREAD, MOST_MU, AllocationLoss
from madp_audit.accounting.composition import Composition, combined
from madp_audit.accounting.losses import Atoms, GaussianLoss, TabulatedLoss, log_one_minus_exp
from madp_audit.accounting.profile import MAX_USES, PrivacyProfile, Relation, mapped
from madp_audit.accounting.subsampling import OF_SAMPLES, sampled
from madp_audit.errors import UsageError, unknown_name
from madp_audit.mechanisms import DiscreteGaussian, DiscreteLaplace, Gaussian, Laplace, Noise
from madp_audit.mechanisms.validation import require_count, require_positive

SAMPLINGS = ("poisson", "allocation", "shuffle")
MAX_EPOCH_STEPS = 10**9
_ONE_RECORD = "a data set with and without one record"


@dataclass(frozen=True)
class Sampler:
    """`steps` batches that are drawn by `sampling`, each with a share `rate` of the records."""

    sampling: str
    rate: float
    steps: int

    @classmethod
    def of(cls, sampling: Any, rate: Any, steps: Any) -> "Sampler | None":
        if sampling is None:
            if rate is not None:
                raise UsageError(
                    f"a rate needs the sampling too, as it decides epsilon: {', '.join(SAMPLINGS)}"
                )
            return None
        if not isinstance(sampling, str) or sampling not in SAMPLINGS:
            raise unknown_name("sampling", str(sampling), SAMPLINGS)
        steps = require_count("times", steps, 1, MAX_USES)
        if rate is None and sampling == "poisson":
            raise UsageError("poisson sampling needs its rate: the batch size over the number of records")
        rate = 1 / steps if rate is None else require_positive("rate", rate)
        least = 1e-75 if sampling == "poisson" else 1 / MAX_EPOCH_STEPS
        if not least <= rate <= 1:
            raise UsageError(f"rate is a batch's share of the records, from {least:g} to 1, not {rate!r}")
        return cls(sampling, rate, steps)

    @property
    def epoch_steps(self) -> int:
        """1 / rate. Unless that is a whole number in all but its digits, the safe side is to round down."""
        nearest = round(1 / self.rate)
        return nearest if abs(nearest * self.rate - 1) < 1e-3 else math.floor(1 / self.rate)

    def require_fit(self, noise: Noise) -> None:
        kinds: tuple[type[Noise], ...] = (Gaussian,)
        if self.sampling == "poisson":
            kinds += (Laplace, DiscreteGaussian, DiscreteLaplace)
        if not isinstance(noise, kinds):
            known = ", ".join(kind.name for kind in kinds)
            raise UsageError(f"{self.sampling} sampling is accounted for {known} noise, not for {noise.name}")

    def profile(self, step: PrivacyProfile) -> PrivacyProfile:
        """The profile of all the steps, from that of one step on the whole data set."""
        if self.sampling == "poisson":
            return poisson_profile(step, self.rate).repeated(self.steps)
        count = self.steps / self.epoch_steps
        epochs = f"The steps make {count:g} epoch{'s' * (count != 1)} of {self.epoch_steps:,} steps."
        if self.sampling == "allocation":
            return allocation_profile(step, self.steps, self.epoch_steps, epochs)
        said = (
            f"{epochs} Each cuts a fresh shuffle into batches, and one record is replaced by a blank one. "
            "The upper bound is that of a fixed order; an epsilon for Poisson sampling does not hold here."
        )
        pair = "a record against a blank one, among records that all point the other way"
        shuffled = mapped(step, lambda side: _shuffled(side, self.steps, self.epoch_steps), pair, said)
        return replace(shuffled, _relations=Relation.BLANKED)


def poisson_profile(step: PrivacyProfile, rate: float) -> PrivacyProfile:
    """The profile of one step on a Poisson sample."""
    if rate == 1:
        return step
    said = f"One record is added or removed, and each is sampled in secret with probability {rate:g}."
    return replace(mapped(step, lambda side: sampled(side, rate), _ONE_RECORD, said), _relations=OF_SAMPLES)


def allocation_profile(step: PrivacyProfile, steps: int, bins: int, epochs: str) -> PrivacyProfile:
    """The profile of so many Gaussian steps, in epochs of `bins` steps."""
    said = f"{epochs} In each, every record joins one step by its own secret draw; one is added or removed."
    allocated = mapped(step, lambda side: _allocated(side, steps, bins), _ONE_RECORD, said)
    return replace(allocated, _relations=OF_SAMPLES)


def _mu(side: Composition) -> float:
    return math.hypot(*(loss.mu for loss, _ in side.losses if isinstance(loss, GaussianLoss)))


def _fixed_order(side: Composition, steps: int, bins: int) -> tuple[Composition, ...]:
    return (combined([(side, -(-steps // bins))], side.upper),)


def _epochs(steps: int, bins: int) -> list[tuple[int, int]]:
    """The steps of an epoch, and how many such epochs there are. The last may be cut short."""
    return [(size, count) for size, count in ((bins, steps // bins), (steps % bins, 1)) if size and count]


def _allocated(side: Composition, steps: int, bins: int) -> tuple[Composition, ...]:
    mu, least = _mu(side), LEAST_SPREAD * math.sqrt(bins)
    if bins == 1 or not mu or (mu > MOST_MU and side.upper):
        return _fixed_order(side, steps, bins)
    if mu > MOST_MU:
        return _by_largest_sum(0.0, mu, steps, bins)
    if mu < least and not side.upper:
        return (Composition(False),)
    rho = mu**2 / 2 * -(-steps // bins)
    return tuple(
        Composition(
            side.upper,
            tuple(
                (AllocationLoss(max(mu, least), size, bins, removed), n) for size, n in _epochs(steps, bins)
            ),
            None,
            rho=rho,
        )
        for removed in (True, False)
    )


def _shuffled(side: Composition, steps: int, bins: int) -> tuple[Composition, ...]:
    """From below, by the pair of Chua et al. (2024).

    Every other record adds -1, and this one +1 or nothing. So its batch stands out by 2 or by 1.
    """
    mu = _mu(side)
    if side.upper or bins == 1 or not mu:
        return _fixed_order(side, steps, bins)
    if mu < LEAST_SPREAD * math.sqrt(bins):
        return (Composition(False),)
    return _by_largest_sum(mu, 2 * mu, steps, bins)


def _by_largest_sum(without: float, present: float, steps: int, bins: int) -> tuple[Composition, ...]:
    """What an attacker attains from each epoch's largest noisy sum, where one batch stands out by so much."""
    near = np.linspace(-8, 12, 2001)
    edges = np.unique(np.concatenate([near[::4], without + near, present + near]).round(2))
    removed: list[tuple[TabulatedLoss, int]] = []
    added: list[tuple[TabulatedLoss, int]] = []
    for size, count in _epochs(steps, bins):
        log_q, log_p = (_log_cells(edges, shift, size, bins) for shift in (without, present))
        seen = np.isfinite(log_p) & np.isfinite(log_q)
        log_p, log_q = log_p[seen], log_q[seen]
        for side, atoms in (
            (removed, Atoms.of(log_p - log_q, log_p)),
            (added, Atoms.of(log_q - log_p, log_q)),
        ):
            side.append((TabulatedLoss(atoms, atoms), count))
    return tuple(Composition(False, tuple(losses), None) for losses in (removed, added))


def _log_cells(edges: np.ndarray, shift: float, size: int, bins: int) -> np.ndarray:
    """The log chances that the largest of the first `size` sums lies between the edges, or beyond them."""
    edges = np.concatenate([[-np.inf], edges, [np.inf]])

    def cells(shift: float) -> np.ndarray:
        with np.errstate(all="ignore"):
            below = special.log_ndtr(edges - shift) + (
                (size - 1) * special.log_ndtr(edges) if size > 1 else 0
            )
            # Far up, that log rounds to 0, and the two tails simply add.
            tails = np.logaddexp(special.log_ndtr(shift - edges), np.log(size - 1) + special.log_ndtr(-edges))
            above = np.where(tails < -40, tails, log_one_minus_exp(below))
            from_below = below[1:] + log_one_minus_exp(below[:-1] - below[1:])
            return np.where(below[1:] < -1, from_below, above[:-1] + log_one_minus_exp(np.diff(above)))

    if size == bins:
        return cells(shift)
    return np.logaddexp(math.log(size / bins) + cells(shift), math.log1p(-size / bins) + cells(0.0))
