"""Training several setups on the same environments, and their curves side by side.

`train --json` prints a document of `kind` "training" and `format_version` 1.

- `setup`, `seed`, `seeds`: What was run.
- `episodes`: Checkpoints: twelve a decade, ending at K.
- `mean_regret`, `standard_error`: Cumulative, over seeds; the error is null for one seed.
- `claim`, `proved`: What is said of one release, and whether the accountant sized the noise for it.
- `privacy`: "local DP" or "joint DP"; null without a claim.
- `policy`: The joint actions (H, S) that the first seed's last user played.
- `label`, `level`, `users_to_learn`: The setting's name, and the users from which the regret per episode
  stays under the level.
- `repaired_solves`, `notes`: Solves that needed floored eigenvalues; what is and is not guaranteed.
- `ledger`: With `--ledger`.

For several settings the `kind` is "comparison", with such a document for each in `trainings`. The CSV has a
line for each setting and checkpoint: `setting`, `episodes`, `mean_regret`, `standard_error`,
`regret_per_episode`, `privacy`, `proved`, `seeds`, `seed` and the fields of the setup.
"""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from learners import Environment
from learners.environment import BatchedEnvironment
from madp_audit.errors import UsageError
from madp_audit.maldp.setups import Setup
from madp_audit.maldp.training import Training, checked_setup, run_training
from madp_audit.presentation import Presentable
from madp_audit.progress import Progress, Update, shown_in_notebooks, silent
from madp_audit.text import aligned

MAX_SETUPS = 64
# By default a learner has learnt once it loses under this share of what random play does.
_LEVEL_SHARE = 0.3
_LEVELS = {"network": 0.25, "riverswim": 0.55}


def default_level(setup: Setup, environment: Environment) -> float:
    """A regret per episode under which a learner counts as having learnt."""
    if (
        isinstance(setup.env, str)
        and setup.env in _LEVELS
        and environment.model.same_as(Setup(env=setup.env).environment(0, 0).model)
    ):
        return _LEVELS[setup.env]
    return float(f"{_LEVEL_SHARE * BatchedEnvironment([environment]).random_regret()[0]:.2g}")


def grid_of(choices: Mapping[str, Sequence[Any]]) -> list[Setup]:
    """A setup for every combination of the values that are listed for the fields."""
    if (count := prod(map(len, choices.values()))) > MAX_SETUPS:
        raise UsageError(f"these options make {count:,} settings, past the limit of {MAX_SETUPS}")
    setups = (Setup(**dict(zip(choices, values, strict=True))) for values in product(*choices.values()))
    return list(dict.fromkeys(setups))


