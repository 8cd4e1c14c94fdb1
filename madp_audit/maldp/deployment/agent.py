"""The part of a deployment that runs where the user's data are."""

from numbers import Real
from typing import Any

import numpy as np

from learners import Trajectory
from learners.arrays import require_count
from madp_audit.errors import UsageError
from madp_audit.maldp.deployment.roles import Briefing, role_of
from madp_audit.maldp.deployment.terms import Terms, decode, encode
from madp_audit.maldp.environments import as_usage_errors


class Agent:
    """One agent of a user. It acts by the server's plan, keeps its own rewards, and sends one noisy message.

    All agents of one user must start from the same briefing.

    Args:
        terms: What was agreed with the server.
        index: Which of the model's agents this is.
        rng: A seeded generator, for experiments. With None the noise comes from the operating system, as it
            must for a real user.

    Example:
        >>> from learners import tabular_model
        >>> from madp_audit.maldp.deployment import Server
        >>> terms = Terms(tabular_model(states=2, actions=2, horizon=1))
        >>> server, agent = Server(terms), Agent(terms)
        >>> agent.start(server.briefing(), state=0)
        >>> agent.act() in (0, 1)
        True
        >>> agent.observe(state=1, reward=0.5)
        >>> server.receive(agent.release())
        True
    """

    def __init__(self, terms: Terms, index: int = 0, *, rng: np.random.Generator | None = None) -> None:
        self._role, self._rng, self.terms = role_of(terms, rng), rng, terms
        with as_usage_errors():
            self.index = require_count("the agent's index", index, least=0, most=terms.model.agents - 1)
        self._states: list[int] = []
        self._rewards: list[float] = []
        self._known: tuple[Any, Briefing] | None = None

    def start(self, briefing: str | bytes, state: int) -> None:
        """Begin a user's episode in `state`, under the server's `briefing`, which is checked first."""
        self._states = []
        document, model = decode("briefing", self.terms, briefing), self.terms.model
        plan = document.get("policy"), document.get("estimates")
        if self._known is None or self._known[0] != plan:
            self._known = plan, self._role.read(document)
        reporters = document.get("reporters")
        everyone = self.terms.learner == "ma-ldp"
        if not isinstance(reporters, list) or len(reporters) != (model.agents if everyone else 1):
            raise UsageError(f"the briefing must name {'every agent' if everyone else 'one agent'} to report")
        if not model.start[first := self._state(state)]:
            raise UsageError(f"the model rules out a start in state {first}")
        self._briefing, self._ticket, self._reports = (
            self._known[1],
            document["ticket"],
            self.index in reporters,
        )
        self._states, self._rewards = [first], []

    def act(self) -> int:
        """This agent's own action in the present step and state."""
        return int(np.unravel_index(self._joint_action(), self.terms.model.actions)[self.index])

    def observe(self, state: int, reward: float) -> None:
        """End the present step, which led to `state` and paid this agent `reward`, from 0 to 1."""
        action, arrived = self._joint_action(), self._state(state)
        if not isinstance(reward, Real) or not 0 <= float(reward) <= 1:
            raise UsageError(f"a reward must be scaled to [0, 1], not {reward!r:.40}")
        if not self.terms.model.possible[self._states[-1], action, arrived]:
            raise UsageError(f"the model rules out the move from state {self._states[-1]} to {arrived}")
        self._states.append(arrived)
        self._rewards.append(float(reward))

    def release(self) -> str | None:
        """End the episode and forget it. Returns the message to send, or None if another agent reports.

        An episode that stopped early counts as staying in its last state, with no reward.
        """
        self._require_episode()
        model = self.terms.model
        while len(self._rewards) < model.horizon:
            if not model.possible[self._states[-1], self._joint_action(), self._states[-1]]:
                raise UsageError(
                    f"the episode stopped after {len(self._rewards)} of {model.horizon} steps, in a state "
                    "where the model does not let it stay"
                )
            self.observe(self._states[-1], 0.0)
        states, rewards = np.array(self._states), np.array(self._rewards)
        # A second message about the same episode would spend the budget again.
        self._states, self._rewards = [], []
        if not self._reports:
            return None
        actions = self._briefing.policy[np.arange(model.horizon), states[:-1]]
        own = Trajectory(states, actions, np.outer(rewards, np.arange(model.agents) == self.index))
        values = self._role.message(self._briefing, own, self.index, self._rng)
        return encode("message", self.terms, ticket=self._ticket, agent=self.index, values=values + 0.0)

    def _joint_action(self) -> int:
        self._require_episode()
        if len(self._rewards) == self.terms.model.horizon:
            raise UsageError(f"the episode has had its {len(self._rewards)} steps; call release")
        return int(self._briefing.policy[len(self._rewards), self._states[-1]])

    def _require_episode(self) -> None:
        if not self._states:
            raise UsageError("no episode is under way; call start with a new briefing")

    def _state(self, state: int) -> int:
        with as_usage_errors():
            return require_count("the state", state, least=0, most=self.terms.model.states - 1)
