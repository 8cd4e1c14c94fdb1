"""The talk's regret bounds, with their constant set to 1, and the curves and cells that claims share."""

import math
from collections.abc import Iterable, Sequence

from learners.arrays import Floats
from madp_audit.maldp.setups import Setup
from madp_audit.maldp.theorems.arms import ArmResult
from madp_audit.maldp.theorems.results import Curve, Interval
from madp_audit.maldp.theorems.statistics import positive_interval
from madp_audit.text import lower_text

# The bounds may fail in this share of runs.
FAILURE_CHANCE = 0.05


def regret_bound(setup: Setup, episodes: int) -> float:
    """The talk's bound on the cumulative regret. Without noise, it is the part that all four bounds share."""
    model = setup.environment(0, 0).model
    steps, horizon = episodes * model.horizon, model.horizon
    bound = model.dim**1.25 * horizon**1.75 * steps**0.75 * math.log(model.dim * steps / FAILURE_CHANCE)
    if setup.noise in ("gaussian", "discrete-gaussian", "uniform"):
        bound *= math.log(horizon / setup.delta) ** 0.25
    if setup.noise not in ("uniform", "none"):
        bound /= math.sqrt(setup.epsilon)
    if setup.gamma is not None and setup.gamma > 1:
        bound *= (horizon**3 / setup.epsilon) ** (setup.gamma / 2)
    return bound


def variance_bound(setup: Setup, variance: float, episodes: int) -> float:
    """The talk's bound for bounded Laplace noise in terms of its `variance`, which the talk calls zeta."""
    model = setup.environment(0, 0).model
    steps = episodes * model.horizon
    growth = steps**0.75 * math.log(model.dim * steps / FAILURE_CHANCE)
    return float(model.dim**1.25 * (variance * model.horizon) ** 0.25 * growth)


def bound_ratio(top: Setup, bottom: Setup, episodes: int) -> float:
    return regret_bound(top, episodes) / regret_bound(bottom, episodes)


PER_EPISODE = "regret per episode"
REGRET_COLUMNS = (PER_EPISODE, "random play", "the talk's bound")


def curve(label: str, x: Iterable[float], samples: Iterable[Floats], alpha: float) -> Curve:
    """The mean over seeds at each x."""
    return curve_of(label, x, [positive_interval(each, alpha) for each in samples])


def curve_of(label: str, x: Iterable[float], points: Sequence[Interval]) -> Curve:
    y, low, high = zip(*((point.value, point.low, point.high) for point in points), strict=True)
    return Curve(label, tuple(map(float, x)), y, low, high)


def learning_curve(label: str, measured: ArmResult, alpha: float, first: int = 100) -> Curve:
    """Regret per episode, at about three checkpoints a decade."""
    marks = [int(mark) for mark in measured.episodes[::-4][::-1] if mark >= first]
    return curve(label, marks, (measured.at(mark) / mark for mark in marks), alpha)


def prediction(label: str, measured: Curve, shape: Sequence[float]) -> Curve:
    """`shape`, scaled to pass through the middle point of `measured`."""
    middle = len(shape) // 2
    return Curve(label, measured.x, tuple(each * measured.y[middle] / shape[middle] for each in shape))


def regret_cells(measured: ArmResult, alpha: float, episodes: int | None = None) -> tuple[str, ...]:
    """The cells under REGRET_COLUMNS, all per episode."""
    episodes = episodes or measured.arm.episodes
    return (
        str(positive_interval(measured.at(episodes) / episodes, alpha)),
        f"{measured.random_regret.mean():.2g}",
        f"{regret_bound(measured.arm.setup, episodes) / episodes:.3g}",
    )


def true_delta(measured: ArmResult) -> str:
    """A lower bound on delta that holds at every epsilon, as text."""
    log_delta = float(measured.probed["log_delta"].max())
    if -math.inf < log_delta < -700:
        return f"1e{math.floor(log_delta / math.log(10))}"
    return lower_text(math.exp(log_delta), 3)


def count(episodes: int) -> str:
    return f"{episodes:.3g}".replace("e+0", "e").replace("e+", "e")
