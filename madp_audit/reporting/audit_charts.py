"""The claim, the proved upper bound and the measured lower bound of one audit, in pictures."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from madp_audit.accounting import PrivacyProfile
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.evidence import EventCounts, reference_point
from madp_audit.claims import ApproximateDP
from madp_audit.reporting.blocks import CLAIMED, MEASURED, PROVED, REFERENCE, Axis, Chart, LineStyle, Series
from madp_audit.verification import AuditResult

_RATES = np.unique(np.concatenate([np.linspace(0, 1, 41), np.geomspace(1e-4, 0.1, 13)]))
_FINE_RATES = np.linspace(0, 1, 801)
# Of the range of epsilon: closer together near its end, where delta falls steeply.
_SHARES = 1 - np.linspace(1, 0, 25) ** 2
_POINT = LineStyle(CLAIMED.colour, marker="X")
# A larger epsilon is drawn at this one, as an axis overflows near the largest float.
_LARGEST_DRAWN = 1e300


def audit_charts(result: AuditResult) -> list[Chart]:
    if result.epsilon > _LARGEST_DRAWN:
        result = replace(result, claim=ApproximateDP(_LARGEST_DRAWN, result.delta))
    lines = {"": result}
    if result.float_witness and result.float_witness.refutes_claim:
        on_bits = replace(result, epsilon_lower=result.float_witness.epsilon_lower, epsilon_upper=None)
        lines = {"as numbers": result, "as bits": on_bits}
    losses = [] if result.histogram is None else [loss_chart(result.histogram, result.epsilon)]
    return [bounds_chart(lines), profile_chart(result), tradeoff_chart(result), *losses]


def bounds_chart(results: dict[str, AuditResult], of: Literal["ε", "δ"] = "ε", title: str = "") -> Chart:
    """One line for each result, with its three numbers on one axis."""
    values = np.array([_epsilons(each) if of == "ε" else _deltas(each) for each in results.values()])
    places, x = _placed(values, of)
    lines = -np.arange(len(results))
    series = [
        Series("claimed", places[:, 0], lines, CLAIMED, "points"),
        Series("" if np.isnan(places[:, 1]).all() else "proved ≤", places[:, 1], lines, PROVED, "points"),
        Series("measured ≥", places[:, 2], lines, MEASURED, "points"),
    ]
    y = Axis("", limits=(0.4 - len(results), 0.6), ticks=dict(zip(lines.tolist(), results, strict=True)))
    other = "δ" if of == "ε" else "ε"
    caption = (
        f"At the claimed {other}. Each arrowhead points to the truth. Right of the bar, the claim fails."
    )
    return Chart(
        title or f"Claimed, proved and measured {of}", caption, x, y, series, 0.25 + 0.24 * len(results)
    )


def profile_chart(result: AuditResult) -> Chart:
    claim, evidence, profile = reference_point(result.claim), _evidence(result), result.profile
    reach = (
        max(1.5 * claim.epsilon, 1.2 * min(evidence.epsilon_lower(claim.delta) if evidence else 0, 600))
        or 1.0
    )
    lowest = max(-300, min(-8, math.floor(math.log10(claim.delta or 1) / 2) * 2 - 2))
    floor = 10.0**lowest  # smaller deltas, and 0, are drawn here
    series = [Series("claimed", [claim.epsilon], [max(claim.delta, floor)], _POINT, "points")]
    if profile:
        ends = np.minimum([profile.epsilon(floor), profile.epsilon(max(claim.delta, floor))], reach)
        epsilons = np.union1d(np.outer(ends, _SHARES), reach)
        series.append(Series("proved", epsilons, np.maximum([*map(profile.delta, epsilons)], floor), PROVED))
    elif (upper := result.epsilon_upper) is not None and upper <= reach:  # from counting declared outputs
        series.append(Series("proved", [upper], [max(claim.delta, floor)], PROVED, "points"))
    if evidence and evidence.epsilon_lower(floor):
        epsilons = min(evidence.epsilon_lower(floor), reach) * _SHARES
        deltas = np.maximum([*map(evidence.delta_lower, epsilons)], floor)
        series.append(
            Series("refuted", epsilons, deltas, MEASURED, "area", np.full(deltas.size, floor), deltas)
        )
    stride = max(2, -lowest // 4)
    ticks = {10.0**power: f"1e{power}" for power in range(-stride, lowest + stride - 1, -stride)}
    y = Axis("δ", True, (floor / 2, 2.0), {1.0: "1", **ticks, floor: f"≤1e{lowest}"})
    caption = "The audit refutes every (ε, δ) in the shaded region. " if series[-1].shape == "area" else ""
    caption += "Every (ε, δ) on or above the line is proved." if profile else "No curve is proved."
    caption += _caveats(result)
    return Chart("Privacy profile", caption, Axis("ε", limits=(-0.04 * reach, 1.04 * reach)), y, series)


def curve_chart(profile: PrivacyProfile | None, claim: ApproximateDP | None) -> Chart:
    """The curve from both sides, beside a claimed point."""
    epsilon, delta = (claim.epsilon, claim.delta) if claim else (0.0, 1e-8)
    floor = 10.0 ** max(-300, min(-8, math.floor(math.log10(delta or 1)) - 2))
    end = profile.epsilon(max(delta, floor)) if profile else math.inf
    reach = min(1.3 * max(epsilon, end) if end < math.inf else 3 * max(epsilon, 1.0), 1e6) or 1.0
    series = [Series("claimed", [epsilon], [max(delta, floor)], _POINT, "points")] * bool(claim)
    if profile:
        epsilons = np.union1d(np.linspace(0, reach, 21), min(end, reach) * _SHARES)
        bounds = [profile.delta_bounds(each) for each in epsilons.tolist()]
        upper, lower = np.maximum([[each.upper for each in bounds], [each.lower for each in bounds]], floor)
        series += [Series("at most", epsilons, upper, PROVED), Series("at least", epsilons, lower, REFERENCE)]
    caption = (
        f"The noise pays for every (ε, δ) on or above the upper line. A δ below {floor:g} is drawn there."
    )
    x, y = Axis("ε", limits=(-0.04 * reach, 1.04 * reach)), Axis("δ", True, (floor / 2, 2.0))
    return Chart("Privacy profile", caption, x, y, series)


def tradeoff_chart(result: AuditResult) -> Chart:
    evidence = _evidence(result)
    series = [Series("claimed", *_allowed_errors(reference_point(result.claim)), CLAIMED)]
    if result.profile:
        series.append(Series("proved", *_proved_errors(result.profile), PROVED))
    if evidence:
        reached = _reached_misses(evidence)
        series.append(Series("audited", _RATES, reached, MEASURED, "area", reached, 1 - _RATES))
    caption = "The two error rates of an attacker who guesses the input; a lower curve is less private."
    caption += " The audit's attack reaches the shaded region." if evidence else ""
    caption += " None gets under the proved line." if result.profile else ""
    caption += _caveats(result)
    x, y = Axis("false positive rate", limits=(-0.02, 1)), Axis("false negative rate", limits=(-0.02, 1))
    return Chart("Trade-off curve", caption, x, y, series)


def _caveats(result: AuditResult) -> str:
    text = ""
    if result.witness and result.witness.on_bits:
        text += " This attack reads floating-point bits, which no proof covers."
    return text


def _evidence(result: AuditResult) -> EventCounts | None:
    return result.witness.evidence if result.witness else None


def _epsilons(result: AuditResult) -> Sequence[float]:
    upper = math.nan if result.epsilon_upper is None else result.epsilon_upper
    return reference_point(result.claim).epsilon, upper, result.epsilon_lower


def _deltas(result: AuditResult) -> Sequence[float]:
    claim = reference_point(result.claim)
    return (
        claim.delta,
        result.profile.delta(claim.epsilon) if result.profile else math.nan,
        result.delta_lower,
    )


def _placed(values: Floats, name: str) -> tuple[Floats, Axis]:
    """Place values on an axis: delta on a log axis, and epsilon on a linear one with a place for infinity."""
    if name == "δ":
        ticks = {-8.0: "≤1e-8", -6.0: "1e-6", -4.0: "1e-4", -2.0: "0.01", 0.0: "1"}
        return np.log10(np.maximum(values, 1e-8)), Axis(name, limits=(-8.4, 0.4), ticks=ticks)
    largest = values[np.isfinite(values)].max() or 1.0
    if not np.isinf(values).any():
        return values, Axis(name, limits=(-0.05 * largest, 1.15 * largest))
    step = float(f"{largest / 2:.1g}")
    ticks = {at: f"{at:.3g}" for at in np.arange(0, 1.1 * largest, step).tolist()} | {1.4 * largest: "∞"}
    return np.minimum(values, 1.4 * largest), Axis(name, limits=(-0.06 * largest, 1.5 * largest), ticks=ticks)


def _allowed_errors(claim: ApproximateDP) -> tuple[list[float], list[float]]:
    kept = 1 - claim.delta
    corner = kept / (1 + math.exp(min(claim.epsilon, 700)))
    return [0, corner, kept, 1], [kept, corner, 0, 0]


def _proved_errors(profile: PrivacyProfile) -> tuple[Floats, Floats]:
    """The proved trade-off curve. A chord would lie above it, so each value is drawn one step early."""
    return np.concatenate(([0], _FINE_RATES[:-1])), profile.tradeoff(_FINE_RATES)


def _reached_misses(evidence: EventCounts) -> Floats:
    """The miss rates that the attack is certain to reach, by mixing its event with a fixed guess."""
    corners = zip(*evidence.corners(), strict=True)
    curves = [np.interp(_RATES, [0, min(q, 1 - 1e-12), 1], [1, 1 - p, 0]) for p, q in corners]
    return np.minimum(np.max(curves, axis=0), 1 - _RATES)


_MOST_BINS = 24
_FEWEST_A_BIN = 20
_ESTIMATE = LineStyle(MEASURED.colour)


def loss_chart(histogram: NDArray[np.int64], epsilon: float) -> Chart:
    counts = _merged(histogram)
    shares = counts / counts.sum(axis=1, keepdims=True)
    mass = shares.mean(axis=0)
    places, both = np.cumsum(mass) - mass / 2, counts.all(axis=0)
    loss = np.abs(np.log(shares[0, both] / shares[1, both]))
    error = 2 * np.sqrt((1 / counts[:, both]).sum(axis=0))
    top = 1.25 * max(epsilon, float((loss + error).max(initial=0.0)), 0.1)
    series = [Series("claimed ε", [0, 1], [epsilon] * 2, CLAIMED)]
    if both.any():
        low = np.maximum(loss - error, 0)
        series.append(Series("estimated", places[both], loss, _ESTIMATE, "points", low, loss + error))
    if not both.all():
        series.append(
            Series("one input only: ∞", places[~both], [top] * int((~both).sum()), REFERENCE, "points")
        )
    caption = (
        "The absolute log ratio of how often the two inputs gave each bin of the audit's score, give or "
        "take two standard errors. These draws chose the event, so this is an estimate and no bound."
    )
    x = Axis("share of outputs with a lower score", limits=(-0.03, 1.03))
    return Chart("Privacy loss c(o)", caption, x, Axis("c(o)", limits=(0, 1.06 * top)), series)


def _merged(counts: np.ndarray) -> np.ndarray:
    """Bins of about equal mass. A stretch that only one input gave is not mixed with the rest."""
    counts = counts[:, counts.any(axis=0)]
    totals = counts.sum(axis=0)
    size = max(totals.sum() / _MOST_BINS, _FEWEST_A_BIN)
    starts = np.diff((np.cumsum(totals) - totals) // size, prepend=-1) > 0
    for side in counts:
        seen = np.flatnonzero(side)
        for cut, beyond in ((seen[0], totals[: seen[0]]), (seen[-1] + 1, totals[seen[-1] + 1 :])):
            if beyond.sum() >= _FEWEST_A_BIN:
                starts[cut] = True
    return np.add.reduceat(counts, np.flatnonzero(starts), axis=1)
