"""The privacy loss of one outcome: c(o; M, aux, d, d') = abs(ln(P[M(aux, d) = o] / P[M(aux, d') = o]))."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from random import Random
from typing import Any

import numpy as np

from madp_audit.auditing.config import require_samples
from madp_audit.auditing.drawing import Drawer, Setup, with_drawer
from madp_audit.auditing.loss_cells import Cells, chance_bounds, choose_cells
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.pilot import Pilot
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.claims import require_alpha
from madp_audit.errors import TargetError, UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.presentation import Presentable
from madp_audit.sources import Target
from madp_audit.sources.flatten import flatten
from madp_audit.tracing.targets import open_tracer
from madp_audit.verification.options import Options, seed_of

_PILOT_SHARE = 0.1


@dataclass(frozen=True)
class SiteLoss:
    """One site's noisy `values`, and the log ratio of their densities on d and on d2, with its sign."""

    file: str
    line: int
    law: str
    values: tuple[float, ...]
    loss: float


@dataclass(frozen=True)
class Loss:
    """`low` and `high` bound the loss of the cell. `estimate` is NaN for one that neither input gave.

    A traced loss is the absolute value of the sum over its `sites`.
    """

    estimate: float
    low: float
    high: float
    cell: str
    counts: tuple[int, int] | None = None
    sites: tuple[SiteLoss, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class PrivacyLoss(Presentable):
    """Exact, or else estimated on `cells`, with bounds that hold for all outcomes at once."""

    exact: bool
    cells: tuple[Loss, ...]
    _look_up: Callable[[Any], Loss] = field(repr=False)
    _traced: Callable[..., Loss] | None = field(default=None, repr=False)

    def _brief(self) -> str:
        return "exact; ask at(outcome)" if self.exact else f"estimated on {len(self.cells):,} cells"

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": "loss",
            "format_version": 1,
            "exact": self.exact,
            "cells": list(map(asdict, self.cells)),
        }

    def at(self, outcome: Any) -> Loss:
        return self._look_up(outcome)

    def at_noisy_values(self, values: Any = None) -> Loss:
        """The loss of traced noisy `values`, in the order of the run; by default fresh ones on d."""
        if self._traced is None:
            raise UsageError("the loss of noisy values needs privacy_loss(..., trace=True)")
        return self._traced(values=None if values is None else _numbers_of(values))


def privacy_loss(
    mechanism: Any,
    d: Any,
    d2: Any,
    aux: Any = None,
    samples: int = 100_000,
    alpha: float = 0.05,
    rng: Any = None,
    *,
    trace: bool = False,
) -> PrivacyLoss:
    """Give the privacy loss c(o) = |ln(P[M(aux, d) = o] / P[M(aux, d2) = o])| of single outcomes.

    It is exact for a Mechanism. For other code it is estimated from draws: for each value of a discrete
    output, or for each bin of a continuous one.

    Args:
        mechanism: As for `audit`.
        d: One input.
        d2: Its neighbour.
        aux: Passed to a mechanism that takes `aux`.
        samples: The most draws on each input.
        alpha: The chance that any of the bounds is wrong.
        rng: A seed or a numpy Generator.
        trace: Whether to trace the code, which gives the exact loss of its noisy values from a few runs.

    Returns:
        An object whose `at(outcome)` has the `estimate`, its bounds `low` and `high`, and the `cell`.
        With `trace` it also has the `sites`, and `at_noisy_values(values)` serves where the output is no copy
        of those values.

    Raises:
        UsageError: An argument is wrong, or with `trace`, the loss is no sum over sites that can be seen.

    Example:
        >>> from madp_audit.mechanisms import Additive, Laplace
        >>> privacy_loss(Additive(Laplace(2.0), 1.0), 0.0, 1.0).at(-3.0).estimate
        0.5
        >>> def twice(x, rng):
        ...     return x + rng.laplace(scale=2.0), x + rng.laplace(scale=4.0)
        >>> [site.loss for site in privacy_loss(twice, 0.0, 1.0, trace=True).at((-3.0, 5.0)).sites]
        [0.5, -0.25]
    """
    draws, ledger, seed = require_samples(samples), Ledger(require_alpha(alpha)), seed_of(rng)
    target, _ = Options(mechanism, aux=aux).target()
    if trace:
        traced = partial(_traced, target, (d, d2), Random(seed))
        traced()  # so that code which cannot be traced is refused here
        return PrivacyLoss(True, (), lambda outcome: traced(leaves=_numbers_of(outcome)), traced)
    if isinstance(law := target.function, Mechanism):
        return PrivacyLoss(True, (), partial(_exact, law, (d, d2)))
    cells, counts = with_drawer(Setup(target, (seed, 0)), partial(_counted, (d, d2), draws))
    names = {key: name for side in counts for key, name in side}
    totals = [Counter[Hashable]() for _ in counts]
    for total, side in zip(totals, counts, strict=True):
        for (key, _), count in side.items():
            total[key] += count
    keys = sorted(names, key=lambda key: (key, "") if isinstance(key, int) else (0, names[key]))
    hits = np.array([[total[key] for key in keys] for total in totals])
    losses = dict(
        zip(keys, _estimates([names[key] for key in keys], hits, ledger.draw(tests=2)), strict=True)
    )
    return PrivacyLoss(False, tuple(losses.values()), partial(_estimated, cells, losses))


