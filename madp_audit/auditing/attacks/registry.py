"""The families of attacks, from which attacks are fitted and stored scores are read back."""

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
