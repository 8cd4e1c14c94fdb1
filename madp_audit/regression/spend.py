"""What the trace saw a claim's noise spend when the baseline was taken, and whether it spends more now.

Unless `trace = "skip"`, the baseline keeps what the trace saw on the pair that spends most and on up to seven
others. A check traces them again, and fails if one spends over 0.5% more. As a spend may depend on earlier
noise, the baseline keeps the most of 12 paths, and the check fails only if each of m fresh paths is above
that. On unchanged code that has a chance of 1 / C(12 + m, m), which sets m. The search starts on the pairs of
the saved witnesses of traces.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from madp_audit.neighbours.inputs import decode_input, encode_input
from madp_audit.neighbours.relation import Pair
from madp_audit.neighbours.tables import OverTable
from madp_audit.regression.claim_settings import is_pair
from madp_audit.regression.results import Finding, Kind
from madp_audit.regression.strict import Strict
from madp_audit.verification.spend_ledger import Site
from madp_audit.verification.traced import PathSpend

# A spend may depend on earlier noise, so the baseline keeps the most of several paths.
PATHS = 12
# The accountant's own margins are well below this, and a rise of 1% well above.
_SAME = 1.005
_NOTHING = 1e-9

Finite = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class LineSpend(Strict):
    """A line of the ledger. Its place is left out, as any edit above it would move that."""

    law: str
    scale: Finite | None
    shift: Finite

    @classmethod
    def of(cls, line: Site) -> "LineSpend":
        scale = None if line.scale is None else float(f"{line.scale:.7g}")
        return cls(law=line.law, scale=scale, shift=float(f"{line.shift:.7g}"))

    def __str__(self) -> str:
        return f"moves by {self.shift:.5g}" + ("" if self.scale is None else f" at scale {self.scale:.5g}")

    @property
    def key(self) -> str:
        """Equal for lines that spend alike."""
        return f"{self.law} {self.shift / (self.scale or 1):.3e}"


class PairSpend(Strict):
    """The most and the least epsilon of some paths on one pair, and the lines of the first.

    pair: the two inputs, or the label of a pair that is made from a base table.
    """

    pair: list[Any] | str
    epsilon: Finite
    least: Finite
    lines: list[LineSpend]

    @model_validator(mode="after")
    def _require_readable(self) -> Self:
        if not (isinstance(self.pair, str) or is_pair(self.pair)):
            raise ValueError("pair must be two inputs")
        self.inputs({})
        return self

    def inputs(self, labelled: Mapping[str, Pair]) -> Pair | None:
        if isinstance(self.pair, str):
            return labelled.get(self.pair)
        return decode_input(self.pair[0]), decode_input(self.pair[1])

    @property
    def limit(self) -> float:
        """Up to here, today's spend is the same."""
        return self.epsilon * _SAME + _NOTHING


def pair_spends(measured: Sequence[list[PathSpend]], table: OverTable | None) -> list[PairSpend]:
    """The pairs on which every path could be told."""
    kept = []
    for paths in measured:
        top, least = max(paths, key=lambda path: path.epsilon), min(path.epsilon for path in paths)
        if math.isfinite(top.epsilon) and top.lines:
            kept.append(
                PairSpend(
                    pair=table.label(top.pair) if table else list(map(encode_input, top.pair)),
                    epsilon=float(f"{top.epsilon:.7g}"),
                    least=float(f"{least:.7g}"),
                    lines=list(map(LineSpend.of, top.lines)),
                )
            )
    return kept


def paths_to_confirm(alpha: float) -> int:
    """On unchanged code, so many paths all spend more than the baseline's with a chance of at most `alpha`.

    All orders of the paths are equally likely, and one in C(PATHS + m, m) has today's m on top.
    """
    return next(paths for paths in range(1, 10**9) if math.comb(PATHS + paths, paths) * alpha >= 1)


def changed_spend(before: Sequence[PairSpend], now: Sequence[list[PathSpend]]) -> Iterator[Finding]:
    """`now` has today's paths on each pair, which end at the first that is within its limit."""
    pairs = [
        (old, min(paths, key=lambda path: path.epsilon)) for old, paths in zip(before, now, strict=False)
    ]
    risen = [(old, new) for old, new in pairs if new.epsilon > old.limit]
    if risen:
        old, new = risen[0]
        if new.doubt:
            message = (
                f"The trace saw a spend of epsilon {old.epsilon:.5g}, and now cannot tell it. {new.doubt}"
            )
            yield Finding(Kind.UNTRACED, message)
        else:
            message = (
                f"The traced epsilon rose from {old.epsilon:.5g} to {new.epsilon:.5g}. {_cause(old, new)}"
            )
            yield Finding(Kind.SPEND_ROSE, message)
        return
    for old, new in pairs:
        if old.least * _SAME >= old.epsilon > new.epsilon * _SAME + _NOTHING:
            message = f"The traced epsilon fell from {old.epsilon:.5g} to {new.epsilon:.5g}."
            yield Finding(Kind.OUTDATED_BASELINE, message)
            return


def _cause(old: PairSpend, new: PathSpend) -> str:
    """Name the line that rose most, of those that do not pair off with the baseline's."""
    left, unpaired = list(old.lines), []
    for site in new.lines:
        line = LineSpend.of(site)
        if same := next((was for was in left if was.key == line.key), None):
            left.remove(same)
        elif line.shift:
            unpaired.append((site, line))
    changed: list[tuple[float, str]] = []
    for site, line in unpaired:
        if was := next((was for was in left if was.law == line.law), None):
            left.remove(was)
            kept = was.shift / (was.scale or 1) / (line.shift / (line.scale or 1))
            changed.append((site.share * (1 - kept), f"{site.place} {line}; in the baseline it {was}."))
        else:
            changed.append((site.share, f"{site.place} is new, and {line}."))
    rise, text = max(changed, default=(0.0, ""))
    if rise > 0 or not new.lines:
        return text
    top = max(new.lines, key=lambda line: line.share).place
    return f"It now has {new.sampling}." if new.sampling else f"{top} spends most."
