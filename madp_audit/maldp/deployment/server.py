"""The part of a deployment that plans, and learns from the agents' messages."""

import os
import secrets
import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from learners.arrays import Floats, Ints
from madp_audit.documents import plain, read_document, require_regular_file, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.maldp.deployment.roles import Briefing, role_of
from madp_audit.maldp.deployment.terms import FORMAT_VERSION, Terms, checksum, decode, encode, numbers

MAX_OPEN_TICKETS = 100_000
_KIND = "server"
_BYTES_A_NUMBER, _ENVELOPE_BYTES = 64, 1024


class Server:
    """Hands each user a briefing, checks and sums their messages, and replans between epochs.

    It carries no messages itself, so use any transport. Its methods may be called from several threads.

    Args:
        terms: What was agreed with the agents.
        rng: A seeded generator, for experiments. With None, the noise of aggregated trust comes from the
            operating system, as it must for real users.

    Example:
        >>> from learners import tabular_model
        >>> server = Server(Terms(tabular_model(states=2, actions=2, horizon=3)))
        >>> server.save("server.json")
        >>> resumed = Server.load("server.json")
        >>> resumed.users, resumed.policy().shape
        (0, (3, 2))
    """

    _sums: Floats
    _heard: int

    def __init__(self, terms: Terms, *, rng: np.random.Generator | None = None) -> None:
        self._role, self._rng, self.terms = role_of(terms, rng), rng, terms
        self._lock, self._learnt = threading.Lock(), 0
        self._open_epoch(*self._role.plan())

    @property
    def users(self) -> int:
        """How many users' messages have been counted."""
        return self._learnt + self._heard

    def briefing(self) -> str:
        """The JSON that one user's agents start from. Each user needs a new one, for its ticket."""
        with self._lock:
            ticket, reporters = secrets.token_hex(12), self._role.reporters()
            self._tickets[ticket] = dict.fromkeys(reporters)
            if len(self._tickets) > MAX_OPEN_TICKETS:
                self._tickets.popitem(last=False)
            return encode("briefing", self.terms, ticket=ticket, reporters=reporters, **self._plan_json)

    def receive(self, message: str | bytes) -> bool:
        """Take an agent's `message`. Returns False if it is not used: it is a repeat, or its plan has ended.

        A message that is malformed, holds NaN or is larger than honest noise can make it raises UsageError,
        and changes nothing.
        """
        with self._lock:
            most = _ENVELOPE_BYTES + _BYTES_A_NUMBER * self._limits.shape[1]
            document = decode("message", self.terms, message, most)
            agent, ticket = document.get("agent"), document["ticket"]
            if type(agent) is not int or not 0 <= agent < self.terms.model.agents:
                raise UsageError(f"the message is from no agent of this model: {agent!r:.20}")
            parts = self._tickets.get(ticket)
            limits = np.inf if parts is None else self._limits[agent % len(self._limits)]
            values = numbers("the message", document.get("values"), self._limits.shape[1:], limits)
            if parts is not None and agent not in parts:
                raise UsageError(f"agent {agent} was not asked to report on this user")
            if parts is None or parts[agent] is not None:
                return False
            parts[agent] = values
            if all(part is not None for part in parts.values()):
                self._sums += np.array(list(self._tickets.pop(ticket).values()))
                self._heard += 1
                if self._heard >= self._wanted:
                    self._close_epoch()
            return True

    def policy(self) -> Ints:
        """The best joint action (horizon, states) by what the finished epochs have shown, with no bonus."""
        with self._lock:
            return self._role.greedy_policy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the server to `path` in one step. Only another saved server is overwritten.

        Under aggregated trust the unfinished epoch is left out. Its sum has no noise yet, and a server that
        was resumed from it could release the same users twice.
        """
        file = Path(path)
        require_regular_file(file)
        if file.exists() and file.stat().st_size:
            try:
                read_document(file, _KIND, FORMAT_VERSION)
            except UsageError as error:
                raise UsageError(f"{error}; it will not be overwritten") from error
        with self._lock:
            epoch = {"heard": self._heard, "sums": self._sums.ravel(), "tickets": self._tickets}
            content = {
                "terms": self.terms.to_json(),
                "learnt": self._learnt,
                "state": {name: np.ravel(value) for name, value in self._role.state().items()},
                "plan": {"users": self._wanted, **self._plan_json},
                "epoch": None if self._role.aggregated else epoch,
            }
            content = plain(content)
            head = {"kind": _KIND, "format_version": FORMAT_VERSION, "checksum": checksum(content)}
            write_atomically(file, to_text(head | {"content": content}))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, rng: np.random.Generator | None = None) -> "Server":
        """Resume the server that was saved at `path`. `rng` is as for a new one."""
        document = read_document(Path(path), _KIND, FORMAT_VERSION)
        content = document.get("content")
        if not isinstance(content, dict) or document.get("checksum") != checksum(content):
            raise UsageError(f"the server {path} is damaged: its checksum does not match")
        server = cls(Terms.from_json(content.get("terms", {})), rng=rng)
        try:
            server._restore(content)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"the server {path} is damaged: {error}") from error
        return server

    def _restore(self, content: dict[str, Any]) -> None:
        state = {}
        for name, first in self._role.state().items():
            stored = np.array(content["state"][name], dtype=np.asarray(first).dtype).reshape(np.shape(first))
            state[name] = stored if stored.ndim else stored.item()
        self._role.restore(state)
        self._learnt = int(content["learnt"])
        self._open_epoch(self._role.read(content["plan"]), int(content["plan"]["users"]))
        if epoch := content["epoch"]:
            self._heard, self._sums = (
                int(epoch["heard"]),
                numbers("sums", epoch["sums"], self._sums.shape, np.inf),
            )
            for ticket, parts in epoch["tickets"].items():
                self._tickets[ticket] = {
                    int(agent): None if values is None else np.array(values)
                    for agent, values in parts.items()
                }

    def _open_epoch(self, briefing: Briefing, users: int) -> None:
        self._briefing, self._plan_json, self._wanted = briefing, briefing.to_json(), users
        self._limits = self._role.limits(briefing)
        self._sums, self._heard = np.zeros(self._limits.shape), 0
        self._tickets: OrderedDict[str, dict[int, Floats | None]] = OrderedDict()

    def _close_epoch(self) -> None:
        self._role.absorb(self._briefing, self._sums, self._heard, self._rng)
        self._learnt += self._heard
        self._open_epoch(*self._role.plan())
