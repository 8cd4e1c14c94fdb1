"""What an attack is, and what a family of attacks provides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.binning import Floats

if TYPE_CHECKING:
    from madp_audit.auditing.attacks.training import Training


@dataclass(frozen=True)
class Attack:
    """A score worth trying, with all that selection needs to know about it.

    fitted: it was shaped by `Training.fitting`, so only the other draws can rate it.
    comparisons: if not, how many like it it was picked from.
    resolution: the least difference in it that is more than rounding; None to judge that by its size.
    on_bits: it reads floats as bit patterns.
    sparse: few outcomes give it a number, so it shows its worth only after many draws.
    indicator: it marks outcomes of one form, which may be rare too.
    nonparametric: it can take any shape, so its tails are the least regular.
    only_if_best: it is slow to read for what it adds, so it is counted on more draws only if it leads.
    ratings: if it was fitted on all the draws, their scores on each input under cross-validation.
    """

    score: Score
    fitted: bool = True
    comparisons: int = 1
    resolution: float | None = None
    on_bits: bool = False
    sparse: bool = False
    indicator: bool = False
    nonparametric: bool = False
    only_if_best: bool = False
    ratings: tuple[Floats, Floats] | None = field(default=None, compare=False)


class Family(Protocol):
    """One way to tell two inputs apart. A module can be one, and so can an object."""

    @property
    def SCORES(self) -> Sequence[type[Score]]:
        """The classes of its scores, by which a stored event is read back."""

    def fit(self, training: "Training") -> Iterable[Attack]:
        """The attacks worth trying on these draws, the simplest first."""
