"""A declared law checked exactly, on code whose output is its traced noisy values and nothing else."""

from collections.abc import Callable
from typing import Any

import numpy as np

from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.domain import probes_of
from madp_audit.mechanisms import Additive
from madp_audit.verification.pair_text import shown

_MOST_INPUTS, _MOST_CELLS = 64, 200_000
# Float32 keeps seven digits of a scale.
_SLACK = 1e-6


def departure_from(
    law: Any, config: AuditConfig, ask: Callable[..., dict[str, Any]]
) -> tuple[str | None, int]:
    """How the code departs from `law`, if it does, and on how many inputs it follows it."""
    assert isinstance(law, Additive)
    pair = next((pair for pair in config.pairs if law.are_neighbours(*pair)), None)
    if pair is None:
        return None, 0
    most = min(_MOST_INPUTS, _MOST_CELLS // law.limits.size)
    probes = probes_of(law, config.neighbours, pair, np.float64, most)
    inputs = [*pair, *(probe.x for probe in sorted(probes, key=lambda probe: probe.size))]
    followed = 0
    for x, site in zip(inputs, ask("sites", inputs=inputs).get("sites", []), strict=False):
        centre = law.noise.snap(np.asarray(x, dtype=float)).ravel()
        if site is None or law.symmetric or site["law"] != law.noise.name or len(site["x"]) != centre.size:
            continue
        ratio, gap = np.min(site["scale"]) / law.noise.scale, np.abs(site["x"] - centre)
        if ratio < 1 - _SLACK:
            return (
                f"{site['place']} adds {ratio:.6g} times the declared noise on the input {shown(x)}",
                followed,
            )
        # Away from the given pair, code may clip, which is safe. The draws' own tests judge that.
        if np.any(gap > _SLACK * (np.abs(centre) + law.noise.scale)):
            if not any(x is own for own in pair):
                continue
            return (
                f"{site['place']} adds its noise to a value {gap.max():.6g} from the input {shown(x)}",
                followed,
            )
        followed += ratio < 1 + _SLACK
    return None, followed
