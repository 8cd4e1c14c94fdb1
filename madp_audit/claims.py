"""Privacy claims. Each one says which chances an event may have on two neighbouring inputs."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, ClassVar

from madp_audit.errors import UsageError, unknown_name
from madp_audit.text import exact_text


def require_non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise UsageError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def require_delta(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise UsageError(f"delta must be at least 0 and below 1, not {value!r}")
    return float(value)


def require_alpha(value: Any) -> float:
    if not isinstance(value, Real) or not 1e-100 <= float(value) < 1:
        raise UsageError(f"alpha must be below 1 and at least 1e-100, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class ApproximateDP:
    """The claim of (epsilon, delta)-differential privacy, which is pure when delta is 0.

    It says that P(E) <= e^epsilon Q(E) + delta for every event E, where P and Q are the laws of the output
    on any two neighbouring inputs.

    Args:
        epsilon: A finite number of at least 0.
        delta: At least 0 and below 1.

    Example:
        >>> print(ApproximateDP(1.0, 1e-5))
        (1, 1e-05)-DP
    """

    kind: ClassVar[str] = "approximate"
    epsilon: float
    delta: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", require_non_negative("epsilon", self.epsilon))
        object.__setattr__(self, "delta", require_delta(self.delta))

    def __str__(self) -> str:
        return f"({exact_text(self.epsilon)}, {exact_text(self.delta)})-DP"


@dataclass(frozen=True)
class GaussianDP:
    """The claim of mu-Gaussian differential privacy (Dong, Roth and Su, 2022).

    It says that two neighbouring inputs are no easier to tell apart than N(0, 1) and N(mu, 1).

    Args:
        mu: A finite number of at least 0. Gaussian noise gives its sensitivity over its standard deviation.

    Example:
        >>> print(GaussianDP(0.5))
        0.5-GDP
    """

    kind: ClassVar[str] = "gaussian"
    mu: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "mu", require_non_negative("mu", self.mu))

    def __str__(self) -> str:
        return f"{exact_text(self.mu)}-GDP"


@dataclass(frozen=True)
class ZeroConcentratedDP:
    """The claim of rho-zero-concentrated differential privacy (Bun and Steinke, 2016).

    It says that on neighbouring inputs, the Renyi divergence of each order a above 1 is at most rho * a.

    Args:
        rho: A finite number of at least 0.

    Example:
        >>> print(ZeroConcentratedDP(0.125))
        0.125-zCDP
    """

    kind: ClassVar[str] = "zcdp"
    rho: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "rho", require_non_negative("rho", self.rho))

    def __str__(self) -> str:
        return f"{exact_text(self.rho)}-zCDP"


@dataclass(frozen=True)
class CurveDP:
    """Several (epsilon, delta) guarantees at once, such as those that a dp-accounting event implies."""

    kind: ClassVar[str] = "curve"
    name: str
    points: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if not self.points:
            raise UsageError("a privacy curve needs at least one (epsilon, delta) point")
        points = tuple((require_non_negative("epsilon", e), require_delta(d)) for e, d in self.points)
        object.__setattr__(self, "points", points)

    def __str__(self) -> str:
        return self.name


Claim = ApproximateDP | GaussianDP | ZeroConcentratedDP | CurveDP

_KINDS = {claim.kind: claim for claim in (ApproximateDP, GaussianDP, ZeroConcentratedDP, CurveDP)}


def claim_to_json(claim: Claim) -> dict[str, Any]:
    return {"kind": claim.kind, **asdict(claim)}


def claim_from_json(document: Mapping[str, Any]) -> Claim:
    fields = dict(document)
    kind = fields.pop("kind")
    if kind not in _KINDS:
        raise unknown_name("kind of claim", kind, _KINDS)
    return _KINDS[kind](**fields)
