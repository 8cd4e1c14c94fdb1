"""Tests of the parts of DP-SGD against what its accountant was told. They read arrays, from any framework."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from madp_audit.claims import require_alpha
from madp_audit.dpsgd.arrays import Indices, as_floats, as_indices
from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.validation import require_count, require_positive
from madp_audit.suite import DEFAULT_ALPHA
from madp_audit.text import lower_text, upper_text
from madp_audit.verification.options import seed_of
from madp_audit.verification.verdict import Verdict

# Departures within this share are put down to rounding.
ROUNDING = 0.01
MOST_COMPARED = 2048


@dataclass(frozen=True)
class Check:
    """The finding on one part of a training. It is true if the part passed, so `assert check, check` works.

    Args:
        name: The part, such as "clipping", "noise", "independence" or "sampler".
        verdict: `not_refuted` for a pass, and `misdeclared` if the part is not what the accountant was told.
        text: What was seen, in a sentence or two.

    Example:
        >>> check = check_noise(np.full((10, 10), 0.01), scale=1.0)
        >>> print(bool(check), check.name, check.verdict)
        False noise misdeclared
    """

    name: str
    verdict: Verdict
    text: str

    def __bool__(self) -> bool:
        return not self.verdict.exit_code

    def __str__(self) -> str:
        return f"{self.name} {self.verdict}: {self.text}"


def check_clipping(clipped_sum: Callable[[Floats], Any], *, size: int, clip: float, rng: Any = None) -> Check:
    """Test that one record moves the sum of a batch's clipped gradients by at most the clipping norm.

    Args:
        clipped_sum: Your code, from an array with a record's gradient in each row to the sum before noise.
        size: How many numbers a flattened gradient has.
        clip: The clipping norm.
        rng: A seed or a numpy Generator, for the gradients that are tried.

    Returns:
        The `Check`. Batches of 1 to 32 rows are tried, in which one row is set to 0.

    Example:
        >>> def after_averaging(rows):
        ...     return rows.sum(axis=0) / max(np.linalg.norm(rows.mean(axis=0)), 1.0)
        >>> print(check_clipping(after_averaging, size=10, clip=1.0).verdict)
        misdeclared
    """
    size, clip = require_count("size", size, 1, 10**8), require_positive("clip", clip)
    shifts = []
    for rows, place in _batches_to_clip(size, np.random.default_rng(seed_of(rng))):
        blanked = rows.copy()
        blanked[place] = 0
        with_it, without = (as_floats("the sum", clipped_sum(each * clip)) for each in (rows, blanked))
        if with_it.size != size:
            raise UsageError(f"clipped_sum must return {size:,} numbers, not shape {with_it.shape}")
        shifts.append(np.linalg.norm(with_it - without) / clip)
    return clipping_check(float(np.max(shifts)), 1 + ROUNDING)


def _batches_to_clip(size: int, rng: np.random.Generator) -> Iterator[tuple[Floats, int]]:
    """The changed row is of any length, and points against the others, along one axis, or anywhere."""
    for count in (1, 2, 32):
        for others, own in ((0.0, 1e4), (0.0, 1.5), (0.9, 30.0), (30.0, 1e4), (30.0, 0.5)):
            common, apart = (each / np.linalg.norm(each) for each in rng.normal(size=(2, size)))
            for direction in (-common, apart, np.eye(1, size, int(rng.integers(size)))[0]):
                rows, place = np.tile(others * common, (count, 1)), int(rng.integers(count))
                rows[place] = own * direction
                yield rows, place


def clipping_check(shift: float, allowed: float) -> Check:
    """`shift` is the most that one record moved a sum, in clipping norms."""
    if math.isnan(shift) or not shift:
        seen = "gave NaN" if shift else "did not move the sum at all"
        return Check("clipping", Verdict.INCONCLUSIVE, f"The gradients that were tried {seen}.")
    if shift <= allowed:
        text = f"One record moved the sum of gradients by at most {shift:.3g} times the clipping norm."
        return Check("clipping", Verdict.NOT_REFUTED, text)
    text = (
        f"One record moves the sum of gradients by {lower_text(shift, 3)} times the clipping norm. "
        "Clip each record's whole gradient, before any sum or mean."
    )
    return Check("clipping", Verdict.MISDECLARED, text)


def check_noise(noise: Any, *, scale: float, alpha: float = DEFAULT_ALPHA) -> Check:
    """Test that the noise is no smaller than declared: on the whole, at each step and on each coordinate.

    Args:
        noise: A row for each step, with the noisy sum that your code gives when all gradients are 0.
        scale: The declared standard deviation: the noise multiplier times the clipping norm.
        alpha: The chance of a false `misdeclared`.

    Returns:
        The `Check`.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(100, 1000))
        >>> bool(check_noise(noise, scale=1.0)), bool(check_noise(noise, scale=1.05))
        (True, False)
    """
    squares = (_require_noise(noise) / require_positive("scale", scale)) ** 2
    steps, size = squares.shape
    by_step = Squares("at step {}", squares.sum(axis=1), np.full(steps, size))
    by_coordinate = Squares("on coordinate {}", squares.sum(axis=0), np.full(size, steps))
    return noise_check([by_step, by_coordinate], 1 - ROUNDING, require_alpha(alpha))


@dataclass(frozen=True)
class Squares:
    """All the noise in groups: each has a sum of squares, in declared variances, of so many numbers."""

    where: str
    sums: Floats
    counts: Indices
    names: Sequence[str] | None = None

    def joined(self) -> "Squares":
        return Squares("", self.sums.sum(keepdims=True), self.counts.sum(keepdims=True))

    @property
    def spreads(self) -> Floats:
        return np.sqrt(self.sums / self.counts)

    def upper_spreads(self, alpha: float) -> Floats:
        """Chi-square bounds on the groups' standard deviations, which hold together."""
        quantiles = 2 * special.gammaincinv(self.counts / 2, alpha / self.sums.size)
        return np.sqrt(self.sums / quantiles)


