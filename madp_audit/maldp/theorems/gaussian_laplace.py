"""Is the regret of Gaussian noise above that of Laplace noise?

The answer depends on how each noise is scaled. Only the textbook scales at the target's delta count as the
talk's claim; the exact scales, and the map at a large delta, are our own questions.
"""

from dataclasses import replace
from itertools import product
from typing import Any

from madp_audit.maldp.calibration import CALIBRATIONS
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.epsilon import NOISES
from madp_audit.maldp.theorems.figures import bound_ratio
from madp_audit.maldp.theorems.results import Cell, Check, ResultTable, Support, Topic, WinnerMap
from madp_audit.maldp.theorems.statistics import Hypothesis, UncorrectedTest, has_learnt, judge, ratio_below

ID = "gaussian-vs-laplace"
MAP_DELTA = 0.1
# Of the map's cells, this one is the least favourable to the talk.
_CORNER = (8, 3)
_MEASURE = "Gaussian regret over Laplace regret; claimed above 1"
_WINNERS = {Support.SUPPORTED: "laplace", Support.CONTRADICTED: "gaussian", Support.INCONCLUSIVE: "undecided"}


def _calibrations(config: ExperimentConfig) -> list[str]:
    return [each for each in CALIBRATIONS[::-1] if config.has(*product([each], NOISES))]


def _cells(config: ExperimentConfig) -> list[tuple[int, int]]:
    grid = config.pick(full=((2, 3, 5, 8), (3, 5)), quick=((2, 8), (3,)))
    return list(product(*grid)) if config.reference else []


def _map_episodes(calibration: str, dim: int, horizon: int) -> int:
    """A fit to where the learners have about 0.3 of random play's regret."""
    return round(1e4 * (dim * horizon) ** 5.3) if calibration == "textbook" else 10 * dim**8


def _arms(config: ExperimentConfig) -> dict[tuple[object, ...], Arm]:
    arms: dict[tuple[object, ...], Arm] = {}
    growth = config.pick(full=1.25, quick=config.growth)
    for recipe, noise in product(_calibrations(config), NOISES):
        shared: dict[str, Any] = {"recipe": recipe, "noise": noise, "growth": growth}
        seeds = config.pick(full=256, quick=128) if recipe == "textbook" else config.pick(full=64, quick=40)
        episodes = config.midway(recipe, "gaussian")
        arms[recipe, noise] = config.arm(episodes, seeds=seeds if config.reference else None, **shared)
        for dim, horizon in _cells(config):
            sizes = {"agents": 1, "dim": dim, "horizon": horizon, **shared}
            episodes, seeds = _map_episodes(recipe, dim, horizon), config.pick(full=64, quick=16)
            arms[recipe, noise, dim, horizon] = config.arm(episodes, seeds=seeds, delta=MAP_DELTA, **sizes)
            if (recipe, dim, horizon) == ("textbook", *_CORNER) and not config.quick:
                arms["corner", noise] = config.arm(2 * episodes, seeds=512, **sizes)
    return arms


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    instances = [name for name in ("textbook", "corner", "exact") if (name, "gaussian") in data]
    mapped = _calibrations(config) if _cells(config) else []
    hypotheses = [_on_instance(data, config, name) for name in instances]
    checks = judge(ID, [*hypotheses, *(_on_map(data, config, each) for each in mapped)], config.alpha)
    on_maps = checks[len(instances) :]
    maps = [_map(data, config, *each) for each in zip(mapped, on_maps, strict=True)]
    told = [
        replace(check, finding=_map_finding(each), measured=_map_finding(each))
        for check, each in zip(on_maps, maps, strict=True)
    ]
    rows = [
        (
            hypothesis.setting,
            noise,
            figures.count(data[name, noise].arm.episodes),
            *figures.regret_cells(data[name, noise], config.alpha),
        )
        for (name, hypothesis), noise in product(zip(instances, hypotheses, strict=True), NOISES)
    ]
    header = ("setting", "noise", "episodes", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="Gaussian against Laplace noise",
        claim="When H > 2, Gaussian noise gives a higher regret than Laplace noise.",
        checks=(*checks[: len(instances)], *told),
        maps=tuple(maps),
        tables=(ResultTable("Regret in mid-learning", header, tuple(rows)),),
        notes=(
            "The talk gives no scales, and the textbook Laplace scale is ours. The two variances cross at "
            "D = ln(2.5 H / delta): below it Laplace noise is the quieter. That is about 4.5 at delta = 0.1, "
            "and 14 at delta = 1e-5.",
            "The exact calibration sizes Gaussian noise by the L2 distance, which grows more slowly than L1.",
        ),
    )


def _test(gaussian: ArmResult, laplace: ArmResult, alpha: float) -> UncorrectedTest:
    model = gaussian.arm.setup.environment(0, 0).model
    predicted = bound_ratio(gaussian.arm.setup, laplace.arm.setup, gaussian.arm.episodes)
    test = ratio_below(
        f"D = {model.dim}, H = {model.horizon}", gaussian.at(), laplace.at(), 1, alpha, predicted
    )
    return test.reversed().only_if(any(has_learnt(each, alpha) for each in (gaussian, laplace)))


def _on_instance(data: Data, config: ExperimentConfig, name: str) -> Hypothesis:
    gaussian, laplace = (data[name, noise] for noise in NOISES)
    test, setup = _test(gaussian, laplace, config.alpha), gaussian.arm.setup
    return Hypothesis(
        f"{setup.calibration}, delta {setup.delta:g}, {test.name}",
        _MEASURE,
        [test],
        f"After {figures.count(gaussian.arm.episodes)} episodes, Gaussian regret is {test.effect} times "
        "Laplace regret.",
        control=setup.calibration != "textbook" or setup.environment(0, 0).model.horizon <= 2,
    )


def _on_map(data: Data, config: ExperimentConfig, recipe: str) -> Hypothesis:
    tests = [
        _test(data[recipe, "gaussian", *cell], data[recipe, "laplace", *cell], config.alpha)
        for cell in _cells(config)
    ]
    return Hypothesis(
        f"{recipe}, delta {MAP_DELTA:g}, all dimensions and horizons", _MEASURE, tests, "", control=True
    )


def _map(data: Data, config: ExperimentConfig, calibration: str, check: Check) -> WinnerMap:
    cells = []
    for (dim, horizon), compared in zip(_cells(config), check.comparisons, strict=True):
        variances = {noise: data[calibration, noise, dim, horizon].variance.mean() for noise in NOISES}
        quieter = min(variances, key=variances.__getitem__)
        cells.append(Cell(dim, horizon, _WINNERS[compared.verdict], compared.effect, quieter))
    caption = f"The noise with the lower regret, for one agent at (1, {MAP_DELTA:g}), in mid-learning."
    return WinnerMap(f"Which noise wins at δ = {MAP_DELTA:g}, {calibration}", caption, tuple(cells))


def _map_finding(drawn: WinnerMap) -> str:
    wins = [cell.winner for cell in drawn.cells]
    return (
        f"At delta = {MAP_DELTA:g}, Laplace noise has the lower regret in {wins.count('laplace')} "
        f"of {len(wins)} cells and Gaussian noise in {wins.count('gaussian')}; "
        f"{wins.count('undecided')} are undecided."
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
