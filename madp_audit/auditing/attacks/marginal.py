"""Attacks on one feature at a time. Nothing is fitted, so every draw can both pick and rate them."""

from collections.abc import Iterator

import numpy as np

from madp_audit.auditing.attacks.screening import separations
from madp_audit.auditing.attacks.training import Attack, Features, Training
from madp_audit.auditing.scores import Residue, Score
from madp_audit.sources.flatten import EXACT_INTEGERS

_FEW = 6
_KEPT_BY_CONTRAST = (3, 2, 1)
_STRIKING = 5.0
_FEWEST_TO_RANK = 32
_ROWS_GLANCED_AT = 4000
_SPARSE_BELOW = 0.1
_MOST_SPARSE = 8
_NARROW = 1e-7
_MANY_DIGITS = 1e4
_MOST_PARTS = 4
_FIRST_RESIDUES = 32
_LATER_RESIDUES = 4
_CELLS_FOR_RESIDUES = 20_000


def marginal_attacks(training: Training) -> Iterator[Attack]:
    sparse = _sparse(training.columns)
    for features in (training.facts, training.columns, training.summaries, training.flags):
        rivals = len(training.varying_facts if features is training.facts else features)
        for score in dict.fromkeys(screened(features) + sparse * (features is training.columns)):
            yield Attack(score, fitted=False, rivals=rivals, sparse=score in sparse)
    residues = Features.read(list(_residues(training.columns)), training.head(_ROWS_GLANCED_AT).outcomes)
    if len(residues):
        striking = np.flatnonzero(residues.contrasts.max(axis=0) > _STRIKING)
        yield from (Attack(score, fitted=False, rivals=2) for score in screened(residues.take(striking)))
    rivals = training.findings.rivals
    yield from (Attack(score, fitted=False, rivals=rivals) for score in training.parts.scores[:_MOST_PARTS])


def screened(features: Features) -> list[Score]:
    if len(features) <= _FEW:
        return features.scores
    rankings = np.argsort(-features.contrasts, axis=1, kind="stable")
    places = (
        place for ranking, most in zip(rankings, _KEPT_BY_CONTRAST, strict=True) for place in ranking[:most]
    )
    sides = features.sides
    clearest = [int(np.argmax(separations(*sides)))] if len(sides[0]) < _FEWEST_TO_RANK else []
    return [features.scores[place] for place in dict.fromkeys([*clearest, *places])]


def _sparse(columns: Features) -> list[Score]:
    """Such as what is released only where a loop stops. Screening has too little of them to go by."""
    shares = np.isfinite(columns.sides[0][:_ROWS_GLANCED_AT]).mean(axis=0)
    places = np.flatnonzero((shares > 0) & (shares < _SPARSE_BELOW))
    return columns.take(places).telling(_MOST_SPARSE).scores if len(places) else []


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
