"""What an audit could not have seen, and whether that is too much for a pass."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from madp_audit.accounting.calibration import gaussian_mu
from madp_audit.auditing.observations import MOSTLY_RAISED, Observations
from madp_audit.auditing.selection.forecast import LEAST_WEIGHT
from madp_audit.auditing.statistics.bounds import binomial_lower, binomial_upper
from madp_audit.auditing.statistics.evidence import EventCounts, limit, measure, reference_point, refutes
from madp_audit.claims import ApproximateDP, Claim
from madp_audit.text import shortened, upper_text

# About this many sightings in the pilot draws get a rare outcome tested.
_SIGHTINGS = 4
_WIDEST_BLIND_SPOT = 0.5
_MOST_SAMPLES_ADVISED = 10**10
_FEWEST_A_SIDE = 20


def blind_spot(seen: Observations, counts: EventCounts) -> str:
    """In words, what a pass with these counts of its main event leaves open."""
    others = "other events and pairs" if seen.pilot_draws is None else "pairs that were not tried"
    rarest = upper_text(_rarest(counts, seen.config.claim, seen.pilot_draws), 2)
    return f"Events rarer than {rarest}, and so a true delta below that; {others}."


def lack_of_power(seen: Observations, counts: EventCounts | None) -> Iterator[str]:
    """The reasons, each with its remedy, why the draws could have missed a gross leak."""
    config = seen.config
    cause = f" One error was: {shortened(seen.traceback.splitlines()[-1], 200)}" if seen.traceback else ""
    if seen.raised_share >= MOSTLY_RAISED:
        yield (
            f"{math.floor(100 * seen.raised_share)}% of the calls raised, so next to no output was audited. "
            "Let each call start afresh, for example with a new privacy budget. If a refusal is one of the "
            f"mechanism's answers, return it as a value.{cause}"
        )
    elif seen.failing_pairs >= MOSTLY_RAISED * len(config.pairs):
        yield f"Nearly every call raised on {_pairs(seen)}. Give inputs that the code accepts.{cause}"
    if seen.turned_constant:
        yield (
            "The code began with other outputs and then gave only one, so most calls showed nothing. Let "
            "each call start afresh, for example with a new privacy budget."
        )
    if counts is None:
        yield "No event could have refuted this claim with so few draws."
    elif not _sees_enough(counts, config.claim, seen.pilot_draws):
        perfect = replace(counts, hits=counts.draws, other_hits=0, weight=LEAST_WEIGHT)
        which = "Only an event in half of all runs or more" if refutes(perfect, config.claim) else "No event"
        yield f"{which} could have refuted this claim with so few draws. {_more_draws(seen, counts)}"


def failing_pairs_note(seen: Observations) -> Iterator[str]:
    if 0 < seen.failing_pairs < MOSTLY_RAISED * len(seen.config.pairs):
        yield f"Nearly every call raised on {_pairs(seen)}, so little is known about those."


def _pairs(seen: Observations) -> str:
    return f"{seen.failing_pairs} of the {len(seen.config.pairs)} pairs"


def _rarest(counts: EventCounts, claim: Claim, pilot_draws: int | None) -> float:
    """The least chance of an event that could have refuted the claim, had the other input never given it."""
    hits = np.unique(np.geomspace(1, counts.draws, 200).round())
    p = binomial_lower(hits, counts.draws, counts.alpha / 2)
    enough = hits[measure(claim, p, binomial_upper(0, counts.other_draws, counts.alpha / 2)) > limit(claim)]
    needed = (enough[0] if len(enough) else counts.draws) / counts.draws
    return min(max(needed, _SIGHTINGS / pilot_draws if pilot_draws else 0), 1)


def _sees_enough(counts: EventCounts, claim: Claim, pilot_draws: int | None) -> bool:
    # A claim with a large delta allows common events, so there is no need to see those.
    delta = reference_point(claim).delta
    widest = max(_WIDEST_BLIND_SPOT, delta + (1 - delta) / 4)
    return float(upper_text(_rarest(counts, claim, pilot_draws), 2)) < widest


def _more_draws(seen: Observations, counts: EventCounts) -> str:
    factor = 2
    while (samples := factor * max(seen.draws, counts.draws)) <= _MOST_SAMPLES_ADVISED:
        more = replace(counts, draws=factor * counts.draws, other_draws=factor * counts.other_draws)
        if _sees_enough(more, seen.config.claim, seen.pilot_draws and factor * seen.pilot_draws):
            # Twice as many, since the audit may then share its alpha otherwise.
            advice = f"It takes about {float(upper_text(2 * samples, 1)):,.0f} draws on each input"
            return advice + (", and so a larger budget." if seen.config.budget.timed else ".")
        factor *= 2
    return "No feasible number of draws could; declare the noise, so that its scale is tested instead."


def gaussian_hint(seen: Observations) -> str | None:
    """A warning, if the main score looks like two Gaussians that lie further apart than the claim allows.

    Such a pair has a straight ROC curve on the probit scale, with a gap of mu at every threshold.
    """
    claim = seen.config.claim
    if seen.histogram is None or seen.repeat or not (isinstance(claim, ApproximateDP) and claim.delta):
        return None
    totals, below = seen.histogram.sum(axis=1, keepdims=True), seen.histogram.cumsum(axis=1)
    shares = (below / np.maximum(totals, 1))[
        :, np.minimum(below, totals - below).min(axis=0) >= _FEWEST_A_SIDE
    ]
    probits = special.ndtri(shares)
    if shares.shape[1] < 5 or np.ptp(probits[0]) < 1:
        return None
    errors = np.sqrt((2 * np.pi * np.exp(probits**2) * shares * (1 - shares) / totals).sum(axis=0))
    gaps = np.abs(probits[0] - probits[1])
    mu, allowed = float(np.average(gaps, weights=errors**-2)), gaussian_mu(claim.epsilon, claim.delta)
    if np.any(np.abs(gaps - mu) > 4 * errors + 0.02 * mu) or mu - 4 * errors.min() <= allowed:
        return None
    return (
        f"The output looks Gaussian with a mu of about {mu:.3g}, and the claim allows Gaussian noise "
        f"{allowed:.3g}. That is an estimate. Test it with --mu {upper_text(allowed)} (in Python, "
        'claim=GaussianDP), or let the trace decide with trace="fail".'
    )