def noise_check(groupings: Sequence[Squares], needed: float, alpha: float) -> Check:
    """`needed` is the least standard deviation that passes, as a share of the declared one."""
    whole, level = groupings[0].joined(), alpha / (len(groupings) + 1)
    if not np.isfinite(whole.sums[0]):
        return Check("noise", Verdict.INCONCLUSIVE, "The noise holds NaN or infinity.")
    for groups in (whole, *groupings):
        bounds = groups.upper_spreads(level)
        if bounds[worst := int(bounds.argmin())] < needed:
            where = groups.where.format(groups.names[worst] if groups.names else worst)
            spread = groups.spreads[worst]
            text = f"The noise {where} is about {spread:.3g} times the declared".replace("  ", " ")
            text += f", or 1/{1 / spread:.3g} of it." if 0 < spread < 0.6 else "."
            return Check("noise", Verdict.MISDECLARED, text)
    seen = f"The noise is about {whole.spreads[0]:.3g} times the declared, in {whole.counts[0]:,} numbers"
    if whole.upper_spreads(level)[0] > 3 * whole.spreads[0]:
        return Check("noise", Verdict.INCONCLUSIVE, f"{seen}, which are too few to tell. Run more steps.")
    return Check("noise", Verdict.NOT_REFUTED, f"{seen}.")


def check_independence(noise: Any, *, alpha: float = DEFAULT_ALPHA) -> Check:
    """Test that no two steps, and no two coordinates, share their noise, by how often its signs agree.

    Args:
        noise: As for `check_noise`. The first 2,048 steps are compared. So are as many coordinates: of more
            than that, those whose noise at the first step is nearest in size to another's.
        alpha: The chance of a false `misdeclared`.

    Returns:
        The `Check`.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(100, 1000))
        >>> bool(check_independence(noise)), bool(check_independence(noise[[0] * 100]))
        (True, False)
    """
    rows = _require_noise(noise)[:MOST_COMPARED]
    columns = likely_twins(rows[0])
    return independence_check(rows[:, columns], require_alpha(alpha), columns)


