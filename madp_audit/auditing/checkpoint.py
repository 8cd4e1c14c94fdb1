"""The state of a long audit on disk. It holds whole blocks only, so a resumed run counts none twice.

`settings` holds what must not change, and `seed` the run's seed. `state` is null until the events are chosen.
It then holds each plan with its hits at every finished look, and in the whole blocks of the next.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from madp_audit.auditing.events import Event
from madp_audit.auditing.plan import Hits, Plan, Tally, Trial
from madp_audit.auditing.statistics.ledger import Ledger, Overdrawn
from madp_audit.documents import read_document, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours.inputs import decode_input, encode_input

FORMAT_VERSION = 1
_KIND = "checkpoint"
_SECONDS_BETWEEN_SAVES = 1.0


@dataclass
class State:
    """What certification needs from selection. `width` and `batched` fix the blocks, and so the seeds."""

    tallies: list[Tally]
    samples: int
    pilot_draws: int
    all_pilot_draws: int
    width: int
    batched: bool
    opening: str | None


class Checkpoint:
    """`settings` must all be as they were for a run to be resumed, or as `earlier` releases wrote them."""

    def __init__(self, path: Path, settings: dict[str, str], earlier: dict[str, str] | None = None) -> None:
        self.path, self._settings = path, settings
        self.failure: str | None = None
        self._state: State | None = None
        self._due = time.monotonic() + _SECONDS_BETWEEN_SAVES
        self._stored = read_document(path, _KIND, FORMAT_VERSION) if path.exists() else {}
        stored = self._stored.get("settings", settings)
        if earlier and stored == settings | earlier:
            stored = settings
        if changed := [
            name for name in settings if not isinstance(stored, dict) or stored.get(name) != settings[name]
        ]:
            raise UsageError(
                f"cannot resume from {path}: the {' and the '.join(changed)} changed since it was saved"
            )
        if self._stored and type(self._stored.get("seed")) is not int:
            raise UsageError(f"the checkpoint {path} is damaged: it has no seed")

    @property
    def seed(self) -> int | None:
        return self._stored.get("seed")

    @property
    def batched(self) -> bool | None:
        return (self._stored.get("state") or {}).get("batched")

    def load(
        self, pairs: Sequence[tuple[Any, Any]], declared: Mechanism | None, ledger: Ledger
    ) -> State | None:
        """None if the run had not yet chosen its events."""
        if not (state := self._stored.get("state")):
            return None
        try:
            return State(
                **{**state, "tallies": [_tally_from(t, pairs, declared, ledger) for t in state["tallies"]]}
            )
        except (KeyError, TypeError, ValueError, IndexError, Overdrawn) as error:
            raise UsageError(f"the checkpoint {self.path} is damaged: {error!r}") from error

    @property
    def has_plans(self) -> bool:
        return self._state is not None or self.batched is not None

    def follow(self, state: State) -> None:
        """Save this state from now on, as its tallies move."""
        self._state = state

    def save(self, seed: int, *, now: bool = False) -> None:
        """Write the state, at most once a second. Stored plans are never replaced by none."""
        state = self._state
        if (not now and time.monotonic() < self._due) or (self.has_plans and not state):
            return
        body = state and {**vars(state), "tallies": [_tally_to_json(tally) for tally in state.tallies]}
        head = {"kind": _KIND, "format_version": FORMAT_VERSION, "settings": self._settings, "seed": seed}
        try:
            write_atomically(self.path, to_text({**head, "state": body}))
        except UsageError as error:  # the audit can finish without it
            self.failure = str(error)
        self._due = time.monotonic() + _SECONDS_BETWEEN_SAVES

    def remove(self) -> None:
        self._stored, self._state = {}, None
        self.path.unlink(missing_ok=True)


def _tally_to_json(tally: Tally) -> dict[str, Any]:
    plan = tally.plan
    return {
        "pair": [encode_input(x) for x in plan.pair],
        "trials": [{**vars(trial), "event": trial.event.to_json()} for trial in plan.trials],
        "draws": plan.draws,
        "alpha": plan.alpha,
        "early_stop": plan.early_stop,
        **{name: getattr(tally.hits, name) for name in ("looks", "pending", "blocks")},
    }


def _tally_from(
    document: Any, pairs: Sequence[tuple[Any, Any]], declared: Mechanism | None, ledger: Ledger
) -> Tally:
    given = (pair for pair in pairs if [encode_input(x) for x in pair] == document["pair"])
    pair = next(given, None) or (decode_input(document["pair"][0]), decode_input(document["pair"][1]))
    trials = [
        Trial(**{**t, "event": Event.from_json(t["event"], declared, pair)}) for t in document["trials"]
    ]
    plan = Plan(pair, tuple(trials), document["draws"], document["alpha"], document["early_stop"])
    looks = tuple(np.array(hits, dtype=np.int64).reshape(2, len(trials)) for hits in document["looks"])
    return Tally(
        plan, ledger, Hits(looks, np.array(document["pending"], dtype=np.int64), int(document["blocks"]))
    )
