"""A declared law or composition, as privacy.toml writes it."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Discriminator, Tag

from madp_audit import mechanisms
from madp_audit.accounting.names import noise_named
from madp_audit.errors import UsageError
from madp_audit.regression.strict import Count, Strict


class _WithNoise(Strict):
    """For a staircase, `scale` is the width of a step."""

    noise: str
    scale: float
    bound: float | None = None
    grid: float | None = None
    epsilon: float | None = None
    gamma: float | None = None

    def law(self) -> mechanisms.Noise:
        if self.noise != "staircase" and self.epsilon is None and self.gamma is None:
            return noise_named(self.noise, self.scale, bound=self.bound, grid=self.grid, default=1.0)
        if self.noise != "staircase" or self.epsilon is None or self.bound or self.grid:
            raise UsageError(
                "staircase noise takes a scale, an epsilon and a gamma; no other takes the last two"
            )
        return mechanisms.staircase(self.epsilon, self.scale, self.gamma)


class DeclaredNoise(_WithNoise):
    sensitivity: Any
    norm: str = "linf"
    on_grid: bool = False
    shape: list[int] | None = None

    def built(self) -> mechanisms.Additive:
        fields = self.model_dump(include={"norm", "shape", "on_grid"})
        return mechanisms.Additive(self.law(), self.sensitivity, **fields)


class _NoisyVector(_WithNoise):
    step: Literal["noisy-vector"]
    sensitivity: float = 1.0
    entries: Count = 1
    norm: str = "linf"

    def built(self) -> mechanisms.NoisyVector:
        return mechanisms.NoisyVector(self.law(), self.sensitivity, entries=self.entries, norm=self.norm)


class _ThresholdedKeys(_WithNoise):
    step: Literal["thresholded-keys"]
    threshold: float
    sensitivity: float = 1.0
    keys: Count = 1

    def built(self) -> mechanisms.ThresholdedKeys:
        return mechanisms.ThresholdedKeys(self.law(), self.threshold, self.sensitivity, keys=self.keys)


class _Selection(Strict):
    step: Literal["exponential-mechanism", "noisy-max"]
    epsilon: float
    sensitivity: float = 1.0
    size: Count | None = None
    monotone: bool = False
    noise: str | None = None

    def built(self) -> mechanisms.Mechanism:
        fields = self.model_dump(exclude={"step"}, exclude_none=True)
        if self.step == "noisy-max":
            return mechanisms.NoisyMax(**fields)
        if self.noise:
            raise UsageError("the exponential mechanism takes no noise")
        return mechanisms.ExponentialMechanism(**fields)


class _SparseVector(Strict):
    step: Literal["sparse-vector"]
    threshold_scale: float
    query_scale: float
    sensitivity: float = 1.0
    cutoff: Count = 1

    def built(self) -> mechanisms.SparseVector:
        noises = map(mechanisms.Laplace, (self.threshold_scale, self.query_scale))
        return mechanisms.SparseVector(next(noises), next(noises), self.sensitivity, cutoff=self.cutoff)


def _form(value: Any) -> str:
    if isinstance(value, list):
        return "steps"
    return "step" if ("step" in value if isinstance(value, dict) else hasattr(value, "step")) else "law"


_STEPS = (_NoisyVector, _ThresholdedKeys, _Selection, _SparseVector)
_Step = Annotated[_NoisyVector | _ThresholdedKeys | _Selection | _SparseVector, Discriminator("step")]
Declaration = Annotated[
    Annotated[DeclaredNoise, Tag("law")]
    | Annotated[_Step, Tag("step")]
    | Annotated[list[_Step], Tag("steps")],
    Discriminator(_form),
]


KEYS_BY_KIND = {
    "law": DeclaredNoise.model_fields,
    **{name: kind.model_fields for kind in _STEPS for name in get_args(kind.model_fields["step"].annotation)},
}


def built(declared: Declaration) -> Any:
    """What `audit` takes as `declared`."""
    return [step.built() for step in declared] if isinstance(declared, list) else declared.built()
