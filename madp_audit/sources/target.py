"""What the auditor needs from any target."""

import os
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from madp_audit.errors import TargetError
from madp_audit.sources.draws import Draws

if TYPE_CHECKING:
    from madp_audit.sources.command import Command

DEFAULT_TIMEOUT = 60.0
# Importing a large library may take longer than a short limit on one call.
LOADING_GRACE = 20.0
_MOST_KEPT = 8


class BatchRaised(TargetError):
    """A call for many draws raised, so it is unknown which of them would have. Draw them one at a time."""


@dataclass(frozen=True)
class CallSettings:
    """What every call of a target shares.

    attack: the user's function from an output to numbers. It is loaded like a target, where the outputs are.
    folder: where relative names are looked for.
    """

    aux: Any = None
    timeout: float = DEFAULT_TIMEOUT
    attack: "Target | None" = None
    folder: str = field(default_factory=os.getcwd)


class Target(ABC):
    """Code that gives draws. An exception is an output like any other."""

    name: str
    spec: "str | Command | None" = None

    def __init__(self, settings: CallSettings, *code: Any) -> None:
        """`code` is the subclass's other arguments, from which a worker builds its own copy."""
        self.settings, self._code = settings, code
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
        return self.settings.attack is None or self.settings.attack.travels

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash that changes with the target's code and aux. Nothing is imported or run for it."""

    @abstractmethod
    def draw(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool = False) -> Draws:
        """`size` draws on input `x`. With `singly`, each comes from a call of its own."""

    @abstractmethod
    def draw_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Draws:
        """One draw for each of `turns`, which are places among the inputs, in that order."""

    def close(self) -> None:  # noqa: B027
        """End any child process. A later draw starts it again."""

    @property
    def _attack(self) -> Callable[..., Any] | None:
        return self.settings.attack.function if self.settings.attack else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._token, type(self), self.settings, self._code)


_arrived: OrderedDict[str, Target] = OrderedDict()


def _arrive(token: str, kind: type[Target], settings: CallSettings, code: tuple[Any, ...]) -> Target:
    """One copy a process, so that a target is loaded once and its own generator moves on between tasks."""
    if token not in _arrived:
        _arrived[token] = kind(settings, *code)
        _arrived[token]._token = token
    _arrived.move_to_end(token)
    if len(_arrived) > _MOST_KEPT:
        _arrived.popitem(last=False)[1].close()
    return _arrived[token]
