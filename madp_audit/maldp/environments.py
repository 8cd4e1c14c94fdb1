"""Environments by name: a shipped one, "gymnasium:ID", or a file of tables."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from learners import Environment, LearnerError, from_gymnasium, from_tables
from learners.arrays import require_count
from learners.instances import coordination, hard_to_learn, network, riverswim, two_arms
from madp_audit.errors import UsageError, unknown_name

SIZES = ("agents", "dim", "hard_for", "horizon", "nodes", "step_rewards")
SHIPPED: dict[str, tuple[Callable[..., Environment], tuple[str, ...]]] = {
    "network": (network, ("agents", "nodes", "dim", "horizon", "step_rewards")),
    "hard-to-learn": (hard_to_learn, ("dim", "horizon", "hard_for")),
    "coordination": (coordination, ("horizon",)),
    "riverswim": (riverswim, ("nodes", "horizon")),
    "two-arms": (two_arms, ("horizon",)),
}
_GYMNASIUM = "gymnasium:"
_TABLES = ("transitions", "rewards", "horizon", "start", "actions", "support", "kernels")


@contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except LearnerError as error:
        raise UsageError(str(error)) from error


def is_table_file(env: object) -> bool:
    return isinstance(env, str) and env.lower().endswith((".json", ".npz"))


def make_environment(env: str | Environment, sizes: dict[str, Any], seed: int, index: int) -> Environment:
    """The environment `env` at the given `sizes`. Only a shipped one differs by `seed` and run `index`."""
    if isinstance(env, Environment):
        _require_only("your own environment", sizes, ())
        return env
    with as_usage_errors():
        if isinstance(env, str) and env in SHIPPED:
            allowed = SHIPPED[env][1]
            if "agents" not in allowed and env != "coordination" and sizes.get("agents") == 1:
                sizes = {name: size for name, size in sizes.items() if name != "agents"}
            _require_only(env, sizes, allowed)
            for name, size in sizes.items():
                if name != "step_rewards":
                    require_count(name, size, least=0 if name == "nodes" else 1)
            return _shipped(env, seed, index, **sizes)
        if is_table_file(env):
            _require_only(env, sizes, ("horizon",))
            return _from_file(env, _changed_at(Path(env)), sizes.get("horizon"))
        if isinstance(env, str) and env.startswith(_GYMNASIUM):
            _require_only(env, sizes, ("horizon",))
            return _from_gymnasium(env.removeprefix(_GYMNASIUM), sizes.get("horizon"))
    raise unknown_name("environment", str(env), [*SHIPPED, f"{_GYMNASIUM}ID", "FILE.json", "FILE.npz"])


@lru_cache(maxsize=512)
def _shipped(env: str, seed: int, index: int, **sizes: Any) -> Environment:
    """The learners of a study all meet the same environments."""
    return SHIPPED[env][0](**sizes, seed=np.random.SeedSequence(seed, spawn_key=(0, index)))


def _require_only(name: str, sizes: dict[str, Any], allowed: tuple[str, ...]) -> None:
    for size in sizes:
        if size not in allowed:
            raise UsageError(f"{name} takes no {size.replace('_', '-')}")


def _changed_at(path: Path) -> tuple[int, int]:
    try:
        found = path.stat()
    except OSError as error:
        raise UsageError(f"cannot read the environment {path}: {error.strerror}") from error
    return found.st_ino, found.st_mtime_ns


@lru_cache(maxsize=2)
def _from_file(name: str, _version: tuple[int, int], horizon: int | None) -> Environment:
    """Every seed asks for its environment, so a file is read once for each `_version` of it."""
    try:
        if name.lower().endswith(".json"):
            tables = json.loads(Path(name).read_bytes())
        else:
            with open(name, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                tables = {key: array if array.ndim else array.item() for key, array in arrays.items()}
    except (OSError, ValueError, RecursionError, zipfile.BadZipFile) as error:
        raise UsageError(f"cannot read the environment {name}: {error}") from error
    if not isinstance(tables, dict):
        raise UsageError(f"{name} must hold an object with transitions, rewards and horizon")
    for key in tables:
        if key not in _TABLES:
            raise unknown_name(f"key in {name}:", key, _TABLES)
    tables |= {} if horizon is None else {"horizon": horizon}
    if missing := [key for key in _TABLES[:3] if key not in tables]:
        raise UsageError(f"{name} lacks {' and '.join(missing)}")
    try:
        return from_tables(**tables)
    except LearnerError as error:
        raise UsageError(f"{name}: {error}") from error


@lru_cache(maxsize=2)
def _from_gymnasium(name: str, horizon: int | None) -> Environment:
    try:
        import gymnasium
    except ImportError as error:
        raise UsageError("this environment needs Gymnasium: pip install 'madp-audit[gymnasium]'") from error
    # Given "module:ID", Gymnasium would import that module.
    if name not in gymnasium.registry:
        raise unknown_name("Gymnasium environment", name, gymnasium.registry)
    try:
        return from_gymnasium(gymnasium.make(name), horizon=horizon)
    except (gymnasium.error.Error, ImportError) as error:
        raise UsageError(f"Gymnasium cannot make {name}: {' '.join(str(error).split())}") from error
