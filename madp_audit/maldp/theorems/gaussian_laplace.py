"""Is the regret of Gaussian noise above that of Laplace noise?"""

from dataclasses import replace
from itertools import product

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data, Experiment, ExperimentConfig
from madp_audit.maldp.theorems.epsilon import COMPARED_AT, NOISES, reference_arm
from madp_audit.maldp.theorems.figures import bound_ratio
from madp_audit.maldp.theorems.results import Cell, Check, ResultTable, Support, Topic, WinnerMap
from madp_audit.maldp.theorems.statistics import Hypothesis, UncorrectedTest, has_learnt, judge, ratio_below

ID = "gaussian-vs-laplace"
MAP_DELTA = 0.1
_MEASURE = "Gaussian regret over Laplace regret; claimed above 1"
_WINNERS = {Support.SUPPORTED: "laplace", Support.CONTRADICTED: "gaussian", Support.INCONCLUSIVE: "undecided"}


def _cells(config: ExperimentConfig) -> list[tuple[int, int]]:
    return list(product(*config.pick(full=((2, 3, 5, 8), (3, 5, 8)), quick=((2, 8), (5,)))))


def _map_episodes(calibration: str, dim: int, horizon: int) -> int:
    """A fit to where the learners have about 0.3 of random play's regret."""
    return round(1e4 * (dim * horizon) ** 5.3) if calibration == "textbook" else 10 * dim**8


def _arms(config: ExperimentConfig) -> dict[tuple[object, ...], Arm]:
    arms: dict[tuple[object, ...], Arm] = {
        key: reference_arm(config, *key) for key in product(COMPARED_AT, NOISES)
    }
    for calibration, noise, (dim, horizon) in product(COMPARED_AT, NOISES, _cells(config)):
        arms[calibration, noise, dim, horizon] = config.arm(
            _map_episodes(calibration, dim, horizon),
            seeds=config.pick(full=128, quick=16),
            growth=config.pick(full=1.2, quick=config.growth),
            calibration=calibration,
            noise=noise,
            delta=MAP_DELTA,
            agents=1,
            dim=dim,
            horizon=horizon,
        )
    return arms


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    hypotheses = [
        ask(data, config, calibration) for ask in (_on_reference, _on_map) for calibration in COMPARED_AT
    ]
    checks = judge(ID, hypotheses, config.alpha)
    on_maps = dict(zip(COMPARED_AT, checks[len(COMPARED_AT) :], strict=True))
    maps = [_map(data, config, calibration, check) for calibration, check in on_maps.items()]
    told = [
        replace(check, finding=_map_finding(each)) for check, each in zip(on_maps.values(), maps, strict=True)
    ]
    rows = [
        (
            *key,
            figures.count(COMPARED_AT[key[0]]),
            *figures.regret_cells(data[key], config.alpha, COMPARED_AT[key[0]]),
        )
        for key in product(COMPARED_AT, NOISES)
    ]
    return Topic(
        id=ID,
        title="Gaussian against Laplace noise",
        claim="When H > 2, Gaussian noise gives a higher regret than Laplace noise.",
        checks=(*checks[: len(COMPARED_AT)], *told),
        maps=tuple(maps),
        tables=(
            ResultTable(
                "On the reference instance",
                ("calibration", "noise", "episodes", *figures.REGRET_COLUMNS),
                tuple(rows),
            ),
        ),
        notes=(
            "The textbook variances cross at D = ln(2.5 H / delta): below it Laplace noise is the quieter. "
            "The exact calibration sizes Gaussian noise by the L2 distance, which grows more slowly than L1.",
        ),
    )


def _test(name: str, gaussian: ArmResult, laplace: ArmResult, episodes: int, alpha: float) -> UncorrectedTest:
    predicted = bound_ratio(gaussian.arm.setup, laplace.arm.setup, episodes)
    test = ratio_below(name, gaussian.at(episodes), laplace.at(episodes), 1, alpha, predicted).reversed()
    return test.only_if(any(has_learnt(each, alpha, episodes) for each in (gaussian, laplace)))


def _on_reference(data: Data, config: ExperimentConfig, calibration: str) -> Hypothesis:
    episodes, (gaussian, laplace) = COMPARED_AT[calibration], (data[calibration, noise] for noise in NOISES)
    test = _test("D = 4, H = 5", gaussian, laplace, episodes, config.alpha)
    finding = (
        f"After {figures.count(episodes)} episodes, Gaussian regret is {test.effect} times Laplace regret."
    )
    return Hypothesis(f"{calibration}, reference instance", _MEASURE, [test], finding)


def _on_map(data: Data, config: ExperimentConfig, calibration: str) -> Hypothesis:
    tests = []
    for dim, horizon in _cells(config):
        gaussian, laplace = (data[calibration, noise, dim, horizon] for noise in NOISES)
        tests.append(
            _test(f"D = {dim}, H = {horizon}", gaussian, laplace, gaussian.arm.episodes, config.alpha)
        )
    return Hypothesis(f"{calibration}, all dimensions and horizons", _MEASURE, tests, "")


def _map(data: Data, config: ExperimentConfig, calibration: str, check: Check) -> WinnerMap:
    cells = []
    for (dim, horizon), compared in zip(_cells(config), check.comparisons, strict=True):
        variances = {noise: data[calibration, noise, dim, horizon].variance.mean() for noise in NOISES}
        quieter = min(variances, key=variances.__getitem__)
        cells.append(Cell(dim, horizon, _WINNERS[compared.verdict], compared.effect, quieter))
    caption = f"The noise with the lower regret, for one agent at (1, {MAP_DELTA:g}), in mid-learning."
    return WinnerMap(f"Which noise wins, {calibration}", caption, tuple(cells))


def _map_finding(drawn: WinnerMap) -> str:
    wins = [cell.winner for cell in drawn.cells]
    return (
        f"At delta = {MAP_DELTA:g}, Laplace noise has the lower regret in {wins.count('laplace')} "
        f"of {len(wins)} cells and Gaussian noise in {wins.count('gaussian')}; "
        f"{wins.count('undecided')} are undecided."
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