def independence_check(rows: Floats, alpha: float, columns: Indices) -> Check:
    """`rows` holds the noise of each step on the coordinates `columns`."""
    if not np.isfinite(rows).all() or not rows.any():
        return Check("independence", Verdict.INCONCLUSIVE, "There is no finite noise to compare.")
    signs, level = np.sign(rows).astype(np.float32), alpha / 2
    seen = []
    for table, kind, names in ((signs, "step", np.arange(len(rows))), (signs.T, "coordinate", columns)):
        # A row of ones stands for noise that keeps its sign.
        table = np.vstack([table, np.ones_like(table[:1])])
        count, length = table.shape
        agreement = np.abs(np.triu(table @ table.T, 1))
        first, second = np.unravel_index(agreement.argmax(), agreement.shape)
        limit = math.sqrt(2 * length * math.log(count * (count - 1) / level))  # Hoeffding, for each pair
        if agreement[first, second] > limit:
            share = 0.5 + agreement[first, second] / length / 2
            if second == count - 1:
                found = f"{share:.0%} of the noise of {kind} {names[first]} has one sign"
            else:
                found = f"The noise of {kind}s {names[first]} and {names[second]} moves together in"
                found += f" {share:.0%} of its signs"
            text = f"{found}, not half. Draw fresh noise for each step and each coordinate."
            return Check("independence", Verdict.MISDECLARED, text)
        seen += [kind] * (length > limit)
    if not seen:
        return Check("independence", Verdict.INCONCLUSIVE, "There is too little noise. Run more steps.")
    text = f"No two {' or '.join(kind + 's' for kind in seen)} share their noise"
    if len(seen) == 2:
        return Check("independence", Verdict.NOT_REFUTED, f"{text}.")
    few, blind = ("steps", "coordinates") if seen == ["step"] else ("coordinates", "steps")
    if _repeats(rows[:8]):
        text = f"Numbers of the noise repeat, and there are too few {few} to test that. Use 100 or more."
        return Check("independence", Verdict.INCONCLUSIVE, text)
    return Check("independence", Verdict.NOT_REFUTED, f"{text}; the {few} are too few to compare {blind}.")


