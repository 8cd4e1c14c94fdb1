"""The altered runs of an Opacus training. Each keeps the training's code, and changes only its gradients."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from opacus.optimizers import DPOptimizerFastGradientClipping

from madp_audit.dpsgd.arrays import Indices, as_floats
from madp_audit.dpsgd.canaries import CANARY_LENGTH, GradientCanaries
from madp_audit.dpsgd.checks import MOST_COMPARED, Squares, likely_twins
from madp_audit.dpsgd.watching import Probe, Step
from madp_audit.mechanisms.randomness import Floats

_FACTORS = (1e6, -1e3, 1e9, -30.0)


def _flat(released: Sequence[Any]) -> Floats:
    return np.concatenate([as_floats("a gradient", each).ravel() for each in released])


class Altering(Probe):
    """Sets every record's gradient to 0, for `most_steps` steps."""

    alters = True

    def __init__(self, most_steps: int) -> None:
        self.most_steps = most_steps


class Blank(Altering):
    """With no gradient in them, the steps hand on their noise alone. It is kept in declared deviations."""

    def __init__(self, most_steps: int) -> None:
        super().__init__(most_steps)
        self.rows: list[Floats] = []
        self._first: Step | None = None
        self._columns = np.zeros(0, np.intp)
        self._by_step: list[tuple[float, int]] = []
        self._by_parameter: dict[int, Floats] = defaultdict(lambda: np.zeros(2))

    def before(self, optimizer: Any, batch: Indices) -> None:
        _blank(optimizer)

    def after(self, step: Step, released: list[Any]) -> None:
        noise = _flat(released) / (step.unit * step.multiplier)
        self._by_step.append((float(noise @ noise), noise.size))
        if self._first is None:
            self._first, self._columns = step, likely_twins(noise)
        if step.shapes != self._first.shapes:
            return
        ends = np.cumsum([math.prod(shape) for shape in step.shapes])
        for number, part in enumerate(np.split(noise, ends[:-1])):
            if part.size:
                self._by_parameter[number] += np.array([part @ part, part.size])
        if len(self.rows) < MOST_COMPARED:
            self.rows.append(noise[self._columns])

    @property
    def columns(self) -> Indices:
        """The coordinates that `rows` holds."""
        return self._columns

    def squares(self, names: Sequence[str]) -> list[Squares]:
        by_step, by_parameter = np.array(self._by_step), np.array([*self._by_parameter.values()])
        names = [names[number] for number in self._by_parameter]
        return [
            Squares("at step {}", by_step[:, 0], by_step[:, 1].astype(np.intp)),
            Squares("on {}", by_parameter[:, 0], by_parameter[:, 1].astype(np.intp), names),
        ]


def _blank(optimizer: Any) -> None:
    for each in optimizer.params:
        if isinstance(optimizer, DPOptimizerFastGradientClipping):
            each.grad = torch.zeros_like(each)
        elif isinstance(each.grad_sample, list):
            each.grad_sample = [part.new_zeros(part.shape) for part in each.grad_sample]
        elif each.grad_sample is not None:
            each.grad_sample = each.grad_sample.new_zeros(each.grad_sample.shape)


class Lone(Altering):
    """With the noise turned off, one record of each batch has a long gradient, and the others none.

    The first two steps have no gradient at all. Unless they agree, the noise is still on.
    """

    noiseless = True

    def __init__(self, most_steps: int) -> None:
        super().__init__(most_steps)
        self._still: list[Floats] = []
        self._shifts: list[float] = []

    def weights(self, is_chosen: Any) -> Floats:
        return is_chosen * (len(self._still) == 2) * _FACTORS[len(self._shifts) % len(_FACTORS)]

    def after(self, step: Step, released: list[Any]) -> None:
        moved = _flat(released) / step.unit
        if len(self._still) < 2:
            self._still.append(moved)
        elif step.batch.size and moved.size == self._still[0].size:
            self._shifts.append(float(np.linalg.norm(moved - self._still[0])))

    @property
    def shift(self) -> float | None:
        """The most that a record moved a step, in clipping norms; None if that was not seen."""
        finite = [shift for shift in self._shifts if math.isfinite(shift)]
        return (max(finite) or None) if finite and np.array_equal(self._still[0], self._still[1]) else None


class Neighbour(Altering):
    """One of a pair of runs, on given batches whose gradients are all long.

    With `present`, one record of each batch has the longest, reversed. Without, that record has no gradient
    and another's input, which shows if a record reaches the gradients of others.
    """

    def __init__(
        self, most_steps: int, batches: Sequence[Indices] | None, present: bool, noiseless: bool = False
    ) -> None:
        super().__init__(most_steps)
        self.batches, self._present, self.noiseless = batches, present, noiseless
        self.released: list[Any] = []

    def inputs(self, rows: Any, is_chosen: Any) -> Any:
        places = np.where(is_chosen & (not self._present), len(rows) - 1, np.arange(len(rows)))
        return rows[torch.from_numpy(places)]

    def weights(self, is_chosen: Any) -> Floats:
        return np.where(is_chosen, -1e6 * self._present, 1e3)

    def after(self, step: Step, released: list[Any]) -> None:
        self.released.append(_flat(released))


class Planted(Altering):
    """The first records of the data set are gradient canaries, and the others have no gradient."""

    def __init__(self, most_steps: int, canaries: GradientCanaries) -> None:
        super().__init__(most_steps)
        self._canaries = canaries

    def before(self, optimizer: Any, batch: Indices) -> None:
        _blank(optimizer)
        canaries = self._canaries
        rows = np.flatnonzero((batch >= 0) & (batch < canaries.count))
        rows = rows[canaries.member[batch[rows]]]
        places = canaries.coordinates[batch[rows]]
        for each in optimizer.params:
            here = (places >= 0) & (places < each.numel())
            _plant(optimizer, each, rows[here], places[here], batch.size)
            places = places - each.numel()

    def after(self, step: Step, released: list[Any]) -> None:
        if (noisy := _flat(released) / step.unit).size == self._canaries.size:
            self._canaries.observe(noisy)


def _plant(optimizer: Any, parameter: Any, rows: Indices, places: Indices, size: int) -> None:
    if isinstance(optimizer, DPOptimizerFastGradientClipping):  # Its gradients come clipped and summed.
        parameter.grad.view(-1)[places] = float(optimizer.max_grad_norm)
        return
    parts = parameter.grad_sample if isinstance(parameter.grad_sample, list) else [parameter.grad_sample]
    if sum(map(len, parts)) != size:
        return
    for part in parts:
        here = (rows >= 0) & (rows < len(part))
        length = CANARY_LENGTH * float(optimizer.max_grad_norm)
        part.view(len(part), parameter.numel())[rows[here], places[here]] = length
        rows = rows - len(part)
