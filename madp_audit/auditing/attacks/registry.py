"""The families of attacks, from which attacks are fitted and stored scores are read back.

What each finds:

- One number, length, key, type or exception: Wrong scales, support edges, rare outcomes.
- Minimum, maximum, sum, order and counts of values; remainders: Leaks through order, membership or a lattice.
- Counts of a value that one input repeats: A true answer or a record that is passed through now and then.
- Counts of equal rows, in any order: Synthetic data and shuffled reports.
- Single bits of whole numbers and bytes: Packed bit vectors.
- Frequency tables over forms and binned columns: Discrete outputs, ratios that are not monotone.
- Per-coordinate Laplace or Gaussian scores, pooled by empirical Bayes: Many small shifts or changes of scale.
- Fisher's discriminant, and the same scores after decorrelation: Shared noise, running sums.
- The extreme eigenvalues of a square array, also after subtracting the matrix at which one input's outputs
  end: Noise that is positive definite, such as Wishart noise on a covariance.
- Differences between numbers whose noise is correlated at some lag, with all arrays in a row: Layers that
  share noise, also if scaled, of other shapes or flattened.
- A projection on a dense, sparse or low-rank estimate of the change of mean: A gradient with too little
  noise.
- Boosted trees: Other joint structure.
- The declared likelihood ratio: The best event, if the declaration is true.
- The lowest set bit, the exponent and the sign: Float leaks.

Most fitted attacks learn from half of the selection draws and are rated on the other half. Projections and
differences learn from all of them and are rated by cross-validation, because the error of their direction is
what limits them. With n selection draws on each input, a dense change in d numbers shows only once its length
is about 2 (2d / n)^(1/4) standard deviations of the noise or more. A sparse or low-rank change shows sooner.
The matrix at which outputs end is fitted exactly up to 24 rows, and roughly beyond that.

A number that follows the order of the calls, such as a counter, is attacked alone or against other such
numbers. Sums, tables, trees and summaries leave it out, since its later values lie outside all that they were
fitted on.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from madp_audit.auditing.attacks import (
    bits,
    columns,
    differences,
    directions,
    flags,
    linear,
    parts,
    residues,
    spectra,
    summaries,
    tables,
    trees,
)
from madp_audit.auditing.attacks.aimed import Aimed
from madp_audit.auditing.attacks.declared import DeclaredLoss, declared_attack
from madp_audit.auditing.attacks.decoded import Decoded, decoded_attacks
from madp_audit.auditing.attacks.family import Attack, Family
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import UsageError

if TYPE_CHECKING:
    from madp_audit.mechanisms import Mechanism

# Of two attacks that find the same event, the earlier is reported, so the simplest come first.
FAMILIES: tuple[Family, ...] = (
    columns,
    summaries,
    flags,
    residues,
    parts,
    linear,
    tables,
    spectra,
    differences,
    directions,
    trees,
    bits,
)

_KINDS = {score.kind: score for family in FAMILIES for score in family.SCORES} | {
    score.kind: score for score in (Aimed, DeclaredLoss, Decoded)
}


@dataclass(frozen=True)
class AttackSet:
    """The attacks of one audit: every family, the user's own, a trace's, and a declared law's."""

    floats: str
    declared: "Mechanism | None" = None
    aims: tuple[Score, ...] = ()

    def training(
        self,
        outcomes: tuple[Outcomes, Outcomes],
        *,
        thorough: bool = False,
        drifting: frozenset[str] = frozenset(),
    ) -> Training:
        """These draws, set up for `fit`."""
        return Training(outcomes, thorough, read_bits=self.floats != "skip", drifting=drifting)

    def fit(self, training: Training) -> list[Attack]:
        """The attacks of every family. At least one of them is neither fitted nor on bits."""
        attacks = [attack for family in FAMILIES for attack in family.fit(training)]
        if all(attack.fitted or attack.on_bits for attack in attacks):
            fact = columns.Fact(min(training.outcomes[0].layouts[0].facts))
            attacks.insert(0, Attack(fact, fitted=False, indicator=True))
        aimed = [Attack(score, fitted=False) for score in self.aims]
        return [*attacks, *aimed, *decoded_attacks(training, replace(self, aims=()).fit)]

    def by_law(self, pair: tuple[Any, Any]) -> Attack | None:
        """The attack that the declared law gives on this pair, if any."""
        return declared_attack(self.declared, pair)


def needs_declaration(document: Any) -> bool:
    """Whether a stored score can only be read back with the declared law."""
    return _KINDS[document["kind"]].needs_declaration


def score_from_json(document: Any, declared: "Mechanism | None", pair: tuple[Any, Any]) -> Score:
    """The score that `Score.to_json` stored. Scores within it are under "of" and "features"."""
    fields = dict(document)
    kind = _KINDS[fields.pop("kind")]
    if kind.needs_declaration:
        if declared is None:
            raise UsageError(
                "this event rests on the mechanism's declared law, so it needs `declared=` again"
            )
        fields = {"declared": declared, "pair": pair}
    if fields.get("of"):
        fields["of"] = score_from_json(fields["of"], declared, pair)
    if "features" in fields:
        fields["features"] = [score_from_json(feature, declared, pair) for feature in fields["features"]]
    return kind(**fields)
