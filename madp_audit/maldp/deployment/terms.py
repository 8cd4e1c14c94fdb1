"""What a server and its agents agree on beforehand, and the JSON that passes between them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from learners import Model
from learners.arrays import Floats, Shape, axes_of, require_array
from learners.environment import fit_rewards
from madp_audit.claims import ApproximateDP
from madp_audit.documents import MAX_DOCUMENT_BYTES, plain
from madp_audit.errors import UsageError
from madp_audit.maldp.calibration import Calibrated
from madp_audit.maldp.environments import as_usage_errors
from madp_audit.maldp.setups import Setup

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Terms:
    """The model, the learner and the guarantee that a `Server` and its `Agent`s agree on beforehand.

    An agent sizes its noise from its own terms, so a server cannot talk it into adding less. `claim` holds
    the guarantee for all that the agents send for one user, and `privacy` says "local DP" or "joint DP".

    Args:
        model: What is known in advance, such as a `learners.tabular_model`.
        learner: "pooled", "ldp-obi" or "ma-ldp".
        epsilon: The target for one episode of one user.
        delta: The target's delta. Noises that give pure DP ignore it.
        noise: The name of a noise, as for `Setup`.
        trust: With "local", each agent adds noise. With "aggregated", agents send their statistics as they
            are, and the server adds noise once an epoch. That is joint DP, and not local DP.
        public_rewards: (states, joint actions), the agents' mean reward, if everyone knows it. A first axis
            may hold each step's. By default rewards are private, and are learnt inside the budget.
        batch: The fewest users that a plan serves. Set it above the number that play at the same time.
        growth: Replan when the number of users has grown by this factor. None is the learner's schedule.

    Example:
        >>> from learners import tabular_model
        >>> terms = Terms(tabular_model(states=2, actions=2, horizon=3), epsilon=2.0)
        >>> str(terms.claim), terms.privacy
        ('(2, 0)-DP', 'local DP')
    """

    model: Model
    _: KW_ONLY
    learner: str = "pooled"
    epsilon: float = 1.0
    delta: float = 1e-5
    noise: str = "auto"
    trust: str = "local"
    public_rewards: ArrayLike | None = None
    batch: int = 1
    growth: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise UsageError(f"terms need a learners.Model, not {type(self.model).__name__}")
        if not isinstance(self.learner, str) or not isinstance(self.noise, str):
            raise UsageError("terms are stored as JSON, so their learner and noise are given by name")
        if self.noise in ("piecewise", "randomized-response"):
            raise UsageError(f"{self.noise} picks one coordinate among all agents, which send apart here")
        target = ApproximateDP(self.epsilon, self.delta)
        object.__setattr__(self, "epsilon", target.epsilon)
        object.__setattr__(self, "delta", target.delta)
        if self.public_rewards is not None:
            object.__setattr__(self, "public_rewards", _checked_rewards(self.model, self.public_rewards))
        self._calibrated  # noqa: B018

    @property
    def claim(self) -> ApproximateDP | None:
        """What the accountant proves for one episode of one user; None without noise."""
        return self._calibrated.claim

    @property
    def privacy(self) -> str | None:
        """The kind of guarantee that `claim` is: "local DP" or "joint DP". None if there is no claim."""
        return None if self.claim is None else self._setup.privacy

    def to_json(self) -> dict[str, Any]:
        """The terms as JSON values."""
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        return plain(described | {"model": self.model.to_json()})

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Terms":
        """Rebuild the terms whose `to_json` gave this `document`."""
        try:
            with as_usage_errors():
                return cls(**{**document, "model": Model.from_json(document["model"])})
        except (KeyError, TypeError) as error:
            raise UsageError(f"the stored terms are damaged: {error!r:.100}") from error

    @cached_property
    def _setup(self) -> Setup:
        names = ("learner", "epsilon", "delta", "noise", "trust", "batch", "growth")
        rewards = "private" if self.public_rewards is None else "public"
        return Setup(rewards=rewards, **{name: getattr(self, name) for name in names})

    @cached_property
    def _calibrated(self) -> Calibrated:
        return self._setup.calibrated(self.model)

    @cached_property
    def _digest(self) -> str:
        """Of what gives a message its meaning. The schedule is the server's own affair."""
        return checksum(self.to_json() | {"noise": self._setup.noise, "batch": None, "growth": None})[:16]


def _checked_rewards(model: Model, rewards: ArrayLike) -> Floats:
    with as_usage_errors():
        steps = {"H": model.horizon} if model.step_rewards and axes_of(rewards) == 3 else {}
        table = require_array("public_rewards", rewards, **steps, S=model.states, A=model.joint_actions)
        fit_rewards(model, np.broadcast_to(table, model.psi.shape[:3])[..., None])
    return table


def checksum(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def encode(kind: str, terms: Terms, **content: Any) -> str:
    head = {"kind": kind, "format_version": FORMAT_VERSION, "terms": terms._digest}
    return json.dumps(head | content, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist)


def decode(kind: str, terms: Terms, text: Any, most_bytes: int = MAX_DOCUMENT_BYTES) -> dict[str, Any]:
    """The fields of a briefing or a message, if it is of this kind, this version and these terms."""
    if not isinstance(text, str | bytes | bytearray):
        raise UsageError(f"a {kind} is JSON text, not {type(text).__name__}")
    if len(text) > most_bytes:
        raise UsageError(f"the {kind} has {len(text):,} characters, past the limit of {most_bytes:,}")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the {kind} is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("kind") != kind:
        raise UsageError(f"this is not a {kind}")
    version = document.get("format_version")
    if type(version) is not int or version != FORMAT_VERSION:
        raise UsageError(
            f"the {kind} has format version {version!r:.20}, and this release reads {FORMAT_VERSION}"
        )
    if document.get("terms") != terms._digest:
        raise UsageError(f"the {kind} was made under other terms: the model, learner or guarantee differs")
    if not isinstance(document.get("ticket"), str) or len(document["ticket"]) > 64:
        raise UsageError(f"the {kind} has no valid ticket")
    return document


def numbers(name: str, value: Any, shape: Shape, limit: float | Floats) -> Floats:
    """The flat JSON list `value` as an array in this `shape`, with no entry larger than `limit`."""
    size = int(np.prod(shape))
    if not isinstance(value, list) or len(value) != size or not set(map(type, value)) <= {int, float}:
        raise UsageError(f"{name} must be a list of {size:,} numbers")
    try:
        array = np.array(value, dtype=np.float64).reshape(shape)
    except OverflowError as error:
        raise UsageError(f"{name} holds a number that is too large") from error
    if not np.isfinite(array).all():
        raise UsageError(f"{name} holds NaN or infinity")
    if (abs(array) > limit).any():
        raise UsageError(
            f"{name} holds {array[abs(array) > limit][0]:.3g}, which is more than it can honestly be"
        )
    return array
