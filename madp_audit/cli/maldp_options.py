"""The settings that `report`, `theorems` and `train` take, from flags or from one TOML file."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError, unknown_name

_MAX_CONFIG_BYTES = 2**20
_NOISES = (
    "gaussian, laplace, uniform, bounded-laplace, discrete-laplace, discrete-gaussian, piecewise, "
    "randomized-response, privunit or none. Default: the learner's own."
)
_ENVIRONMENTS = (
    "network (the default), hard-to-learn, coordination, riverswim, two-arms, gymnasium:ID, or a .json or "
    ".npz file of tables."
)

Names = list[str] | None
Numbers = list[float] | None
Counts = list[int] | None

Config = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of these settings. A flag replaces its key.")
]
Learner = Annotated[Names, Option(metavar="ma-ldp|pooled|ldp-obi", help="Who learns. Repeatable.")]
Trust = Annotated[
    Names,
    Option(metavar="local|aggregated", help="Noise from each user, or once an epoch: joint DP. Repeatable."),
]
Noise = Annotated[Names, Option(metavar="NAME", help=f"{_NOISES} Repeatable.")]
Epsilon = Annotated[Numbers, Option(help="Of one user's release. Default: 1. Repeatable.")]
Delta = Annotated[Numbers, Option(help="Of one user's release. Pure DP ignores it. Default: 1e-5.")]
Rewards = Annotated[
    Names,
    Option(
        metavar="shared|private|public",
        help="Without noise, inside the budget, or known. Default: shared for ma-ldp, else private.",
    ),
]
Env = Annotated[Names, Option(metavar="NAME", help=_ENVIRONMENTS)]
Agents = Annotated[Counts, Option(help="Of the network. Default: 2.")]
Nodes = Annotated[Counts, Option(help="Between the network's entry and goal (1), or of the river (6).")]
Dim = Annotated[Counts, Option(help="Features an agent. Default: 2, or 5 if hard-to-learn.")]
Horizon = Annotated[Counts, Option(help="Steps an episode. Default: the environment's own.")]
HardFor = Annotated[
    Counts, Option(parser=whole_number, metavar="K", help="The K that sets the gap of hard-to-learn.")
]
StepRewards = Annotated[bool, Option("--step-rewards", help="Make the network's rewards depend on the step.")]
MostEpisodes = Annotated[
    Counts, Option(parser=whole_number, metavar="K", help="The most users that a learner is trained on.")
]
Seeds = Annotated[Counts, Option(metavar="R", help="Independent runs of each learner.")]

_WORDS = "learner trust noise calibration rule rewards reward_update graph env engine bonus"
_KINDS: dict[str, type] = {
    **dict.fromkeys(_WORDS.split(), str),
    **dict.fromkeys(("epsilon", "delta", "gamma", "growth", "level"), float),
    **dict.fromkeys(
        ("agents", "nodes", "dim", "horizon", "hard_for", "batch", "episodes", "seeds", "seed"), int
    ),
    "step_rewards": bool,
}
_KIND_NAMES = {str: "text", float: "a number", int: "a whole number", bool: "true or false"}


def gather(arguments: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values of each setting among a command's `arguments`: from its flags, or else from its `config`."""
    flags = {name: value for name, value in arguments.items() if name in _KINDS}
    settings = _read(arguments["config"], flags.keys()) if arguments["config"] else {}
    for name, value in flags.items():
        if value is not None and value is not False and value != []:
            settings[name] = list(value) if isinstance(value, list | tuple) else [value]
    return settings


def one(settings: dict[str, list[Any]], name: str, default: Any = None) -> Any:
    """Take out a setting that cannot be repeated."""
    values = list(dict.fromkeys(settings.pop(name, [default])))
    if len(values) > 1:
        raise UsageError(f"--{name.replace('_', '-')} takes one value here, and {len(values)} were given")
    return values[0]


def _read(path: Path, allowed: Collection[str]) -> dict[str, list[Any]]:
    try:
        if path.stat().st_size > _MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is past the limit of 1 MiB for a file of settings")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from error
    settings: dict[str, list[Any]] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name in _KINDS and name not in allowed:
            raise UsageError(f"{path} sets {key}, which only train takes")
        if name not in allowed:
            raise unknown_name(f"setting in {path}:", key, allowed)
        if name in settings or value == []:
            raise UsageError(f"{path} must give {key} once, with at least one value")
        settings[name] = [
            _checked(path, name, each) for each in (value if isinstance(value, list) else [value])
        ]
    return settings


def _checked(path: Path, name: str, value: Any) -> Any:
    kind = _KINDS[name]
    # TOML reads 1e6 as a float, and 1 as an integer.
    if (kind, type(value)) == (int, float) and value.is_integer():
        return int(value)
    if (kind, type(value)) == (float, int) and abs(value) < 1e300:
        return float(value)
    if type(value) is not kind:
        raise UsageError(
            f"in {path}, {name} must be {_KIND_NAMES[kind]} or a list of such, not {value!r:.40}"
        )
    is_file = name == "env" and str(value).lower().endswith((".json", ".npz"))
    return str(path.parent / str(value)) if is_file else value
