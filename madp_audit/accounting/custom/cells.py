"""The privacy loss of a tabulated density against its own shift, by quadrature."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.atoms import Atoms, Cells, log_total
from madp_audit.accounting.composition import Composition
from madp_audit.accounting.losses import TabulatedLoss
from madp_audit.mechanisms.custom.density import NODES, WEIGHTS, points_in, tolerance
from madp_audit.mechanisms.custom.table import Table
from madp_audit.mechanisms.randomness import Floats

MOST_SPLIT = 30_000
# Rounding, in the shift or in the user's formula, may move a jump of the density by this share of its place.
JUMP_BLUR = 2.0**-36


@dataclass(frozen=True)
class Measured:
    """f(x) against f(x - shift). Where the second is unknown, as after an underflow, `cells.highs` is inf."""

    cells: Cells
    mass_errors: Floats  # relative
    loss_errors: Floats
    unmatched: float  # the mass outside the support of the shifted density


def upper_atoms(table: Table, shift: float) -> Atoms:
    """For a log-concave density, whose loss is monotone in x: the ends of a cell bound it."""
    measured = _measured(table, shift + math.copysign(_edge_blur(table), shift), upper=True)
    cells = measured.cells
    known = np.isfinite(cells.highs)
    spill = measured.unmatched + np.exp(cells.log_masses[~known]).sum() + table.outside
    log_masses, highs, errors = cells.log_masses[known], cells.highs[known], measured.loss_errors[known]
    # Quadrature cannot follow a loss that runs far within one cell, so such a cell takes its highest.
    steep = highs - cells.lows[known] > 1
    losses, lows = (np.where(steep, highs, each[known]) + errors for each in (cells.losses, cells.lows))
    log_spill = math.log(spill) if spill else -math.inf
    if not known.any():
        return Atoms(np.zeros(1), np.full(1, -1e4), log_spill)
    return Cells(log_masses, losses, lows, highs + errors).spread(log_spill)


def attained(table: Table, shift: float) -> Composition:
    """Leaving out outcomes, and lowering masses and losses, can only lower delta."""
    measured = _measured(table, math.copysign(max(abs(shift) - _edge_blur(table), 0), shift), upper=False)
    cells, infinite = measured.cells, Decimal(min(measured.unmatched * (1 - 1e-5), 1))
    kept = np.isfinite(cells.highs) & np.isfinite(cells.lows)
    if not kept.any():
        return Composition(False, infinite=infinite)
    highs, lows = cells.highs[kept], cells.lows[kept]
    losses = np.where(highs - lows > 1, lows, cells.losses[kept]) - measured.loss_errors[kept]
    log_finite = chances.log_of(chances.WIDE.subtract(1, infinite))
    atoms = Atoms.of(losses, (cells.log_masses - 2 * measured.mass_errors)[kept] - log_finite)
    # The supports may differ far beyond the table, where no float holds the mass.
    end = table.support[0 if shift > 0 else 1]
    differ = end + shift / 2 != end and table.log_density(end + shift / 2) > -np.inf
    largest = None if differ else Fraction(max(losses.max(), 0.0))
    return Composition(False, ((TabulatedLoss(atoms, atoms), 1),), largest, infinite)


def _edge_blur(table: Table) -> float:
    """How far a shifted end of the support may move by rounding."""
    return max((4 * math.ulp(end) for end in table.support if math.isfinite(end)), default=0.0)


def _measured(table: Table, shift: float, upper: bool) -> Measured:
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
    cells = Cells(np.log(masses[kept]), merged, lows, highs)
    loss_errors = rounding + table.jitter + 10 * errors * size
    return Measured(cells, errors + table.jitter, loss_errors, float(masses[~matched].sum()))


def _losses_around(table: Table, x: Floats, shift: float) -> Floats:
    """The loss that holds on a whole interval at each point, on whichever side of a jump the point falls.

    Beside a jump, x and x - shift can round to different sides of it, and show a loss that no event has.
    """
    # A spike at 0 can be far narrower than the floats are apart at the shift.
    own = _limits(table, x, JUMP_BLUR * (np.abs(x) + min(abs(shift), table.width) / 4096))
    other = _limits(table, x - shift, JUMP_BLUR * (np.abs(x) + abs(shift)))
    return np.nan_to_num(np.minimum(*own) - np.maximum(*other), nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def _limits(table: Table, x: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The log density's limits from the left and from the right. Extrapolating them keeps a slope free."""
    left, far_left, right, far_right = (
        table.log_density(np.clip(x + steps * step, *table.support)) for steps in (-1, -2, 1, 2)
    )
    return left + (left - far_left), right + (right - far_right)


def _shifted(table: Table, x: Floats, shift: float) -> Floats:
    return table.log_density(np.clip(x - shift, *table.support))


def _edges(table: Table, shift: float) -> Floats:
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
