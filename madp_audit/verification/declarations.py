"""What follows from a declared law, or from declared inputs and outputs, given what the draws showed."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from madp_audit.accounting import PrivacyProfile, compose, profile_of
from madp_audit.accounting.accountant import REAL_NUMBERS
from madp_audit.accounting.steps import selection_on
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.power import is_built_in
from madp_audit.auditing.declarations.probing import LawTest
from madp_audit.auditing.observations import Observations
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.claims import ApproximateDP
from madp_audit.mechanisms import Mechanism
from madp_audit.mechanisms.selection import Selection
from madp_audit.text import lower_text, upper_text
from madp_audit.verification import coverage
from madp_audit.verification.parts import PartsCheck, check_parts
from madp_audit.verification.traced import Traced
from madp_audit.verification.verdict import Verdict

_MOST_PAIRS_ACCOUNTED = 5
_COMPLETE = (
    "The declared inputs are all that there are, and no input can give an output that is not declared."
)
_READ = "Nothing leaks through what is not read: private attributes, or the dtype of a batch."


@dataclass(frozen=True)
class Declared:
    epsilon_upper: float | None = None
    proved: bool = False
    counterexample: str | None = None
    departure: str | None = None
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    profile: PrivacyProfile | None = None


def weigh_declarations(seen: Observations, epsilon_lower: float, traced: Traced | None) -> Declared:
    """A declaration that the code breaks gives no bound."""
    declared = _weighed(seen, epsilon_lower, traced)
    return Declared(departure=declared.departure, notes=declared.notes) if declared.departure else declared


def _weighed(seen: Observations, epsilon_lower: float, traced: Traced | None) -> Declared:
    law = None
    if seen.config.steps and traced:
        law = _from_steps(seen, traced, epsilon_lower)
    elif seen.config.declared:
        law = _with_exact_check(_from_law(seen, seen.config.declared, epsilon_lower), traced)
    empirical = _from_counts(seen)
    if law and (
        not empirical or law.counterexample or law.departure or (law.proved and not empirical.departure)
    ):
        return law
    return (
        replace(empirical, notes=(*empirical.notes, *(law.notes if law else ()))) if empirical else Declared()
    )


def _with_exact_check(declared: Declared, traced: Traced | None) -> Declared:
    if traced is None or declared.departure or declared.counterexample:
        return declared
    if traced.departure:
        return replace(declared, departure=traced.departure, proved=False)
    exact = f"On {traced.followed} inputs, a trace saw exactly the declared noise and nothing else."
    return replace(declared, assumptions=(*declared.assumptions, exact)) if traced.followed else declared


def _from_steps(seen: Observations, traced: Traced, epsilon_lower: float) -> Declared:
    config, trace, profile = seen.config, traced.result, compose(*seen.config.steps)
    upper, holds = profile.epsilon(reference_point(config.claim).delta), profile.satisfies(config.claim)
    spends_more = trace.cause if holds and trace.verdict is Verdict.OVERSPENT else None
    if departure := traced.departure or _beyond(epsilon_lower, upper) or spends_more:
        return Declared(departure=departure)
    if not traced.followed or seen.repeat:
        return Declared(
            notes=(f"The declared steps decide nothing. {traced.doubt or trace.cause or ''}".strip(),)
        )
    tested = (
        f"The code follows its declared steps on every pair. On {traced.followed:,} pairs, a trace saw their "
        "noise, their bounds, any threshold to within a thousandth of a scale, and nothing else."
    )
    bounded = Declared(upper, assumptions=(tested, *profile.assumptions), profile=profile)
    if not holds:
        return replace(bounded, notes=("The declared steps do not prove the claim.",))
    return _proved_but_for_bits(bounded, config)


def _beyond(epsilon_lower: float, upper: float) -> str | None:
    shown, allowed = lower_text(epsilon_lower), upper_text(upper)
    text = f"the draws show epsilon >= {shown}, but the declared law gives at most {allowed}"
    return text if epsilon_lower > upper else None


def _proved_but_for_bits(declared: Declared, config: AuditConfig) -> Declared:
    if config.floats == "fail" and REAL_NUMBERS in declared.assumptions:
        return replace(declared, notes=("The proof is for real numbers, and does not cover float bits.",))
    return replace(declared, proved=True)


def _from_law(seen: Observations, law: Mechanism, epsilon_lower: float) -> Declared:
    config, test = seen.config, seen.law_test
    departure = test.departure if test else None
    if not coverage.covers(law, config, [finding.pair for finding in seen.findings]):
        note = "The declared law is not known to cover all of the neighbours, so it gives no upper bound."
        listed = " If the code computes the law's input, declare the law in a list."
        return Declared(
            departure=departure, notes=(note + listed * (not law.are_neighbours(*config.pairs[0])),)
        )
    profile = profile_of(law)
    upper = profile.epsilon(reference_point(config.claim).delta)
    departure = departure or _beyond(epsilon_lower, upper)
    bounded = Declared(upper, departure=departure, assumptions=profile.assumptions, profile=profile)
    # The accountant speaks of the declaration, which says nothing about code that does not follow it.
    if test is None or departure or seen.repeat:
        return bounded
    parts = PartsCheck() if is_built_in(law) else check_parts(law, profile, test, config)
    if parts.contradiction:
        return Declared(departure=parts.contradiction)
    if parts.doubt:
        return Declared(notes=(parts.doubt,))
    tested = replace(bounded, assumptions=(_as_declared(test, config), *profile.assumptions))
    if profile.satisfies(config.claim):
        if test.doubt:
            return replace(bounded, notes=(f"The declared law decides nothing. {test.doubt}",))
        return _proved_but_for_bits(tested, config)
    if not parts.overstated and (found := _counterexample(law, test, config)):
        return replace(tested, counterexample=found)
    note = "The declared law does not prove the claim for all the inputs that it allows."
    return replace(bounded, notes=(note, *filter(None, [test.doubt])))


def _counterexample(law: Mechanism, test: LawTest, config: AuditConfig) -> str | None:
    """How the law breaks the claim on a pair on which the code was seen to follow it."""
    pairs = test.pairs[:_MOST_PAIRS_ACCOUNTED]
    if isinstance(law, Selection):
        profiles = (selection_on(law, pair) for pair in pairs)
    else:
        profiles = (profile_of(own) for pair in pairs if (own := coverage.law_on(law, pair)))
    return next(filter(None, (profile.counterexample(config.claim) for profile in profiles)), None)


def _as_declared(test: LawTest, config: AuditConfig) -> str:
    errors = math.sqrt(2 * math.log(3000 / (config.alpha * config.declaration_share))) + 1.5
    reach = min(errors / math.sqrt(test.information * max(test.draws, 1)), 1.0)
    more = f"{len(test.inputs) - 2} more inputs{_span(test.inputs)}"
    others = f" On {more}, fewer draws ruled out only a gross departure." * (len(test.inputs) > 2)
    return (
        f"The code follows its declared law on every input. That was tested by {test.draws:,} draws on each "
        f"of two, which can miss a rare departure or a scale that is off by about {reach:.0%}.{others}"
    )


def _span(inputs: list[Any]) -> str:
    try:
        numbers = np.asarray(inputs)
    except ValueError:
        return ""
    kind = {"f": "numbers", "i": "whole numbers"}.get(numbers.dtype.kind)
    return f", with {kind} from {numbers.min():.3g} to {numbers.max():.3g}" if kind and numbers.size else ""


def _from_counts(seen: Observations) -> Declared | None:
    empirical, claim = seen.empirical, seen.config.claim
    if empirical is None or (seen.repeat and seen.repeat.voids_bounds):
        return None
    if empirical.undeclared:
        return Declared(departure=f"the output {empirical.undeclared} is not among the declared ones")
    if empirical.epsilon is None:
        note = "One declared output came in several types or bit patterns, so the draws give no upper bound."
        return Declared(notes=(note,))
    proved = isinstance(claim, ApproximateDP) and empirical.epsilon <= claim.epsilon and seen.repeat is None
    return Declared(empirical.epsilon, proved, assumptions=(_COMPLETE, _READ))