def _exact(law: Mechanism, pair: tuple[Any, Any], outcome: Any) -> Loss:
    batch = np.fromiter([outcome], dtype=object) if hasattr(law, "values") else np.asarray([outcome])
    first, second = (float(law.log_density(batch, x)[0]) for x in pair)
    loss = abs(first - second)
    return (
        Loss(loss, loss, loss, repr(outcome))
        if not math.isnan(loss)
        else Loss(loss, 0.0, math.inf, repr(outcome))
    )


def _numbers_of(outcome: Any) -> list[float]:
    return np.asarray(flatten(outcome)[1], dtype=float).tolist()


def _traced(target: Target, pair: tuple[Any, Any], seeds: Random, **given: Any) -> Loss:
    with closing(open_tracer(target)) as tracer:
        answer = tracer.ask("loss", seeds.getrandbits(62), inputs=list(pair), **given)
    if "untraceable" in answer:
        raise UsageError(f"the traced loss cannot be told. {answer['untraceable']}")
    sites = tuple(
        SiteLoss(
            each["file"], each["line"], each["law"], tuple(each["values"]), each["logs"][0] - each["logs"][1]
        )
        for each in answer["sites"]
    )
    loss, cell = abs(sum(site.loss for site in sites)), "the noisy values"
    low, high = (0.0, math.inf) if math.isnan(loss) else (loss, loss)
    return Loss(loss, low, high, cell, None, sites)


def _estimated(cells: Cells, losses: dict[Hashable, Loss], outcome: Any) -> Loss:
    ((key, name),) = cells.count(Outcomes.from_values([outcome]))
    return losses.get(key, Loss(math.nan, 0.0, math.inf, name, (0, 0)))


def _counted(pair: tuple[Any, Any], draws: int, drawer: Drawer) -> tuple[Cells, list[Counter[Any]]]:
    opened, pilot = len(drawer.open(pair[0], 1, math.inf).outcomes), Pilot(drawer)
    spent = opened + pilot.grow([pair], max(int(draws * _PILOT_SHARE), min(draws // 3, 200), 1))
    pilot.require_some_output()
    with np.errstate(all="ignore"):
        cells = choose_cells(pilot.outcomes(pair), draws)
    counts = drawer.read(dict.fromkeys(drawer.inputs.numbers(pair), cells.count), max(draws - spent, 1))
    if pilot.cycles or drawer.repeats:
        name = drawer.setup.target.name
        raise TargetError(f"the random stream of {name} repeats, so its draws give no estimate")
    return cells, list(counts.values())


def _estimates(names: list[str], hits: np.ndarray, alpha: float) -> list[Loss]:
    (p_low, p_high), (q_low, q_high) = (chance_bounds(side, side.sum(), alpha) for side in hits)
    with np.errstate(divide="ignore"):
        estimate = np.abs(np.log(hits[0]) - np.log(hits[1]))
        low = np.maximum(np.log(np.maximum(p_low / q_high, q_low / p_high)), 0.0)
        high = np.log(np.maximum(p_high / q_low, q_high / p_low))
    rows = zip(
        estimate.tolist(), low.tolist(), high.tolist(), names, map(tuple, hits.T.tolist()), strict=True
    )
    return [Loss(*row) for row in rows]
