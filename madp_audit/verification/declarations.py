"""What follows from a declared law, or from declared inputs and outputs, given what the draws showed."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from madp_audit.accounting import PrivacyProfile, profile_of
from madp_audit.accounting.accountant import REAL_NUMBERS
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.power import is_built_in
from madp_audit.auditing.declarations.probing import LawTest
from madp_audit.auditing.observations import Observations
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.claims import ApproximateDP
from madp_audit.mechanisms import Mechanism
from madp_audit.text import lower_text, upper_text
from madp_audit.verification import coverage
from madp_audit.verification.parts import PartsCheck, check_parts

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


def weigh_declarations(seen: Observations, epsilon_lower: float) -> Declared:
    law = _from_law(seen, seen.config.declared, epsilon_lower) if seen.config.declared else None
    empirical = _from_counts(seen)
    if law and (
        not empirical or law.counterexample or law.departure or (law.proved and not empirical.departure)
    ):
        return law
    return (
        replace(empirical, notes=(*empirical.notes, *(law.notes if law else ()))) if empirical else Declared()
    )


def _from_law(seen: Observations, law: Mechanism, epsilon_lower: float) -> Declared:
    config, test = seen.config, seen.law_test
    departure = test.departure if test else None
    if not coverage.covers(law, config, [finding.pair for finding in seen.findings]):
        note = "The declared law is not known to cover all of the neighbours, so it gives no upper bound."
        return Declared(departure=departure, notes=(note,))
    profile = profile_of(law)
    upper = profile.epsilon(reference_point(config.claim).delta)
    if epsilon_lower > upper:
        shown, allowed = lower_text(epsilon_lower), upper_text(upper)
        departure = f"the draws show epsilon >= {shown}, but the declared law gives at most {allowed}"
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
        if config.floats == "fail" and REAL_NUMBERS in profile.assumptions:
            return replace(tested, notes=("The proof is for real numbers, and does not cover float bits.",))
        return replace(tested, proved=True)
    if not parts.overstated and (found := _counterexample(law, test, config)):
        return replace(tested, counterexample=found)
    note = "The declared law does not prove the claim for all the inputs that it allows."
    return replace(bounded, notes=(note, *filter(None, [test.doubt])))


def _counterexample(law: Mechanism, test: LawTest, config: AuditConfig) -> str | None:
    """How the law breaks the claim on a pair on which the code was seen to follow it."""
    laws = filter(None, (coverage.law_on(law, pair) for pair in test.pairs[:_MOST_PAIRS_ACCOUNTED]))
    return next(filter(None, (profile_of(own).counterexample(config.claim) for own in laws)), None)


def _as_declared(test: LawTest, config: AuditConfig) -> str:
    # The information about its scale in one Laplace draw, as the binomial tests use it, is about 0.6.
    errors = math.sqrt(2 * math.log(3000 / (config.alpha * config.declaration_share))) + 1.5
    reach = min(errors / math.sqrt(0.6 * max(test.draws, 1)), 1.0)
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
