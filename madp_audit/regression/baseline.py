"""The committed record of each claim as it was last accepted.

An entry has these fields:

- `claim`, `floats`, `trace`, `samples`, `outputs`, `witnesses`: As in the settings.
- `scope`: The settings' `pairs`, `neighbours` and `aux`. Without the first two, `declared` holds the declared
  sensitivity, or `mechanism` that of an `Additive` target or the values of a `RandomizedResponse`.
- `waiver`, `verdict`: Whether the claim had a waiver, and the search's verdict.
- `effort`: The limits `samples`, `seconds` and `alpha`, and the `draws` per input that they gave.
- `epsilon_upper`: The accounted epsilon, rounded up, or null.
- `leak`: `pair`, `event`, `description`, and `hits` and `other_hits` out of `draws`; or null.
- `spends`: For each traced `pair`, the most `epsilon` and the `least` of its paths, and the `law`, `scale`
  and `shift` of its `lines`. With a base table, `pair` is only a hash.
- `other_leaks`: The further events of a waived claim. `epsilon` and `on_bits` say what each was chosen for.
- `snapshot`: `scores`, and under `inputs` each one's `shape`, and for each score its `cuts` and the `counts`
  between them; or null.

A baseline of format version 1 opens as it is. Its entries have `claim`, `scope`, `floats`, `samples`,
`epsilon_upper` and `leak` only, and are reported as outdated until an update fills in the rest. Till then the
check sees a rise of the leak, outputs that moved or lost the event's numbers, and fewer samples. It cannot
see a larger spend, a further part beside the old ones, a smaller alpha or budget, a lost `verified`, or the
growth of a waived leak under a declaration.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from filelock import SoftFileLock, Timeout
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from madp_audit.auditing.config import DEFAULT_SAMPLES
from madp_audit.claims import claim_from_json
from madp_audit.documents import read_document, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.regression.claim_settings import is_pair
from madp_audit.regression.effort import MOST_DRAWS_COMPARED, Effort
from madp_audit.regression.leak import Leak
from madp_audit.regression.snapshot import Snapshot
from madp_audit.regression.spend import PairSpend
from madp_audit.regression.strict import Draws, Strict

FORMAT_VERSION = 2
# A baseline is drawn once and compared with often, so its own error is worth halving.
DRAWS_FACTOR = 4

_KIND = "privacy baseline"
_LOCK_SECONDS = 60.0
# No string in JSON holds a line break, so this matches nothing inside one.
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.,\deE\s]+\]")
# A leak was counted on a few draws less than it was allowed.
_NEARLY_ALL = 0.985


class Entry(Strict):
    """The fields with a default came with format version 2. In an older entry they say "not known"."""

    claim: dict[str, Any]
    scope: dict[str, Any]
    floats: str
    samples: Draws | None
    outputs: list[Any] | None = None
    trace: str | None = None
    waiver: bool | None = None
    witnesses: str | None = None
    effort: Effort | None = None
    verdict: (
        Literal["verified", "not_refuted", "violated", "overspent", "misdeclared", "inconclusive"] | None
    ) = None
    epsilon_upper: Annotated[float, BeforeValidator(float), Field(ge=0)] | None
    leak: Leak | None
    other_leaks: list[Leak] = Field(default_factory=list)
    snapshot: Snapshot | None = None
    spends: list[PairSpend] = Field(default_factory=list)

    @model_validator(mode="after")
    def _require_readable(self) -> Self:
        claim_from_json(self.claim)
        pairs = self.scope.get("pairs", [])
        if not (isinstance(pairs, list) and all(map(is_pair, pairs))):
            raise ValueError("pairs must be a list of pairs")
        return self

    @property
    def leaks(self) -> list[Leak]:
        return [self.leak, *self.other_leaks] if self.leak else []

    @property
    def settings(self) -> dict[str, Any]:
        """What was set, as against what was measured."""
        named = self.model_dump(
            include={"claim", "scope", "floats", "trace", "samples", "outputs", "waiver", "witnesses"}
        )
        effort = self.effort
        return named | {"budget": effort and effort.seconds, "alpha": effort and effort.alpha}


def read_baseline(path: Path) -> dict[str, Entry]:
    """The entries by name. Empty if there is no such file yet."""
    if not path.exists():
        return {}
    claims = read_document(path, _KIND, FORMAT_VERSION).get("claims")
    if not isinstance(claims, dict):
        raise UsageError(f"the {_KIND} {path} is damaged: it has no claims")
    return {name: _entry(path, name, document) for name, document in claims.items()}


def _entry(path: Path, name: str, document: Any) -> Entry:
    try:
        return Entry.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = (
            f"{'.'.join(map(str, (name, *problem['loc'])))}: {problem['msg'].removeprefix('Value error, ')}"
        )
    except KeyError as error:
        cause = f"{name}: {error} is missing or unknown"
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{name}: {error!r}"
    raise UsageError(f"the {_KIND} {path} is damaged at {cause}")


def update_baseline(path: Path, read: Mapping[str, Entry], changes: Mapping[str, Entry | None]) -> list[str]:
    """Apply `changes`, in which None removes a claim, to the file as it is now.

    `read` is what the file held when the check began. Returns the claims that were left alone, because
    another update has stored them under other settings since.
    """
    lock = path.with_name(f".{path.name}.lock")
    try:
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):
            entries = read_baseline(path)
            clashes = [name for name in changes if _clashes(read.get(name), entries.get(name), changes[name])]
            merged = entries | {name: entry for name, entry in changes.items() if name not in clashes}
            _write(path, {name: entry for name, entry in merged.items() if entry})
    except Timeout as error:
        raise UsageError(f"{path} is locked; if no other check is running, delete {lock}") from error
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    return clashes


def _clashes(read: Entry | None, stored: Entry | None, new: Entry | None) -> bool:
    return stored != read and (stored and stored.settings) != (new and new.settings)


def _write(path: Path, entries: Mapping[str, Entry]) -> None:
    claims = {name: entries[name].model_dump() for name in sorted(entries)}
    text = to_text({"kind": _KIND, "format_version": FORMAT_VERSION, "claims": claims})
    write_atomically(path, _LIST_OF_NUMBERS.sub(lambda found: f"[{' '.join(found[0][1:-1].split())}]", text))


def effort_of(before: Entry, samples: int | None, now: Effort) -> Effort:
    """The entry's effort. What an old entry leaves open is taken to be as it is now, so as to accuse nothing.

    samples: today's setting.
    """
    if before.effort:
        return before.effort
    limit = before.samples or DEFAULT_SAMPLES
    drawn = max(before.leak.draws // DRAWS_FACTOR, 1) if before.leak else limit
    # Only a budget stops short of the limit, or goes past the default.
    in_full = drawn >= _NEARLY_ALL * min(limit, MOST_DRAWS_COMPARED) and bool(
        before.samples or drawn <= limit
    )
    draws = limit if in_full else drawn
    had_no_budget = in_full and before.samples is None and before.leak is not None
    lowered = samples != before.samples and (samples or 0) < draws
    if had_no_budget or lowered or now.seconds is None:
        return Effort(samples=draws, seconds=None, alpha=now.alpha, draws=draws)
    return now.model_copy(update={"draws": draws}) if before.leak else now
