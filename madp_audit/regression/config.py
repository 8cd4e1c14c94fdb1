"""privacy.toml, or the table [tool.madp-audit] of pyproject.toml: finding, reading and starting one."""

import json
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from madp_audit.documents import require_writable_folder, write_atomically
from madp_audit.errors import UsageError, unknown_name
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.declared import KEYS_BY_KIND
from madp_audit.regression.strict import Strict, Text
from madp_audit.suite import DEFAULT_ALPHA

FILE_NAME = "privacy.toml"
MAX_CONFIG_BYTES = 16 * 2**20
MAX_NAME_CHARACTERS = 200

_PROJECT_FILE = "pyproject.toml"
_STARTER = """\
# Privacy claims, checked by `madp-audit check`. Paths are relative to this file.

# The chance that a whole check fails on unchanged, correct code.
alpha = 1e-6

# This claim passes as it stands. Point it at your own code, and add a table for each other claim.
[claims.example]
target = "laplace"  # a built-in; yours is "file.py:function" or "module:function"
epsilon = 1.0
delta = 0.0
pairs = [[0, 1]]  # neighbouring inputs, each pair tried in both directions
samples = 100_000  # the most draws per input
trace = "fail"  # also fail if a trace finds that the noise pays for less than the claim needs

# [claims.total]
# target = "stats.py:noisy_sum"
# epsilon = 1.0
# neighbours = { kind = "add-remove", values = { low = 0, high = 100 } }  # searched for the worst pair
# budget = "10s"
# trace = "fail"
# waiver = "Why this claim is known to be violated, and may stay so for now."
"""


class Config(Strict):
    alpha: Annotated[float, Field(ge=1e-80, lt=1)] = DEFAULT_ALPHA
    seed: Annotated[int, Field(ge=0)] | None = None
    isolate: bool = True
    baseline: Text = "privacy-baseline.json"
    witnesses: Text = "privacy-witnesses"
    claims: dict[str, ClaimSettings] = Field(default_factory=dict)


def find_config(given: Path | None) -> Path:
    """`given` if it is a file; else the one in that folder, or in the current folder."""
    if given is not None and not given.is_dir():
        return given
    folder = given or Path()
    if (folder / FILE_NAME).exists():
        return folder / FILE_NAME
    if has_project_table(folder):
        return folder / _PROJECT_FILE
    raise UsageError(
        f"{folder.resolve()} has no {FILE_NAME}, and no [tool.madp-audit] in {_PROJECT_FILE}; "
        "madp-audit init writes a starter"
    )


def has_project_table(folder: Path) -> bool:
    path = folder / _PROJECT_FILE
    return path.is_file() and _project_table(_read_toml(path)) is not None


def read_config(path: Path) -> Config:
    document = _read_toml(path)
    table = _project_table(document) if path.name == _PROJECT_FILE or "tool" in document else document
    if table is None:
        raise UsageError(f"{path} has no [tool.madp-audit]")
    try:
        with chdir(path.parent):  # where a base table is looked for
            config = Config.model_validate(table)
    except ValidationError as error:
        raise UsageError(f"{path}: {_explain(error)}") from error
    if not config.claims:
        raise UsageError(f"{path} has no claims; give each a table [claims.NAME]")
    for name in config.claims:
        if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
            raise UsageError(
                f"{path}: a claim's name is 1 to {MAX_NAME_CHARACTERS} printable characters, not {name!r:.60}"
            )
    return config


def _project_table(document: dict[str, Any]) -> Any:
    tools = document.get("tool")
    return tools.get("madp-audit") if isinstance(tools, dict) else None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is past the limit of {MAX_CONFIG_BYTES >> 20} MiB for settings")
        content = path.read_bytes()
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is not UTF-8 text: {error}") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error


def _explain(error: ValidationError) -> str:
    """One problem. A mistyped key goes first, as it is often the cause of the rest."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    keys, kind = [str(key) for key in problem["loc"]], problem["type"]
    if kind == "extra_forbidden":
        return _unknown_key(keys)
    # Under `declared`, a location also names the form that was recognised, which is no key.
    keys[3:] = [key for key in keys[3:] if key not in (*KEYS_BY_KIND, "step", "steps")]
    place = ".".join(keys) or "tool.madp-audit"
    if kind == "value_error":
        return f"in [{place}], {problem['ctx']['error']}"
    if kind == "missing":
        return f"{place} is missing"
    if kind in ("dict_type", "model_type"):
        return f"{place} must be a table, as in [{place}{'.NAME' * (keys == ['claims'])}]"
    if kind == "string_pattern_mismatch":
        return f"{place} must not be empty"
    return f"{place} {problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}"


def _unknown_key(keys: list[str]) -> str:
    *place, key = keys
    known = {0: Config.model_fields, 2: ClaimSettings.model_fields}.get(len(place)) or KEYS_BY_KIND[place[-1]]
    if not place and key in ClaimSettings.model_fields:
        return f"{key} belongs in a claim's table, below [claims.NAME]"
    if len(place) == 2 and key in Config.model_fields:
        return f"{key} is for the whole check, so it belongs above the first claim"
    return f"in [{'.'.join(place[:3])}], " * bool(place) + str(unknown_name("key", key, known))


def write_starter(folder: Path) -> Path:
    path = folder / FILE_NAME
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} exists already, and was left as it is")
    if has_project_table(folder):
        raise UsageError(f"pyproject.toml has [tool.madp-audit] already, which a {FILE_NAME} would hide")
    require_writable_folder(folder)
    write_atomically(path, _STARTER)
    return path
