"""A declared composition, held against what a trace sees the code do on each pair.

Every noisy value that moves must be paid for by a step of its law and scale, within that step's bounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from madp_audit.accounting import PrivacyProfile
from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    Additive,
    ExponentialMechanism,
    Noise,
    NoisyMax,
    NoisyVector,
    SparseVector,
    ThresholdedKeys,
)
from madp_audit.mechanisms.selection import Selection
from madp_audit.mechanisms.steps import Step
from madp_audit.tracing import laws
from madp_audit.tracing.comparisons import NOISY_MAX, SPARSE_VECTOR
from madp_audit.tracing.hooks.libraries import detail_of
from madp_audit.tracing.keys import THRESHOLDED_KEYS
from madp_audit.tracing.uses import CHANCES, NOISE

MAX_STEPS = 1000
Use = dict[str, Any]

_KINDS = (NoisyVector, ThresholdedKeys, ExponentialMechanism, NoisyMax, SparseVector)
# Float32 keeps seven digits of a scale. Libraries add a little noise for their rounding.
_SLACK, _WIDEST = 1e-6, 1.02


def steps_of(declared: Any) -> tuple[Any, ...]:
    """The steps of a declared composition; none if `declared` is something else."""
    if isinstance(declared, PrivacyProfile):
        if not declared._parts:
            raise UsageError("a declared profile must be composed of mechanisms and steps alone")
        declared = [part for part, times in declared._parts for _ in range(min(times, MAX_STEPS + 1))]
    if not isinstance(declared, list | tuple | Step):
        return ()
    steps = tuple(map(_as_step, [declared] if isinstance(declared, Step) else declared))
    if not 0 < len(steps) <= MAX_STEPS:
        raise UsageError(f"a declared composition must have from 1 to {MAX_STEPS:,} steps")
    return steps


def _as_step(part: Any) -> Any:
    if type(part) is Additive and np.ptp(part.limits) == 0:
        return NoisyVector(part.noise, float(part.limits[0]), entries=part.limits.size, norm=part.norm)
    if type(part) not in _KINDS:
        names = ", ".join(kind.__name__ for kind in _KINDS)
        raise UsageError(f"a step is one of {names}, or an Additive with one sensitivity, not {part!r:.60}")
    return part


class _Unpaid(Exception):
    """No step pays for a use. If `certain`, no other way to share the steps out would."""

    def __init__(self, use: Use, text: str, *, certain: bool) -> None:
        super().__init__(f"{use['place']} {text}")
        self.certain = certain


@dataclass
class StepsCheck:
    """What the traced paths have shown of the declared steps.

    departure: how the code breaks them. doubt: why it cannot be told whether it follows them.
    seen: the steps that were seen at work, each with the kind of use.
    """

    steps: Sequence[Any]
    departure: str | None = None
    doubt: str | None = None
    paths: int = 0
    seen: set[tuple[int, str]] = field(default_factory=set)

    def add(self, uses: list[Use], *, is_random: bool) -> None:
        """`is_random`: what moves may depend on other draws, which the trace need not have lined up."""
        self.paths += 1
        budget = _Budget(self.steps, is_random)
        try:
            budget.spend(uses)
        except _Unpaid as unpaid:
            if unpaid.certain:
                self.departure = self.departure or str(unpaid)
            self.doubt = self.doubt or f"{unpaid}."
        self.seen |= budget.used

    @property
    def unseen(self) -> str | None:
        """Why the paths could not have shown a wrong scale or threshold of some step."""
        for step in self.steps:
            kinds = {kind for number, kind in self.seen if self.steps[number] == step}
            if not kinds:
                return f"No traced pair moved enough to test {step}."
            if isinstance(step, ThresholdedKeys) and THRESHOLDED_KEYS not in kinds:
                return f"No traced pair had a new key for {step}."
        return None


class _Budget:
    """What is left of each step on one path."""

    def __init__(self, steps: Sequence[Any], is_random: bool) -> None:
        self._steps, self._is_unsure = steps, is_random
        self._shifts: list[list[float]] = [[] for _ in steps]
        self.used: set[tuple[int, str]] = set()

    def spend(self, uses: list[Use]) -> None:
        values: list[tuple[float, Use]] = []
        for use in sorted(uses, key=lambda use: -use.get("range", 0)):
            if use["kind"] == THRESHOLDED_KEYS:
                self._new_keys(use)
            elif use["kind"] == SPARSE_VECTOR:
                self._sparse_vector(use)
            elif use["kind"] == CHANCES or (use["kind"] == NOISY_MAX and self._selections(use)):
                self._selection(use)
            elif use["kind"] in (NOISE, NOISY_MAX):
                values += [(shift, use) for shift in use["shifts"]]
            else:
                raise _Unpaid(use, "uses its noise in a way that no step describes", certain=False)
        # Noisy values that are left may be those of a comparison that the trace did not recognise.
        self._is_unsure |= any(not self._shifts[n] for n in self._of(Selection, SparseVector))
        adding = {
            n: (step.noise, step.sensitivity) for n, step in self._of(NoisyVector, ThresholdedKeys).items()
        }
        fitting = {id(use): self._with_noise(use, adding) for use in {id(u): u for _, u in values}.values()}
        for shift, use in sorted(values, key=lambda value: -value[0]):
            self._take(fitting[id(use)], shift, use)

    def _of(self, *kinds: type) -> dict[int, Any]:
        return {number: step for number, step in enumerate(self._steps) if isinstance(step, kinds)}

    def _take(self, numbers: list[int], shift: float, use: Use) -> None:
        """Charge one value that moves to the smallest of these steps that has room for it."""
        vectors = {n: getattr(self._steps[n], "counts", self._steps[n]) for n in numbers}
        for number in sorted(numbers, key=lambda number: vectors[number].sensitivity):
            if _holds(vectors[number], [*self._shifts[number], shift]):
                self._shifts[number].append(shift)
                self.used.add((number, use["kind"]))
                return
        most, count = (
            max(each.sensitivity for each in vectors.values()),
            len(use["shifts"]),
        )
        text = f"moves a value by {shift:.6g}, where the declared sensitivity is {most:.6g}"
        if shift <= most:
            text = f"moves {count:,} value{'s' * (count > 1)}, which is more than the declared steps pay for"
        if shift <= most and len(numbers) == 1 and count <= (vector := vectors[numbers[0]]).entries:
            size = _size(vector, use["shifts"])
            if size > most:
                text = f"moves by {size:.6g} in {vector.norm.upper()} norm, where {most:.6g} is declared"
        # Under one norm for several values, another sharing might fit.
        settled = shift > most or len(numbers) == 1 or all(each.norm == "linf" for each in vectors.values())
        raise _Unpaid(use, text, certain=settled and not self._is_unsure)

    def _new_keys(self, use: Use) -> None:
        steps, found = self._of(ThresholdedKeys), use["threshold"]
        if not steps:
            raise _Unpaid(
                use, "may show a key that only one input has, and no step declares that", certain=True
            )
        numbers = self._with_noise(use, {n: (step.noise, step.sensitivity) for n, step in steps.items()})
        if found < (least := min(steps[number].threshold for number in numbers)):
            text = (
                f"shows keys from a noisy count of {found:.4g}, where the declared threshold is {least:.6g}"
            )
            raise _Unpaid(use, text, certain=True)
        for value in use["shifts"]:
            self._take([n for n in numbers if steps[n].threshold <= found], value, use)

    def _selections(self, use: Use) -> dict[int, Any]:
        """The steps that could be this choice or maximum."""
        if use["kind"] == CHANCES or use["law"] == laws.GUMBEL:
            return self._of(ExponentialMechanism)
        return {number: step for number, step in self._of(NoisyMax).items() if step.noise == use["law"]}

    def _selection(self, use: Use) -> None:
        steps, spent = self._selections(use), use["range"] / use.get("scale", 1.0)
        if not steps:
            raise _Unpaid(use, "draws from chances that depend on the data, as no step does", certain=False)
        most = max(step.epsilon for step in steps.values())
        if "scale" in use:
            steps = {
                n: steps[n]
                for n in _with_scale(use, {n: step.scale for n, step in steps.items()}, spent > most)
            }
        free = [
            n for n, step in steps.items() if spent <= step.epsilon * (1 + _SLACK) and not self._shifts[n]
        ]
        if not free:
            text = f"makes a choice that costs epsilon {spent:.6g}, where {most:.6g} is declared"
            text = text if spent > most * (1 + _SLACK) else "makes more choices than are declared"
            raise _Unpaid(use, text, certain=not self._is_unsure)
        number = min(free, key=lambda number: steps[number].epsilon)
        self._shifts[number].append(spent)
        # Chances do not show their scale, so half the noise shows only where half of epsilon is spent.
        if "scale" in use or 2 * spent >= steps[number].epsilon * (1 - _SLACK):
            self.used.add((number, use["kind"]))

    def _sparse_vector(self, use: Use) -> None:
        steps = {number: step for number, step in self._of(SparseVector).items() if not self._shifts[number]}
        if not steps:
            raise _Unpaid(use, "compares noisy values with a threshold, as no step does", certain=False)
        numbers = self._with_noise(
            use, {n: (step.query_noise, step.sensitivity) for n, step in steps.items()}
        )
        level = {"place": f"the threshold of {use['place']}", "law": use["threshold_law"]}
        level |= {"scale": use["threshold_scale"], "shifts": [1.0]}
        number = self._with_noise(level, {n: (steps[n].threshold_noise, 1.0) for n in numbers})[0]
        step, shift = steps[number], max(use["shifts"], default=0.0)
        if shift > step.sensitivity or use["cutoff"] > step.cutoff:
            text = f"moves a query by {shift:.6g}, where the declared sensitivity is {step.sensitivity:.6g}"
            text = text if shift > step.sensitivity else f"goes on past the declared cutoff of {step.cutoff}"
            raise _Unpaid(use, text, certain=len(steps) == 1 and not self._is_unsure)
        self._shifts[number].append(shift)
        self.used.add((number, use["kind"]))

    def _with_noise(self, use: Use, steps: dict[int, tuple[Noise, float]]) -> list[int]:
        """Those of the steps, each given as its noise and its sensitivity, whose noise the line adds."""
        same = {number: noise for number, (noise, _) in steps.items() if noise.name == use["law"]}
        if not same:
            text = f"adds {use['law']} noise, which no declared step does"
            raise _Unpaid(use, text, certain=not self._is_unsure)
        most = max(steps[number][1] / noise.scale for number, noise in same.items())
        costs_more = max(use["shifts"], default=0.0) > most * use["scale"] * (1 + _SLACK)
        scales = {number: noise.scale for number, noise in same.items()}
        numbers = _with_scale(use, scales, costs_more and not self._is_unsure)
        shaped = [number for number in numbers if _same_shape(detail_of(same[number]), use.get("detail"))]
        if not shaped:
            raise _Unpaid(use, f"adds {use['law']} noise of another shape than is declared", certain=False)
        return shaped


def _size(vector: NoisyVector, shifts: list[float]) -> float:
    return float(np.linalg.norm(shifts, {"linf": np.inf, "l1": 1, "l2": 2}[vector.norm]))


def _holds(vector: NoisyVector, shifts: list[float]) -> bool:
    return len(shifts) <= vector.entries and _size(vector, shifts) <= vector.sensitivity


def _same_shape(declared: Any, seen: Any) -> bool:
    if isinstance(declared, float):  # a grid or a bound
        return math.isclose(declared, seen or 1.0, rel_tol=1e-9)
    return declared is None or (np.shape(declared) == np.shape(seen) and np.allclose(declared, seen, 1e-9, 0))


def _with_scale(use: Use, scales: dict[int, float], costs_more: bool) -> list[int]:
    """Unless the line `costs_more` than a step allows, another scale may be the same in other units."""
    ratios = {number: use["scale"] / scale for number, scale in scales.items()}
    if fitting := [number for number, ratio in ratios.items() if 1 - _SLACK <= ratio <= _WIDEST]:
        return fitting
    ratio = min(ratios.values(), key=lambda ratio: abs(math.log(ratio or 1e-300)))
    text = f"adds noise of scale {use['scale']:.6g}, which is {ratio:.4g} times the nearest declared one"
    raise _Unpaid(use, text, certain=ratio < 1 and costs_more)
