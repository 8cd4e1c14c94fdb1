"""The privacy loss of `CustomNoise` when its centre moves: by quadrature, or on a lattice of shifts."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.composition import UNBOUNDED, Composition, combined, dominating_pair, epsilon_grid
from madp_audit.accounting.losses import Atoms, LaplaceLoss, LossCells, TabulatedLoss, log_total
from madp_audit.accounting.shifts import distinct_shifts, shift_losses
from madp_audit.mechanisms import CustomNoise
from madp_audit.mechanisms.density import NODES, WEIGHTS, TabulatedDensity, points_in, tolerance
from madp_audit.mechanisms.randomness import Floats

QUADRATURE_MARGIN = 1 + 2e-5


def is_pure(noise: CustomNoise) -> bool:
    return noise.max_slope is not None and noise.table.support == (-math.inf, math.inf)


def custom_assumption(noise: CustomNoise) -> str:
    facts = ["is concave"] * noise.log_concave
    if noise.max_slope is not None:
        facts.append(f"has a slope of at most {noise.max_slope / noise.scale:g}")
    if not facts:
        return "No upper bound is proved: state log_concave or max_slope to bound the density between points."
    stated = f"The log density {' and '.join(facts)}, also between and beyond the points that were checked."
    if noise.log_concave or not noise.table.outside:
        return stated
    low, high = noise.scale * noise.table.knots[[0, -1]]
    return f"{stated} It has no further peak outside [{low:.3g}, {high:.3g}]."


@shift_losses.register
def _custom(noise: CustomNoise, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    tally = distinct_shifts(shifts, upper, 12 if noise.log_concave else 8)
    if upper:
        return (combined(((_dominating(noise, shift), count) for shift, count in tally), True),)
    return tuple(
        combined(
            ((_attained(noise.table, sign * shift / noise.scale), count) for shift, count in tally), False
        )
        for sign in ((1,) if noise.symmetric else (1, -1))
    )


@lru_cache(maxsize=32)
def _dominating(noise: CustomNoise, distance: float) -> Composition:
    """A pair of laws that dominates every shift up to `distance`, in either direction."""
    limit = distance / noise.scale
    if not is_pure(noise):
        return _from_curve(noise, limit, math.inf) or UNBOUNDED
    top = Fraction(noise.max_slope or 0) * Fraction(distance) / Fraction(noise.scale)
    # No event's chance grows faster along a shift than under Laplace noise of the same slope.
    laplace = Composition(True, ((LaplaceLoss(float(top)), 1),), top, rho=float(top) ** 2 / 2)
    own = _from_curve(noise, limit, float(top))
    if own is None or own.delta(0.0) >= laplace.delta(0.0):
        return laplace
    return replace(own, largest=top, rho=laplace.rho)


def _from_curve(noise: CustomNoise, limit: float, pure_epsilon: float) -> Composition | None:
    if noise.log_concave:
        return dominating_pair(*_concave_deltas(noise.table, limit, pure_epsilon))
    curve = None if noise.max_slope is None else lattice_deltas(noise.table, noise.max_slope, limit)
    return None if curve is None else dominating_pair(*curve)


def _concave_deltas(table: TabulatedDensity, limit: float, pure_epsilon: float) -> tuple[Floats, Floats]:
    """The curve of a log-concave density at the full shift. No smaller shift is easier to see."""
    ways = [upper_atoms(table, sign * limit) for sign in (1, -1)]
    top = min(max(1e-300, *(float(atoms.losses[-1]) for atoms in ways)), pure_epsilon)
    epsilons = epsilon_grid(top, first=max(math.exp(ways[0].log_delta(0.0)) / 100, 1e-300))
    if top < pure_epsilon < math.inf:
        epsilons = np.append(epsilons, pure_epsilon)
    deltas = QUADRATURE_MARGIN * np.exp(np.max([atoms.log_delta(epsilons) for atoms in ways], axis=0))
    return epsilons, np.where(epsilons >= pure_epsilon, 0.0, deltas)


MOST_SPLIT = 30_000
# Rounding, in the shift or in the user's formula, may move a jump of the density by this share of its place.
JUMP_BLUR = 2.0**-36


@dataclass(frozen=True)
class ShiftQuadrature:
    """The cells of f(x) against f(x - shift). Where the second is unknown, `cells.highs` is inf."""

    cells: LossCells
    mass_errors: Floats  # relative
    loss_errors: Floats
    unmatched: float  # the mass outside the support of the shifted density


def upper_atoms(table: TabulatedDensity, shift: float) -> Atoms:
    """A pessimistic law of the loss of a log-concave density. The ends of a cell bound its monotone loss."""
    quadrature = _quadrature(table, shift + math.copysign(_edge_blur(table), shift), upper=True)
    cells = quadrature.cells
    known = np.isfinite(cells.highs)
    infinity_mass = quadrature.unmatched + np.exp(cells.log_masses[~known]).sum() + table.outside
    log_masses, highs, errors = cells.log_masses[known], cells.highs[known], quadrature.loss_errors[known]
    # Quadrature cannot follow a loss that runs far within one cell, so such a cell takes its highest.
    steep = highs - cells.lows[known] > 1
    losses, lows = (np.where(steep, highs, each[known]) + errors for each in (cells.losses, cells.lows))
    log_infinity_mass = math.log(infinity_mass) if infinity_mass else -math.inf
    if not known.any():
        return Atoms(np.zeros(1), np.full(1, -1e4), log_infinity_mass)
    return LossCells(log_masses, losses, lows, highs + errors).spread(log_infinity_mass)


@lru_cache(maxsize=32)
def _attained(table: TabulatedDensity, shift: float) -> Composition:
    """An optimistic law of the loss. Dropping outcomes, or lowering masses or losses, only lowers delta."""
    quadrature = _quadrature(table, math.copysign(max(abs(shift) - _edge_blur(table), 0), shift), upper=False)
    cells, infinity_mass = quadrature.cells, Decimal(min(quadrature.unmatched * (1 - 1e-5), 1))
    kept = np.isfinite(cells.highs) & np.isfinite(cells.lows)
    if not kept.any():
        return Composition(False, infinity_mass=infinity_mass)
    highs, lows = cells.highs[kept], cells.lows[kept]
    losses = np.where(highs - lows > 1, lows, cells.losses[kept]) - quadrature.loss_errors[kept]
    log_finite = chances.log_of(chances.WIDE.subtract(1, infinity_mass))
    atoms = Atoms.of(losses, (cells.log_masses - 2 * quadrature.mass_errors)[kept] - log_finite)
    # The supports may differ far beyond the table, where no float holds the mass.
    end = table.support[0 if shift > 0 else 1]
    differ = end + shift / 2 != end and table.log_density(end + shift / 2) > -np.inf
    largest = None if differ else Fraction(max(losses.max(), 0.0))
    return Composition(False, ((TabulatedLoss(atoms, atoms), 1),), largest, infinity_mass)


def _edge_blur(table: TabulatedDensity) -> float:
    """How far a shifted end of the support may move by rounding."""
    return max((4 * math.ulp(end) for end in table.support if math.isfinite(end)), default=0.0)


def _quadrature(table: TabulatedDensity, shift: float, upper: bool) -> ShiftQuadrature:
    edges = _edges(table, shift)
    x = points_in(edges[:-1], edges[1:], np.concatenate([[0.0], NODES, [1.0]]))
    logs = table.log_density(x)
    weights = np.exp(logs[:, 1:-1]) * WEIGHTS * np.diff(edges)[:, None]
    masses = weights.sum(axis=1)
    matched = (edges[:-1] >= table.support[0] + shift) & (edges[1:] <= table.support[1] + shift)
    kept = matched & (masses > 0)
    x, logs, shares = x[kept], logs[kept], weights[kept] / masses[kept, None]
    with np.errstate(all="ignore"):
        losses = np.nan_to_num(logs - _shifted(table, x, shift), nan=np.inf, posinf=np.inf, neginf=-np.inf)
        if not upper:
            losses[:, 1:-1] = np.minimum(losses[:, 1:-1], _losses_around(table, x[:, 1:-1], shift))
        lows, highs = losses.min(axis=1), losses.max(axis=1)
        merged = lows - np.log1p((shares * np.expm1(lows[:, None] - losses[:, 1:-1])).sum(axis=1))
    depths = table.at_knots.max() - logs.max(axis=1)
    size, errors = np.maximum(np.abs(highs), np.abs(np.maximum(lows, highs - 1))), tolerance(depths)
    reach = np.abs(x).max(axis=1) / max(abs(shift), 1e-300)
    rounding = 1e-15 * (1 + abs(table.log_constant) + np.abs(logs.max(axis=1)) + size * (1 + reach))
    cells = LossCells(np.log(masses[kept]), merged, lows, highs)
    loss_errors = rounding + table.jitter + 10 * errors * size
    return ShiftQuadrature(cells, errors + table.jitter, loss_errors, float(masses[~matched].sum()))


def _losses_around(table: TabulatedDensity, x: Floats, shift: float) -> Floats:
    """The loss that holds on a whole interval at each point, on whichever side of a jump the point falls.

    Beside a jump, x and x - shift can round to different sides of it, and show a loss that no event has.
    """
    # A spike at 0 can be far narrower than the floats are apart at the shift.
    own = _limits(table, x, JUMP_BLUR * (np.abs(x) + min(abs(shift), table.width) / 4096))
    other = _limits(table, x - shift, JUMP_BLUR * (np.abs(x) + abs(shift)))
    return np.nan_to_num(np.minimum(*own) - np.maximum(*other), nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def _limits(table: TabulatedDensity, x: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The log density's limits from the left and from the right. Extrapolating them keeps a slope free."""
    left, far_left, right, far_right = (
        table.log_density(np.clip(x + steps * step, *table.support)) for steps in (-1, -2, 1, 2)
    )
    return left + (left - far_left), right + (right - far_right)


