"""The evidence of an audit, in a form that people can read and `replay` can test again."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from madp_audit.auditing.attacks import needs_declaration
from madp_audit.auditing.attacks.decoded import Decoded
from madp_audit.auditing.drawing.dependence import Mark
from madp_audit.auditing.events import Event
from madp_audit.auditing.observations import FirstDraws
from madp_audit.auditing.statistics.evidence import EventCounts, reference_point, refutes
from madp_audit.claims import Claim, claim_from_json, claim_to_json
from madp_audit.documents import plain, read_document, require_regular_file, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours.inputs import decode_input, encode_input
from madp_audit.sources import Command
from madp_audit.text import shortened
from madp_audit.verification.pair_text import difference, names

# Version 2 is that of a trace's witness. An audit's is still written as version 1.
FORMAT_VERSION, NEWEST_VERSION = 1, 2
_KIND = "witness"


class Replayable:
    """What the witnesses of an audit and of a trace share."""

    target: Any
    python: str | None
    folder: Path
    description: str

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {shortened(self.description, 120)}>"

    def replay_command(self, path: str | os.PathLike[str]) -> list[str]:
        """The words that test this witness again from the current folder, once it is saved at `path`.

        They name any target but a built-in, because a witness alone may not start every target.
        """
        words = ["madp-audit", "replay", os.fspath(path)]
        if isinstance(self.target, Command):
            words += ["--cmd", str(self.target)]
        elif ":" in (self.target or ""):
            words += ["--target", self._from_here(str(self.target))]
        if attack := self._needed_attack():
            words += ["--attack", self._from_here(attack)]
        return words + (["--python", self.python] if self.python else [])

    def _from_here(self, spec: str) -> str:
        place, _, name = spec.rpartition(":")
        if place.endswith(".py") and self.folder != Path.cwd():
            place = os.fspath(self.folder / place).removeprefix(os.getcwd() + os.sep)
        return f"{place}:{name}"

    def _needed_attack(self) -> str | None:
        return None


@dataclass(frozen=True, eq=False, repr=False)
class Witness(Replayable):
    """The evidence of an audit: an event that is likelier on one input than on its neighbour.

    Attributes:
        pair: The two inputs. The event is likelier on the first.
        description: The event in words, with y for the output.
        evidence: The event's `hits` in `draws` on the first input, and `other_hits` in `other_draws`.
        claim: What was claimed.
        on_bits: Whether the event reads floats as bit patterns.
        stored_event: The event as JSON.
        swapped: Whether the audit had the pair in the other order, which a score may depend on.
        target: A name under which the audited code can be found again, if it has one.
        python: The interpreter that ran it, if that was another one.
        aux: The audit's `aux`.
        floats: The audit's `floats`.
        first_draws: How a target without `rng` began, by which a replay notices the same stream.
        attack: The name of the user's own attack, if the audit had one with a name.
        folder: Where the audit ran, and so where a relative target is. It is not stored.

    Example:
        >>> import tempfile
        >>> from madp_audit import audit
        >>> witness = audit("textbook-laplace", epsilon=0.2, rng=0).witness
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     witness.save(f"{folder}/witness.json")
        ...     print(Witness.load(f"{folder}/witness.json").refutes_claim)
        True
    """

    pair: tuple[Any, Any]
    description: str
    evidence: EventCounts
    claim: Claim
    on_bits: bool
    stored_event: dict[str, Any] = field(repr=False)
    swapped: bool = False
    target: str | Command | None = None
    python: str | None = None
    aux: Any = field(default=None, repr=False)
    floats: str = "report"
    first_draws: FirstDraws | None = field(default=None, repr=False)
    attack: str | None = field(default=None, kw_only=True)
    folder: Path = field(default_factory=Path.cwd, repr=False, kw_only=True)

    @property
    def epsilon_lower(self) -> float:
        """The lower bound on epsilon that the counts certify, at the claim's delta."""
        return self.evidence.epsilon_lower(reference_point(self.claim).delta)

    @property
    def refutes_claim(self) -> bool:
        """Whether the counts certify more than the claim allows."""
        return refutes(self.evidence, self.claim)

    @property
    def needs_attack(self) -> bool:
        """Whether the event is about what the user's own attack returns."""
        return bool(self.stored_event["score"]["kind"] == Decoded.kind)

    def event(self, declared: Mechanism | None = None) -> Event:
        """The event itself. One on a declared likelihood ratio needs that law as `declared`."""
        first, second = self.pair[::-1] if self.swapped else self.pair
        return Event.from_json(self.stored_event, declared, (first, second))

    def _needed_attack(self) -> str | None:
        return self.attack if self.needs_attack else None

    def __str__(self) -> str:
        counts, (first, second) = self.evidence, names(self.pair)
        lines = [
            difference(self.pair),
            self.description,
            f"  {counts.hits:,} of {counts.draws:,} draws on {first}",
            f"  {counts.other_hits:,} of {counts.other_draws:,} draws on {second}",
        ]
        return "\n".join(filter(None, lines))

    def to_json(self) -> dict[str, Any]:
        """The witness as a JSON document."""
        first = self.first_draws
        document = {
            "kind": _KIND,
            "format_version": FORMAT_VERSION,
            "target": list(self.target.argv) if isinstance(self.target, Command) else self.target,
            "python": self.python,
            "claim": claim_to_json(self.claim),
            "description": self.description,
            "epsilon_lower": self.epsilon_lower,
            "counts": asdict(self.evidence),
            "on_bits": self.on_bits,
            "floats": self.floats,
            **({"difference": text} if (text := difference(self.pair)) else {}),
            "pair": [encoded(x) for x in self.pair],
            "swapped": self.swapped,
            "aux": encoded(self.aux),
            "first_draws": first and {"input": encoded(first.input), **asdict(first.mark)},
            "event": self.stored_event,
        }
        return plain(document | ({"attack": self.attack} if self.needs_attack else {}))

    @classmethod
    def from_json(cls, document: Any, name: str = "the witness") -> "Witness":
        """Read the JSON `document` of a witness. An error calls it `name`."""
        try:
            witness = _witness_from(document)
            if not needs_declaration(witness.stored_event["score"]):
                witness.event()
        except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UsageError(f"{name} cannot be used: {cause}") from error
        return witness

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the witness to `path`. Only another witness or an empty file is overwritten."""
        require_replaceable(Path(path))
        write_atomically(Path(path), to_text(self.to_json()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Witness":
        """Read the witness that is saved at `path`. Nothing in it is run."""
        document = read_witness(Path(path))
        if document.get("way") == "trace":
            raise UsageError(f"{path} is the witness of a trace, which only `replay` reads")
        return cls.from_json(document, f"the witness {path}")


def read_witness(path: Path) -> dict[str, Any]:
    """The document of an audit's witness or a trace's."""
    document = read_document(path, _KIND, NEWEST_VERSION)
    return document if document.get("way") == "trace" else read_document(path, _KIND, FORMAT_VERSION)


def require_replaceable(path: Path) -> None:
    """Only a witness that this release can read, or an empty file, is ever overwritten."""
    require_regular_file(path)
    if path.exists() and path.stat().st_size:
        try:
            read_witness(path)
        except UsageError as error:
            raise UsageError(f"{error}; it will not be overwritten") from error


def _witness_from(document: Any) -> Witness:
    first, second = map(decoded, document["pair"])
    evidence, target, attack = EventCounts(**document["counts"]), document["target"], document.get("attack")
    in_range = 0 <= evidence.hits <= evidence.draws and 0 <= evidence.other_hits <= evidence.other_draws
    shares = 0 < evidence.alpha < 1 and 0 < evidence.weight < 1
    if not (in_range and shares and isinstance(target, str | list | None) and isinstance(attack, str | None)):
        raise ValueError("its counts or its target are not valid")
    return Witness(
        (first, second),
        str(document["description"]),
        evidence,
        claim_from_json(document["claim"]),
        bool(document["on_bits"]),
        document["event"],
        bool(document["swapped"]),
        Command(target) if isinstance(target, list) else target,
        document["python"],
        decoded(document["aux"]),
        document["floats"],
        _first_draws_from(document["first_draws"]),
        attack=attack,
    )


@dataclass(frozen=True)
class Unstored:
    """Stands for an input or aux of a type that JSON can only describe, so `replay` cannot use it."""

    document: Any


def encoded(value: Any) -> Any:
    return value.document if isinstance(value, Unstored) else encode_input(value)


def decoded(document: Any) -> Any:
    try:
        return decode_input(document)
    except UsageError:
        return Unstored(document)


def _first_draws_from(document: Any) -> FirstDraws | None:
    if document is None:
        return None
    mark = Mark(str(document["digest"]), int(document["draws"]), float(document["log_orders"]))
    return FirstDraws(decoded(document["input"]), mark)
