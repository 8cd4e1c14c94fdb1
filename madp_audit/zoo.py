"""Built-in targets, correct and broken, to try the auditor on."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit import mechanisms
from madp_audit.claims import ApproximateDP

Rng = np.random.Generator
Draws = NDArray[Any]


@dataclass(frozen=True)
class BuiltInTarget:
    """A built-in target, with the claim and the neighbours that it is audited under by default.

    It has either `neighbours`, in their JSON form, or `pairs`. `broken` says that the claim is false.
    """

    function: Callable[..., Any]
    claim: ApproximateDP
    description: str
    _: KW_ONLY
    neighbours: Mapping[str, Any] | None = None
    pairs: tuple[tuple[Any, Any], ...] | None = None
    broken: bool = False


# The toolkit's own mechanisms, which declare their law, and textbook noise, which does not.

# Just above the least scale that gives (1, 1e-5) at sensitivity 1.
GAUSSIAN_SCALE = 3.7307

_PURE = ApproximateDP(1.0)
_APPROXIMATE = ApproximateDP(1.0, 1e-5)
_UNIT_PAIR = ((0.0, 1.0),)


def textbook_laplace(x: Any, rng: Rng, size: int, scale: float = 1.0) -> Draws:
    return np.asarray(x) + rng.laplace(0.0, scale, (size, *np.shape(x)))


def textbook_gaussian(x: float, rng: Rng, size: int) -> Draws:
    return x + rng.normal(0.0, GAUSSIAN_SCALE, size)


def truncated_laplace(x: float, rng: Rng, size: int) -> Draws:
    signed = rng.uniform(-1.0, 1.0, size)
    return x + np.copysign(np.log1p(np.abs(signed) * np.expm1(-5.0)), signed)


def _declared(
    noise: mechanisms.Noise, claim: ApproximateDP, words: str, broken: bool = False
) -> BuiltInTarget:
    return BuiltInTarget(mechanisms.Additive(noise, 1.0), claim, words, pairs=_UNIT_PAIR, broken=broken)


def _hundred(shift: float, claim: ApproximateDP) -> BuiltInTarget:
    pair = ([0.0] * 100, [shift] * 100)
    return BuiltInTarget(
        textbook_laplace, claim, f"100 answers + Laplace(1), each moved by {shift}", pairs=(pair,)
    )


_NOISES = {
    "laplace": _declared(mechanisms.Laplace(1.0), _PURE, "x + Laplace(1)"),
    "gaussian": _declared(mechanisms.Gaussian(GAUSSIAN_SCALE), _APPROXIMATE, "x + Gaussian(3.7307)"),
    "uniform": _declared(mechanisms.Uniform(10.0), ApproximateDP(0.0, 0.0501), "x + Uniform(-10, 10)"),
    "bounded-laplace": _declared(
        mechanisms.BoundedLaplace(1.0, 5.0), ApproximateDP(1.0, 0.006), "x + Laplace(1) cut to [-5, 5]"
    ),
    "discrete-laplace": _declared(mechanisms.DiscreteLaplace(1.0), _PURE, "x + discrete Laplace(1)"),
    "discrete-gaussian": _declared(
        mechanisms.DiscreteGaussian(4.0), _APPROXIMATE, "x + discrete Gaussian(4)"
    ),
    "randomized-response": BuiltInTarget(
        mechanisms.RandomizedResponse(1.0), _PURE, "a bit, kept with odds e to 1", pairs=((0, 1),)
    ),
    "piecewise": BuiltInTarget(
        mechanisms.Piecewise(1.0), _PURE, "the piecewise mechanism on [-1, 1]", pairs=((-1.0, 1.0),)
    ),
    "textbook-laplace": BuiltInTarget(textbook_laplace, _PURE, "x + numpy's Laplace(1)", pairs=_UNIT_PAIR),
    "textbook-gaussian": BuiltInTarget(
        textbook_gaussian, _APPROXIMATE, "x + numpy's Gaussian(3.7307)", pairs=_UNIT_PAIR
    ),
    "overspent-laplace": BuiltInTarget(
        partial(textbook_laplace, scale=1 / 1.05), _PURE, "spends 5% too much", pairs=_UNIT_PAIR, broken=True
    ),
    "truncated-laplace": BuiltInTarget(
        truncated_laplace, _PURE, "x + Laplace(1) cut to [-5, 5], claimed pure", pairs=_UNIT_PAIR, broken=True
    ),
    "laplace-100-small": _hundred(0.01, _PURE),
    "laplace-100-large": _hundred(0.1, ApproximateDP(10.0)),
}


# The mechanisms on which DP-Sniper was evaluated (Bichsel, Steffen, Bogunovic and Vechev).
# The input is a list of query answers, and draws are rows.
Sampler = Callable[[Rng, float, Any], Draws]


def _exponential(rng: Rng, scale: float, shape: Any) -> Draws:
    return scale * rng.standard_exponential(shape)


def _laplace(rng: Rng, scale: float, shape: Any) -> Draws:
    # Nearly twice as quick as Generator.laplace.
    return scale * (rng.standard_exponential(shape) - rng.standard_exponential(shape))


def noisy_answers(x: Any, rng: Rng, size: int, *, scale: float, noise: Sampler = _laplace) -> Draws:
    return np.asarray(x, dtype=float) + noise(rng, scale, (size, *np.shape(x)))


def noisy_argmax(x: Any, rng: Rng, size: int, *, noise: Sampler) -> Draws:
    return noisy_answers(x, rng, size, scale=20.0, noise=noise).argmax(axis=1)


def noisy_max(x: Any, rng: Rng, size: int, *, noise: Sampler) -> Draws:
    return noisy_answers(x, rng, size, scale=20.0, noise=noise).max(axis=1)


def parallel_copies(x: float, rng: Rng, size: int) -> Draws:
    return noisy_answers([x] * 20, rng, size, scale=200.0)


def prefix_sums(x: Any, rng: Rng, size: int) -> Draws:
    return noisy_answers(x, rng, size, scale=10.0).cumsum(axis=1)


def sparse_vector(
    x: Any,
    rng: Rng,
    size: int,
    *,
    threshold: float,
    scales: tuple[float, float],
    stops: bool = True,
    shows_value: bool = False,
) -> Draws:
    """1 for an answer above the noisy threshold, 0 for one below, and -1 once it has stopped at a 1.

    `scales` are those of the threshold's noise and of each answer's. With `shows_value`, the three are the
    noisy answer, -inf and NaN.
    """
    level = threshold + _laplace(rng, scales[0], (size, 1))
    noisy = noisy_answers(x, rng, size, scale=scales[1]) if scales[1] else np.asarray(x, dtype=float)
    above = noisy >= level
    if not stops:
        return above.astype(np.int8)
    stopped = np.zeros_like(above)
    stopped[:, 1:] = np.logical_or.accumulate(above[:, :-1], axis=1)
    if shows_value:
        return np.where(stopped, np.nan, np.where(above, noisy, -np.inf))
    return np.where(stopped, np.int8(-1), above)


def _on_queries(
    function: Any, length: int | None, norm: str, words: str, epsilon: float = 0.1
) -> BuiltInTarget:
    neighbours = {"kind": "queries", "length": length, "norm": norm}
    return BuiltInTarget(function, ApproximateDP(epsilon), words, neighbours=neighbours)


def _svt(words: str, *scales: Any, threshold: float = 1.0, **variant: Any) -> BuiltInTarget:
    function = partial(sparse_vector, threshold=threshold, scales=scales, **variant)
    return _on_queries(function, 10, "linf", f"sparse vector, {words}")


def _report(function: Any, noise: Sampler, words: str) -> BuiltInTarget:
    return _on_queries(partial(function, noise=noise), 5, "linf", words)


def _broken(entry: BuiltInTarget) -> BuiltInTarget:
    return replace(entry, broken=True)


_DP_SNIPER = {
    "noisy-count": _on_queries(partial(noisy_answers, scale=10.0), None, "l1", "x + Laplace(10)"),
    "noisy-hist1": _on_queries(partial(noisy_answers, scale=10.0), 5, "l1", "each count + Laplace(10)"),
    "noisy-hist2": _broken(
        _on_queries(partial(noisy_answers, scale=0.1), 5, "l1", "each count + Laplace(0.1)")
    ),
    "report-noisy-max1": _report(noisy_argmax, _laplace, "argmax under Laplace(20)"),
    "report-noisy-max2": _report(noisy_argmax, _exponential, "argmax under Exponential(20)"),
    "report-noisy-max3": _broken(_report(noisy_max, _laplace, "the maximum itself under Laplace(20)")),
    "report-noisy-max4": _broken(
        _report(noisy_max, _exponential, "the maximum itself under Exponential(20)")
    ),
    "svt1": _svt("threshold 0.5", 20.0, 40.0, threshold=0.5),
    # The original redraws the threshold after each 1, which cannot matter when the first 1 stops it.
    "svt2": _svt("threshold 1", 20.0, 40.0),
    "svt3": _broken(_svt("releases the noisy answer", 20.0, 20.0, shows_value=True)),
    "svt4": _broken(_svt("too little noise on the answers", 40.0, 40 / 3)),
    "svt5": _broken(_svt("no noise on the answers, never stops", 20.0, 0.0, stops=False)),
    "svt6": _broken(_svt("never stops", 20.0, 20.0, stops=False)),
    "laplace-parallel": _on_queries(parallel_copies, None, "l1", "20 copies of x + Laplace(200)"),
    "prefix-sum": _on_queries(prefix_sums, 10, "linf", "running sums of answers + Laplace(10)", epsilon=1.0),
}


# Mechanisms on datasets, with the slips that real code makes. Each claims epsilon = 1.


def clipped_sum(records: list[float], rng: Rng, size: int) -> Draws:
    return np.nansum(np.clip(records, 0.0, 1.0)) + rng.laplace(size=size)


def unclipped_sum(records: list[float], rng: Rng, size: int) -> Draws:
    return sum(records) + rng.laplace(size=size)


def nan_sum(records: list[float], rng: Rng, size: int) -> Draws:
    return np.sum(np.clip(records, 0.0, 1.0)) + rng.laplace(size=size)


def exact_count_mean(records: list[float], rng: Rng, size: int) -> Draws:
    return clipped_sum(records, rng, size) / max(len(records), 1)


def open_histogram(records: list[str], rng: Rng) -> dict[str, float]:
    return {key: count + rng.laplace() for key, count in sorted(Counter(records).items())}


def per_record_sum(records: list[tuple[int, float]], rng: Rng, size: int) -> Draws:
    return clipped_sum([value for _, value in records], rng, size)


def _on_datasets(
    function: Any, values: Any, words: str, kind: str = "add-remove", broken: bool = True
) -> BuiltInTarget:
    return BuiltInTarget(
        function, ApproximateDP(1.0), words, neighbours={"kind": kind, "values": values}, broken=broken
    )


_ANY_FLOAT = {"nan": True, "infinity": True}
_UNIT_RANGE = {"low": 0, "high": 1}

_ON_DATASETS = {
    "clipped-sum": _on_datasets(clipped_sum, _ANY_FLOAT, "sum of records clipped to [0, 1]", broken=False),
    "unclipped-sum": _on_datasets(unclipped_sum, {}, "the clipping is missing"),
    "nan-sum": _on_datasets(nan_sum, _ANY_FLOAT, "clipping lets NaN through"),
    "exact-count-mean": _on_datasets(exact_count_mean, _UNIT_RANGE, "a noisy sum over the true count"),
    "open-histogram": _on_datasets(open_histogram, "strings", "noisy counts of the keys that occur"),
    "per-record-sum": _on_datasets(
        per_record_sum, _UNIT_RANGE, "bounds each record, not each user", kind="per-user"
    ),
}

TARGETS = MappingProxyType(_NOISES | _DP_SNIPER | _ON_DATASETS)
