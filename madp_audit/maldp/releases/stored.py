"""The target of a report's witnesses, which rebuilds what was audited from the witness's own inputs.

Each input holds the model and what the learner had learnt. The noise is sized anew by the installed code, so
a replay also tests a fix. Nothing in an input is run.
"""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from learners import Aux, Model
from learners.arrays import Floats
from learners.surveys import Survey
from learners.training import make_aux
from madp_audit.documents import plain
from madp_audit.errors import UsageError
from madp_audit.maldp.environments import as_usage_errors
from madp_audit.maldp.releases.bits import FitsZero, one_number
from madp_audit.maldp.releases.pairs import WorstPair
from madp_audit.maldp.releases.sharing import RewardMessage
from madp_audit.maldp.releases.trained import release_on
from madp_audit.maldp.setups import SURVEY_LEARNERS, Setup
from madp_audit.mechanisms import Mechanism
from madp_audit.verification import Witness

TARGET = f"{__name__}:release"
_CHOICES = (
    "learner",
    "trust",
    "noise",
    "epsilon",
    "delta",
    "calibration",
    "gamma",
    "rewards",
    "reward_update",
)


def replayable(
    witness: Witness, subject: str, setup: Setup, aux: Aux | Survey, agents: tuple[int, ...]
) -> Witness:
    """The witness of an audit of `subject`, with all that `release` needs written into its two inputs."""
    if isinstance(aux, Survey):
        learnt: dict[str, Any] = {"policy": aux.policy, "estimates": aux.estimates}
    else:
        learnt = {"values": aux.values, "weights": aux.weights, "step_size": aux.step_size}
    choices = {name: getattr(setup, name) for name in _CHOICES}
    audited = plain(
        {"subject": subject, "agents": agents, "setup": choices, "model": aux.model.to_json(), **learnt}
    )
    first, second = ({"input": x, "audited": audited} for x in witness.pair)
    return replace(witness, pair=(first, second), target=TARGET)


@lru_cache(maxsize=4)
def _rebuilt(text: str) -> Any:
    stored = json.loads(text)
    setup = Setup(**{name: stored["setup"][name] for name in _CHOICES})
    model, agents = Model.from_json(stored["model"]), tuple(stored["agents"])
    hiding, pair = setup.calibrated(model).calibration, WorstPair({}, {}, agents, 0.0)
    if setup.learner in SURVEY_LEARNERS:
        estimates = {name: np.array(each) for name, each in stored["estimates"].items()}
        kind, private = SURVEY_LEARNERS[str(setup.learner)].SURVEY, setup.rewards == "private"
        return release_on(kind(model, hiding, private, np.array(stored["policy"]), estimates), pair)
    values, weights = np.array([stored["values"]]), np.array([stored["weights"]])
    aux = make_aux(model, hiding, setup.settings(), values, weights, stored["step_size"]).of_run(0)
    if stored["subject"] == "rewards":
        return RewardMessage(aux, agents)
    if stored["subject"] == "release":
        return release_on(aux, pair)
    return FitsZero(one_number(aux)) if stored["subject"] == "sampler" else one_number(aux)


class StoredRelease(Mechanism):
    """A rebuilt release. It has a law, so that an event about that law can be counted, but proves nothing."""

    def __repr__(self) -> str:
        return TARGET

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        target = self._target(x)
        if isinstance(target, RewardMessage):
            return target(x["input"]) if size is None else np.tile(target(x["input"]), (size, 1))
        return target(x["input"], rng, 1)[0] if size is None else target(x["input"], rng, size)

    def log_density(self, outcomes: Floats, x: Any) -> Floats:
        return np.asarray(self._target(x).log_density(outcomes, x["input"]))

    def ranks(self, outcomes: Floats, x: Any, rng: np.random.Generator) -> Floats:
        return np.asarray(self._target(x).ranks(outcomes, x["input"], rng))

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return False

    def worst_pair(self) -> tuple[Any, Any]:
        raise UsageError("this target takes its inputs from a witness of the report; give one to replay")

    def _target(self, x: Any) -> Any:
        try:
            with as_usage_errors():
                return _rebuilt(json.dumps(x["audited"]))
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise UsageError(f"this is no input of a report's witness: {error!r:.80}") from error


release = StoredRelease()