def _shifted(table: TabulatedDensity, x: Floats, shift: float) -> Floats:
    return table.log_density(np.clip(x - shift, *table.support))


def _edges(table: TabulatedDensity, shift: float) -> Floats:
    """The knots of both densities, with more wherever the loss changes by 0.3% of its size, or by 0.2."""
    moved = np.append(table.knots, table.support) + shift
    edges = np.union1d(table.knots, moved.clip(table.knots[0], table.knots[-1]))
    for _ in range(8):
        logs = table.log_density(edges)
        with np.errstate(invalid="ignore"):
            losses = logs - _shifted(table, edges, shift)
            sizes = np.where(np.isfinite(losses), np.abs(losses), 0.0)
            log_masses = np.maximum(logs[:-1], logs[1:]) + np.log(np.diff(edges))
            typical = np.exp(log_masses - log_total(log_masses)) @ sizes[1:]
            coarse = np.abs(np.diff(losses)) > np.clip(0.003 * (sizes[1:] + typical), 1e-12, 0.2)
        if not coarse.any() or edges.size > MOST_SPLIT:
            break
        edges = np.union1d(edges, (edges[:-1] + edges[1:])[coarse] / 2)
    return edges


MOST_WORK, MOST_STEPS, MOST_POINTS = 4e7, 600, 10**6
BINS_PER_STEP = 4


