"""Functions from an outcome to one number, on which events are thresholds."""

from typing import TYPE_CHECKING, Any

from madp_audit.auditing.scores.counts import MatchingRows, Occurrences
from madp_audit.auditing.scores.density import DeclaredLoss
from madp_audit.auditing.scores.digits import Bits, Flag
from madp_audit.auditing.scores.features import Column, Fact, Residue, Summary
from madp_audit.auditing.scores.linear import Linear, Pooled
from madp_audit.auditing.scores.parts import InText, KeyPlace, Leaf, Mentions
from madp_audit.auditing.scores.score import Score
from madp_audit.auditing.scores.table import Table
from madp_audit.auditing.scores.trees import Trees
from madp_audit.errors import UsageError

if TYPE_CHECKING:
    from madp_audit.mechanisms import Mechanism

_STORED = (
    Bits,
    Column,
    Fact,
    Flag,
    InText,
    KeyPlace,
    Leaf,
    Linear,
    MatchingRows,
    Mentions,
    Occurrences,
    Pooled,
    Residue,
    Summary,
    Table,
    Trees,
)
_KINDS: dict[str, Any] = {score.kind: score for score in _STORED}


def score_from_json(document: Any, declared: "Mechanism | None", pair: tuple[Any, Any]) -> Score:
    fields = dict(document)
    kind = fields.pop("kind")
    if kind == DeclaredLoss.kind:
        if declared is None:
            raise UsageError(
                "this event rests on the mechanism's declared law, so it needs `declared=` again"
            )
        return DeclaredLoss(declared, pair)
    if fields.get("of"):
        fields["of"] = score_from_json(fields["of"], declared, pair)
    if "features" in fields:
        fields["features"] = [score_from_json(feature, declared, pair) for feature in fields["features"]]
    return _KINDS[kind](**fields)


__all__ = [
    "Bits",
    "Column",
    "DeclaredLoss",
    "Fact",
    "Flag",
    "InText",
    "KeyPlace",
    "Leaf",
    "Linear",
    "MatchingRows",
    "Mentions",
    "Occurrences",
    "Pooled",
    "Residue",
    "Score",
    "Summary",
    "Table",
    "Trees",
    "score_from_json",
]
