"""What the auditor needs from any target."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import TargetError

if TYPE_CHECKING:
    from madp_audit.sources.command import Command

DEFAULT_TIMEOUT = 60.0
# Importing a large library may take longer than a short limit on one call.
LOADING_GRACE = 20.0
_MOST_KEPT = 8


class BatchRaised(TargetError):
    """A call for many draws raised, so it is unknown which of them would have. Draw them one at a time."""


class Target(ABC):
    name: str
    spec: "str | Command | None" = None
    traceback: str | None = None
    """Of the first exception that became an outcome in this process."""

    def __init__(self, *recipe: Any) -> None:
        """`recipe` is the subclass's arguments, from which a worker builds its own copy."""
        self._recipe = recipe
        self._token = uuid4().hex

    @property
    def function(self) -> Callable[..., Any] | None:
        """The callable, loaded into this process; None if it runs in a child."""
        return None

    @property
    @abstractmethod
    def seedable(self) -> bool:
        """Whether it takes `rng`. Asking loads the target."""

    @property
    @abstractmethod
    def batched(self) -> bool:
        """Whether it takes `size`. Asking loads the target."""

    @property
    def travels(self) -> bool:
        """Whether copies in several workers can be made, and would not replay one random stream."""
        return True

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash that changes with the target's code and aux. Nothing is imported or run for it."""

    def draw(self, x: Any, rng: np.random.Generator, size: int) -> Outcomes:
        """`size` draws on input `x`. An exception is an outcome."""
        outcomes = self.sample(x, rng, size, singly=False) if size else Outcomes.from_values([])
        outcomes.traceback = self.traceback
        return outcomes

    @abstractmethod
    def sample(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool) -> Outcomes:
        """As `draw`; with `singly`, a batched target is asked for one draw a call."""

    def draw_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> list[Outcomes]:
        """The draws on each input, from one call for each of `turns`, which are places among the inputs."""
        mixed = self.sample_in_turns(inputs, rngs, turns)
        parts = [mixed.take(np.flatnonzero(np.equal(turns, place))) for place in range(len(inputs))]
        for outcomes in parts:
            outcomes.traceback = self.traceback
        return parts

    @abstractmethod
    def sample_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Outcomes:
        """As `draw_in_turns`, with all the draws in the order of their calls."""

    def one_at_a_time(self) -> "Target":
        """The same target, never raising BatchRaised."""
        return _OneAtATime(self)

    def close(self) -> None:  # noqa: B027
        """End any child process. A later draw starts it again."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._token, type(self), self._recipe)


_arrived: OrderedDict[str, Target] = OrderedDict()


def _arrive(token: str, kind: type[Target], recipe: tuple[Any, ...]) -> Target:
    """One copy a process, so that a target is loaded once and its own generator moves on between tasks."""
    if token not in _arrived:
        _arrived[token] = kind(*recipe)
        _arrived[token]._token = token
    _arrived.move_to_end(token)
    if len(_arrived) > _MOST_KEPT:
        _arrived.popitem(last=False)[1].close()
    return _arrived[token]


class _OneAtATime(Target):
    def __init__(self, inner: Target) -> None:
        super().__init__(inner)
        self._inner, self.name, self.spec = inner, inner.name, inner.spec

    @property
    def function(self) -> Callable[..., Any] | None:
        return self._inner.function

    @property
    def seedable(self) -> bool:
        return self._inner.seedable

    @property
    def batched(self) -> bool:
        return False

    @property
    def travels(self) -> bool:
        return self._inner.travels

    def fingerprint(self) -> str:
        return self._inner.fingerprint()

    def sample(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool) -> Outcomes:
        outcomes = self._inner.sample(x, rng, size, singly=True)
        self.traceback = self._inner.traceback
        return outcomes

    def sample_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Outcomes:
        outcomes = self._inner.sample_in_turns(inputs, rngs, turns)
        self.traceback = self._inner.traceback
        return outcomes

    def close(self) -> None:
        self._inner.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _OneAtATime, (self._inner,)