def lattice_deltas(table: TabulatedDensity, slope: float, limit: float) -> tuple[Floats, Floats] | None:
    """Epsilons from 0 to slope * limit, and deltas that hold for every shift up to `limit`.

    Outputs and shifts are rounded to one lattice. Each rounding changes a log density by at most the slope
    times the distance, and that much is added to every loss. So nothing can hide between the points.
    The result is None if no affordable lattice would help.
    """
    low, high, left_out, steps = _extent(table, limit)
    if steps < 4 or slope * limit > 2 * steps:
        return None
    spacing, bins = limit / steps, BINS_PER_STEP * steps
    x = low + spacing * np.arange(-steps, math.ceil((high - low) / spacing) + steps + 1)
    logs = table.log_density(np.clip(x, *table.support))
    half_rise = slope * spacing / 2
    masses = np.exp(logs[steps:-steps]) * spacing * math.expm1(half_rise) / half_rise * (1 + 1e-6)
    near_end = (x < table.support[0] + 1.01 * spacing) | (x > table.support[1] - 1.01 * spacing)
    unit = slope * limit / bins
    own, other = np.maximum(logs[steps:-steps], -1e9) / unit + 1.5 * BINS_PER_STEP + 1.001, logs / unit
    # Bin b holds the losses up to b * unit, and the last bin the infinite ones.
    counts = np.zeros((2 * steps + 1, bins + 2))
    for start, row in enumerate(counts):
        places = np.clip(own - other[start : start + own.size], 0, bins).astype(np.intp)
        places[near_end[start : start + own.size]] = bins + 1
        row += np.bincount(places, masses, bins + 2)
    counts[:, bins if table.support == (-math.inf, math.inf) else -1] += 2.1 * left_out + table.outside
    return np.linspace(0, slope * limit, bins + 1), _worst_deltas(counts, unit)


def _extent(table: TabulatedDensity, limit: float) -> tuple[float, float, float, int]:
    """The widest range that affords a fine lattice, the mass beyond each end, and the steps in `limit`."""
    for left_out in (1e-14, 1e-10, 1e-7, 1e-5, 1e-3, 1e-2):
        low, high = table.bulk(left_out)
        share = limit / (high - low)
        steps = int(min(math.sqrt(MOST_WORK * share / 2), MOST_POINTS * share, MOST_STEPS))
        if steps >= MOST_STEPS / 2:
            break
    return low, high, left_out, steps


def _worst_deltas(counts: Floats, unit: float) -> Floats:
    """The pointwise supremum of the curves of all shifts."""
    deltas, above = counts[:, -1].copy(), counts[:, -1].copy()
    worst = [deltas.max()]
    for column in counts.T[-2:0:-1]:
        above += column
        deltas += (above - deltas) * -math.expm1(-unit)
        worst.append(deltas.max())
    return np.array(worst[::-1])