@dataclass(frozen=True, repr=False)
class Comparison(Presentable):
    """What `compare` returns. It prints as a table.

    Attributes:
        trainings: A `Training` for each setup.
        levels: For each, the regret per episode under which it counts as having learnt.

    Example:
        >>> found = compare([Setup(learner="pooled", epsilon=each) for each in (1, 2)], episodes=10, seeds=2)
        >>> found.labels
        ['epsilon 1', 'epsilon 2']
    """

    trainings: tuple[Training, ...]
    levels: tuple[float, ...]

    @property
    def labels(self) -> list[str]:
        """A name for each training, from the settings that differ. One under joint DP says so."""
        setups = [each.setup.to_json() for each in self.trainings]
        varied = [name for name in setups[0] if any(each[name] != setups[0][name] for each in setups)]
        labels = []
        for setup, training in zip(setups, self.trainings, strict=True):
            words = [
                _named(name, setup[name])
                for name in varied or ["learner"]
                if setup[name] not in (None, "auto")
            ]
            labels.append(", ".join(words) + " (joint DP)" * (training.privacy == "joint DP"))
        return [f"{label} #{n}" if labels.count(label) > 1 else label for n, label in enumerate(labels, 1)]

    def table(self) -> list[list[str]]:
        """A header, and for each training its guarantee, the users that it needs and its last regret."""
        rows = [["setting", "guarantee", "level", "users to stay under it", "regret per episode"]]
        for label, training, level in zip(self.labels, self.trainings, self.levels, strict=True):
            users, last, error = (
                training.users_to_learn(level),
                training.episodes[-1],
                training.standard_error,
            )
            regret = f"{training.mean_regret[-1] / last:.3g}" + (
                "" if error is None else f" ± {error[-1] / last:.2g}"
            )
            needed = f"{users:.2g}" if users else f"over {last:.2g}"
            rows.append([label, _guarantee(training), f"{level:g}", needed, regret])
        return rows

    def notes(self) -> list[str]:
        """What the runs do and do not guarantee. A note that is not for all names its settings."""
        labels: dict[str, list[str]] = {}
        for label, training in zip(self.labels, self.trainings, strict=True):
            for note in training.notes:
                labels.setdefault(note, []).append(label)
        return [
            note if len(named) == len(self.trainings) else f"[{'; '.join(named)}] {note}"
            for note, named in labels.items()
        ]

    def to_csv(self) -> str:
        """A line for each training and checkpoint, with the cumulative regret and all of its setup."""
        text = io.StringIO()
        writer, names = csv.writer(text, lineterminator="\n"), self.trainings[0].setup.to_json()
        figures = ["episodes", "mean_regret", "standard_error", "regret_per_episode"]
        writer.writerow(["setting", *figures, "privacy", "proved", "seeds", "seed", *names])
        for label, each in zip(self.labels, self.trainings, strict=True):
            about = [each.privacy, each.proved, len(each.regret), each.seed, *each.setup.to_json().values()]
            errors = (
                [None] * len(each.episodes) if each.standard_error is None else each.standard_error.tolist()
            )
            for users, regret, error in zip(
                each.episodes.tolist(), each.mean_regret.tolist(), errors, strict=True
            ):
                writer.writerow(map(_as_cell, [label, users, regret, error, regret / users, *about]))
        return text.getvalue()

    def to_json(self) -> dict[str, Any]:
        """The document that `madp-audit train --json` prints for several settings."""
        trainings = [
            {"label": label, "level": level, "users_to_learn": each.users_to_learn(level), **each.to_json()}
            for label, each, level in zip(self.labels, self.trainings, self.levels, strict=True)
        ]
        return {"kind": "comparison", "format_version": 1, "trainings": trainings}

    def _brief(self) -> str:
        count = len(self.trainings)
        return f"{count} setting{'s' * (count > 1)} over {self.trainings[0].episodes[-1]:.3g} users"

    def __str__(self) -> str:
        return "\n".join([*aligned(self.table()), "", *self.notes()])


def _named(name: str, value: Any) -> str:
    if name in ("learner", "trust", "noise", "calibration", "env"):
        return str(value)
    return f"{name.replace('_', '-')} {f'{value:g}' if isinstance(value, float) else value}"


def _guarantee(training: Training) -> str:
    if training.claim is None:
        return "none"
    caveats = [
        training.privacy,
        *["unproved"] * (not training.proved),
        *["rewards leak"] * (training.setup.rewards == "shared"),
    ]
    return f"{training.claim}, {', '.join(map(str, caveats))}"


def _as_cell(value: Any) -> Any:
    """A spreadsheet would run a file name that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


@shown_in_notebooks
def compare(
    setups: Iterable[Setup],
    *,
    episodes: int,
    seeds: int = 8,
    seed: int = 0,
    level: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Train several setups. Each gives the numbers that `run_training` gives for it alone.

    Args:
        setups: What to train. All are checked before any is trained.
        episodes, seeds, seed, workers, scheduler, progress: As for `run_training`.
        level: The regret per episode under which a learner has learnt. The default is 0.25 on the reference
            instance, 0.55 on RiverSwim, and else 0.3 of what random play loses.

    Returns:
        A `Comparison`.

    Example:
        >>> found = compare([Setup(learner="pooled"), Setup(learner="ldp-obi")], episodes=10, seeds=2)
        >>> found.to_csv().splitlines()[0][:28]
        'setting,episodes,mean_regret'
    """
    chosen = [checked_setup(setup, episodes, seeds, seed) for setup in setups]
    if not 1 <= len(chosen) <= MAX_SETUPS:
        raise UsageError(f"give from 1 to {MAX_SETUPS} setups to compare, not {len(chosen)}")
    if level is not None and not 0 < level < float("inf"):
        raise UsageError(f"the level must be a positive number, not {level!r}")
    for setup in chosen:
        setup.calibrated(setup.environment(seed, 0).model)
    trainings: list[Training] = []

    def report(update: Update) -> None:
        done = len(trainings) + update.done / (update.total or 1)
        progress(Update(update.stage, done, len(chosen), update.detail))

    where: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "progress": report}
    for setup in chosen:
        trainings.append(run_training(setup, episodes=episodes, seeds=seeds, seed=seed, **where))
    levels = (level or default_level(each.setup, each.environments[0]) for each in trainings)
    return Comparison(tuple(trainings), tuple(levels))