def likely_twins(noise: Floats) -> Indices:
    """The coordinates to compare. It reads only the sizes of one step's noise, which say nothing of signs."""
    if noise.size <= MOST_COMPARED:
        return np.arange(noise.size)
    order = np.argsort(np.abs(noise), kind="stable")
    closest = np.argsort(np.diff(np.abs(noise)[order]), kind="stable")[: MOST_COMPARED // 2]
    return np.union1d(order[closest], order[closest + 1])


def _repeats(rows: Floats) -> bool:
    """Whether some coordinate, or some step, is a copy of another, with more digits than chance gives."""
    if len(rows) < 3:
        return np.unique(rows).size < 0.9 * rows.size
    return any(len(np.unique(each, axis=0)) < len(each) for each in (rows, rows.T))


def _require_noise(noise: Any) -> Floats:
    rows = as_floats("noise", noise)
    if rows.ndim < 2 or not rows.size:
        raise UsageError(f"noise must have a row of numbers for each step, not shape {rows.shape}")
    return rows.reshape(len(rows), -1)


def check_sampler(
    batches: Iterable[Any], *, records: int, rate: float, alpha: float = DEFAULT_ALPHA
) -> Check:
    """Test that batches are Poisson samples at no more than the rate that is accounted.

    Args:
        batches: For each step, the records that it read, as indices or as a mask.
        records: How many records there are.
        rate: The sampling rate that the accountant was given.
        alpha: The chance of a false `misdeclared`.

    Returns:
        The `Check`. If it fails, its text says how the batches seem to be drawn.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> bool(check_sampler(rng.random((50, 1000)) < 0.02, records=1000, rate=0.02))
        True
        >>> bool(check_sampler(rng.permutation(1000).reshape(50, 20), records=1000, rate=0.02))
        False
    """
    records, rate = require_count("records", records, 1, 10**9), require_positive("rate", rate)
    if rate > 1:
        raise UsageError(f"rate is a batch's share of the records, at most 1, not {rate!r}")
    drawn = [as_indices("a batch", batch, records) for batch in batches]
    if not drawn:
        raise UsageError("there are no batches to check")
    sizes = np.array([batch.size for batch in drawn])
    return sampler_check(Batches(records, rate, sizes, drawn), require_alpha(alpha))


@dataclass(frozen=True)
class Batches:
    """The batches that are accounted at one `rate`. `drawn` is None if only their sizes are known."""

    records: int
    rate: float
    sizes: Indices
    drawn: Sequence[Indices] | None

    @property
    def seen_rate(self) -> float:
        return float(self.sizes.mean()) / self.records

    @property
    def most_repeats(self) -> int:
        """How often one batch holds one record, at most."""
        return max((_most_often(batch) for batch in self.drawn or ()), default=1)

    @property
    def epoch_steps(self) -> int | None:
        """The steps of an epoch, if the batches come in epochs that read each record at most once."""
        steps = min(max(round(1 / self.rate), 1), self.sizes.size)
        if self.drawn is None or self.sizes[:steps].sum() ** 2 < 20 * self.records:  # Any sampler might.
            return None
        epochs = (self.drawn[start : start + steps] for start in range(0, len(self.drawn), steps))
        return steps if all(_most_often(np.concatenate(epoch)) <= 1 for epoch in epochs) else None

    @property
    def has_fixed_size(self) -> bool:
        """An epoch's last batch may be smaller."""
        return np.unique(self.sizes).size <= 2


def _most_often(indices: Indices) -> int:
    return int(np.unique(indices, return_counts=True)[1].max(initial=0))


def sampler_check(batches: Batches, alpha: float) -> Check:
    accounted = f"Poisson sampling at a rate of {batches.rate:.4g}"
    if departure := _departure(batches, alpha / 3):
        return Check("sampler", Verdict.MISDECLARED, f"{departure}, but {accounted} is accounted.")
    if batches.drawn is None:
        text = f"The batches' sizes fit {accounted}, but their records were not seen. Use a DataLoader."
        return Check("sampler", Verdict.INCONCLUSIVE, text)
    if batches.rate < 1 and np.ptp(batches.sizes) == 0:
        text = f"The batches are of one size, and too few to tell from {accounted}. Run more steps."
        return Check("sampler", Verdict.INCONCLUSIVE, text)
    return Check("sampler", Verdict.NOT_REFUTED, f"{batches.sizes.size:,} batches fit {accounted}.")


def _departure(batches: Batches, level: float) -> str | None:
    sizes, records, rate = batches.sizes, batches.records, batches.rate
    if batches.most_repeats > 1 or sizes.max() > records:
        return "A batch holds one record several times"
    uses = None if batches.drawn is None else np.bincount(np.concatenate(batches.drawn), minlength=records)
    odd_sizes = _log_evidence(sizes, records, rate) > -math.log(level)
    odd_uses = uses is not None and _log_evidence(uses, sizes.size, rate) > -math.log(level)
    if (odd_sizes or odd_uses) and batches.epoch_steps:
        if not batches.has_fixed_size:
            return "Each record joins one batch of each epoch, as under random allocation"
        in_order = batches.drawn and np.all(np.diff(np.concatenate(batches.drawn[: batches.epoch_steps])) > 0)
        return f"Each epoch cuts the records into batches, {'in order' if in_order else 'as shuffling does'}"
    if odd_sizes:
        return (
            "The batches have a fixed size" if batches.has_fixed_size else "The batch sizes are not binomial"
        )
    if odd_uses and uses is not None:
        return f"The records are not drawn alike and afresh: they are read {uses.min()} to {uses.max()} times"
    total, chances = int(sizes.sum()), sizes.size * records
    if total and special.betainc(total, chances - total + 1, rate) < level:
        return f"A batch holds a share {upper_text(batches.seen_rate)} of the records"
    return None


def _log_evidence(counts: Indices, trials: int, rate: float) -> float:
    """The log of an e-value against `counts` being independent binomials with one chance, whichever it is.

    It is the likelihood under a Polya urn, which learns any law of the counts, over the greatest binomial
    likelihood (universal inference: Wasserman, Ramdas and Balakrishnan, 2020).
    """
    values, times = np.unique(counts, return_counts=True)
    log_ways = -np.log1p(trials) - special.betaln(trials - values + 1, values + 1)

    def log_binomial(chance: float) -> Floats:
        return log_ways + special.xlogy(values, chance) + special.xlog1py(trials - values, -chance)

    start = (np.exp(log_binomial(rate)) + 1 / (trials + 1)) / 2
    urn = np.sum(special.gammaln(times + start) - special.gammaln(start)) - math.lgamma(counts.size + 1)
    return float(urn - times @ log_binomial(float(counts.mean()) / trials))
