"""Attacks on remainders: noise on a lattice leaves the input's remainder in plain sight."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import Features, screened
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.sources.flatten import EXACT_INTEGERS

# Rounding first keeps 2.9999999999999996 and 3.0 together: their difference is a matter of bits.
_RESIDUE_STEPS = 2.0**20
_STRIKING = 5.0
_ROWS_GLANCED_AT = 4000
_NARROW = 1e-7
_MANY_DIGITS = 1e4
_FIRST_RESIDUES = 32
_LATER_RESIDUES = 4
_CELLS_FOR_RESIDUES = 20_000


@dataclass(frozen=True)
class Residue(Score):
    """The remainder of a score by `modulus`."""

    kind = "residue"
    of: Score
    modulus: float

    def __call__(self, outcomes: Outcomes) -> Floats:
        with np.errstate(all="ignore"):
            turns = np.rint(self.of(outcomes) * (_RESIDUE_STEPS / self.modulus)) / _RESIDUE_STEPS
            return (turns - np.floor(turns)) * self.modulus

    def __str__(self) -> str:
        return f"{self.of} mod {self.modulus:g}"


SCORES = (Residue,)


def fit(training: Training) -> list[Attack]:
    """An attack on each remainder that clearly differs between the inputs."""
    residues = Features.read(list(_residues(training.columns)), training.head(_ROWS_GLANCED_AT).outcomes)
    if not len(residues):
        return []
    striking = np.flatnonzero(residues.contrasts.max(axis=0) > _STRIKING)
    return [Attack(score, fitted=False, comparisons=2) for score in screened(residues.take(striking))]


def _turns_apart(columns: Features) -> np.ndarray:
    """For each column, how far apart the inputs' remainders lie on a circle, for the likeliest moduli."""
    sides = columns.head(_CELLS_FOR_RESIDUES).sides
    with np.errstate(all="ignore"):
        gaps = np.diff(np.sort(sides[0], axis=0), axis=0)
        lattice = np.min(
            gaps, axis=0, where=gaps > 1e-9 * np.fmax.reduce(gaps, axis=0, initial=0), initial=np.inf
        )
        distances = []
        for modulus in (lattice, 1.0, 2.0):
            first, second = (
                np.nan_to_num(np.exp(2j * np.pi * (side / modulus % 1))).mean(axis=0) for side in sides
            )
            # Remainders that are the same on every draw count for more than chance could give.
            distances.append(np.abs(first - second) * np.maximum(np.abs(first), np.abs(second)) ** 4)
    return np.max(distances, axis=0)


def _residues(columns: Features) -> Iterator[Score]:
    if len(columns) > _FIRST_RESIDUES:
        later = np.argsort(-_turns_apart(columns)[_FIRST_RESIDUES:], kind="stable")[:_LATER_RESIDUES]
        glance = Features(columns.scores, (columns.sides[0][:256], columns.sides[1][:256]))
        columns = glance.take(np.append(np.arange(_FIRST_RESIDUES), later + _FIRST_RESIDUES))
    for score, values in zip(columns.scores, columns.sides[0][:256].T, strict=True):
        with np.errstate(all="ignore"):
            gaps = np.diff(np.unique(values[np.isfinite(values)]))
            gaps = gaps[gaps > 1e-9 * gaps.max(initial=0.0)]
            steps = gaps / gaps.min(initial=np.inf)
        if len(gaps) < 3:
            continue
        # The lattice that one input's outputs lie on, if there is one, and the usual suspects.
        on_lattice = np.abs(steps - np.rint(steps)).max() < 1e-4
        moduli = [float(f"{gaps.min():.10g}")] * int(on_lattice) + [1.0, 2.0]
        # Within one turn, a remainder is the number in stranger words, unless it removes a huge offset.
        if gaps.sum() > _NARROW * np.abs(values[np.isfinite(values)]).max():
            moduli = [modulus for modulus in moduli if modulus < gaps.sum()]
        if gaps.sum() < EXACT_INTEGERS and gaps.sum() > _MANY_DIGITS and not (gaps % 1).any():
            # Under the remainder by a power of ten, a middle digit comes first.
            moduli += [10.0**digits for digits in range(1, int(np.log10(gaps.sum())) + 1)]
        yield from (Residue(score, modulus) for modulus in dict.fromkeys(moduli))
