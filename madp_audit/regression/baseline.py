"""The committed record of each claim as it was last accepted."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from madp_audit.claims import claim_from_json
from madp_audit.documents import read_document, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.regression.claim_settings import is_pair
from madp_audit.regression.leak import Leak
from madp_audit.regression.strict import Strict

FORMAT_VERSION = 1

_KIND = "privacy baseline"


class Entry(Strict):
    claim: dict[str, Any]
    scope: dict[str, Any]
    floats: str
    samples: int | None
    epsilon_upper: Annotated[float, BeforeValidator(float), Field(ge=0)] | None
    leak: Leak | None

    @model_validator(mode="after")
    def _require_readable(self) -> Self:
        claim_from_json(self.claim)
        pairs = self.scope.get("pairs", [])
        if not (isinstance(pairs, list) and all(map(is_pair, pairs))):
            raise ValueError("pairs must be a list of pairs")
        return self


def read_baseline(path: Path) -> dict[str, Entry]:
    """Empty if there is no such file yet."""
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


def write_baseline(path: Path, entries: Mapping[str, Entry]) -> None:
    claims = {name: entries[name].model_dump() for name in sorted(entries)}
    write_atomically(path, to_text({"kind": _KIND, "format_version": FORMAT_VERSION, "claims": claims}))
