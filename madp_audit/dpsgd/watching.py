"""Running an Opacus training under hooks, which see its batches and steps and let a probe alter them."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from types import MethodType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from opacus import PrivacyEngine
from opacus.optimizers import DPOptimizer
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader

from madp_audit.dpsgd.arrays import Indices
from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import Floats


@dataclass(frozen=True)
class Step:
    """One noisy step, as it was declared to Opacus.

    unit: how far one clipped gradient moves the gradient that the step hands on.
    batch: the records that it read. Those that no DataLoader was seen to deliver have negative numbers.
    """

    multiplier: float
    rate: float
    unit: float
    batch: Indices
    shapes: tuple[tuple[int, ...], ...]
    precision: float


@dataclass
class Run:
    """What one call of the training did. `bare` counts steps that changed the model past Opacus."""

    steps: list[Step] = field(default_factory=list)
    engine: Any = None
    records: int = 0
    names: tuple[str, ...] = ()
    delivered: list[Indices] = field(default_factory=list)
    bare: int = 0
    bare_and_still: int = 0


class Probe:
    """What a run alters and reads. This one leaves the training as it is, and the others stop its model.

    most_steps: after so many, the run is ended.
    batches: if given, the training's DataLoader delivers these, and draws none.
    """

    most_steps = math.inf
    batches: Sequence[Indices] | None = None
    alters = False
    noiseless = False

    def inputs(self, rows: Any, is_chosen: Any) -> Any:
        """The first input of the model. `is_chosen` marks the rows of one record, chosen for each step."""
        return rows

    def weights(self, is_chosen: Any) -> Floats:
        """A factor for each row's gradient."""
        return np.zeros(len(is_chosen))

    def before(self, optimizer: Any, batch: Indices) -> None:
        """Called before `batch`'s gradients are clipped."""

    def after(self, step: Step, released: list[Any]) -> None:
        """Called with the noisy gradient of each parameter."""


class _Enough(BaseException):
    """Ends a run. The training's own `except Exception` does not catch it."""


class _Recorded:
    """A DataLoader's sampler, whose draws wait in a queue until their batches are delivered."""

    def __init__(self, sampler: Any, queue: deque[Any], given: Iterator[Indices] | None) -> None:
        self._sampler, self._queue, self._given = sampler, queue, given

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        self._queue.clear()
        given = self._given and (batch.tolist() for _, batch in zip(range(len(self)), self._given))  # noqa: B905
        for indices in given or self._sampler:
            self._queue.append(indices)
            yield indices


def watch(train: Callable[[], Any], probe: Probe) -> Run:
    """Call `train` with `probe` in place."""
    watcher = _Watcher(probe)
    with ExitStack() as stack, suppress(_Enough):
        watcher.install(stack)
        train()
    return watcher.run


class _Watcher:
    def __init__(self, probe: Probe) -> None:
        self.run, self._probe = Run(), probe
        self._given = iter(probe.batches) if probe.batches else None
        self._queues: dict[Any, deque[Any]] = {}
        self._model: Any = None
        self._dataset: Any = None
        self._axis, self._rate = 0, 1.0
        self._names: dict[Any, str] = {}
        self._delivered: Indices | None = None  # by the last DataLoader that delivered any batch
        self._is_public = False  # whether that loader reads another data set
        self._backward: list[Indices] = []  # those of each call that got a gradient
        self._clipped: list[Indices] = []  # those that wait for the next noise
        self._chosen: int | None = None
        self._unknown = 0
        self._is_noised = False

    def install(self, stack: ExitStack) -> None:
        make_private, create, iterate = PrivacyEngine.make_private, DPOptimizer.__init__, DataLoader.__iter__
        sampler_of = vars(DataLoader)["_index_sampler"].fget

        def made_private(engine: Any, **given: Any) -> Any:
            made = make_private(engine, **given)
            self._set_up(engine, made, given)
            return made

        def created(optimizer: Any, /, *arguments: Any, **keywords: Any) -> None:
            create(optimizer, *arguments, **keywords)
            optimizer.pre_step = MethodType(self._pre_step, optimizer)
            stack.callback(vars(optimizer).pop, "pre_step", None)

        def recorded(loader: Any) -> _Recorded:
            given = self._given if loader.dataset is self._dataset and not self._is_other(loader) else None
            return _Recorded(sampler_of(loader), self._queues.setdefault(loader, deque()), given)

        for owner, name, replacement in (
            (PrivacyEngine, "make_private", made_private),
            (DPOptimizer, "__init__", created),
            (DataLoader, "_index_sampler", property(recorded)),
            (DataLoader, "__iter__", lambda loader: self._deliveries(loader, iterate(loader))),
        ):
            stack.enter_context(patch.object(owner, name, replacement))
        stack.enter_context(register_module_forward_pre_hook(self._on_input))
        stack.enter_context(register_module_forward_hook(self._on_output))
        stack.enter_context(register_optimizer_step_pre_hook(self._on_update))

    @staticmethod
    def _is_other(loader: Any) -> bool:
        """Whether its sampler gives anything but a list of records for each batch."""
        return loader.batch_sampler is None or isinstance(loader.dataset, torch.utils.data.IterableDataset)

    def _set_up(self, engine: Any, made: Any, given: dict[str, Any]) -> None:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            raise UsageError("a distributed training cannot be watched; run it in one process for the audit")
        module, loader = given["module"], made[-1]
        # Opacus reads a layer's gradient before the layer's own hooks do, so take the module around it.
        is_layer = any(each.requires_grad for each in module.parameters(recurse=False))
        self._model = made[0] if is_layer else module
        self._dataset, self._rate = loader.dataset, 1 / len(loader)
        self._axis = 0 if given.get("batch_first", True) else 1
        self._names = {each: name for name, each in module.named_parameters()}
        self.run.engine, self.run.records = engine, len(loader.dataset)

    def _deliveries(self, loader: Any, batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            queue = self._queues.get(loader)
            indices = queue.popleft() if queue else None
            self._is_public = loader.dataset is not self._dataset
            is_known = indices is not None and not self._is_public and not self._is_other(loader)
            self._delivered = np.array(indices, dtype=np.intp) if is_known else None
            yield batch

    def _on_input(self, module: Any, inputs: tuple[Any, ...]) -> Any:
        if module is not self._model or not (inputs and torch.is_tensor(inputs[0])):
            return None
        delivered = self._delivered
        if delivered is None or not delivered.size or inputs[0].shape[:1] != delivered.shape or self._axis:
            return None
        chosen = delivered[0] if self._chosen is None else self._chosen
        return self._probe.inputs(inputs[0], delivered == chosen), *inputs[1:]

    def _on_output(self, module: Any, inputs: Any, output: Any) -> None:
        if module is not self._model:
            return
        tensors = [each for each in tree_leaves(output) if torch.is_tensor(each) and each.requires_grad]
        if not (tensors := [each for each in tensors if each.ndim]):
            return
        # A sequence model may put its batch second, and still return one row for each record.
        axes = [min(self._axis, each.ndim - 1) for each in tensors]
        batch = self._delivered
        if batch is not None and self._axis and tensors[0].shape[axes[0]] != batch.size:
            axes = [0] * len(tensors)
        rows = tensors[0].shape[axes[0]]
        if batch is None or batch.size != rows:
            self._unknown += rows
            batch = np.arange(-self._unknown, rows - self._unknown)
        batch = batch.copy()  # Its identity tells this call from the next on the same records.
        for tensor, axis in zip(tensors, axes, strict=True):
            if tensor.shape[axis] == rows:
                tensor.register_hook(lambda gradient, axis=axis: self._on_gradient(gradient, axis, batch))

    def _on_gradient(self, gradient: Any, axis: int, batch: Indices) -> Any:
        if not self._backward or self._backward[-1] is not batch:
            self._backward.append(batch)
        if self._chosen is None and batch.size:
            self._chosen = int(batch[0])
        if not self._probe.alters:
            return None
        shape = [-1 if each == axis else 1 for each in range(gradient.ndim)]
        return gradient * gradient.new_tensor(self._probe.weights(batch == self._chosen)).view(shape)

    def _pre_step(self, optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
        pre_step = type(optimizer).pre_step
        if self._model is None or not optimizer.params:
            return pre_step(optimizer, *arguments, **keywords)
        passes = optimizer.accumulated_iterations
        batch = np.concatenate([np.zeros(0, np.intp), *self._backward[-passes:]])
        if not self._backward:  # The model was not seen to run.
            batch = np.array([-1])
        self._clipped.append(batch)
        self._backward = []
        multiplier, hook = optimizer.noise_multiplier, optimizer.step_hook
        divisor = optimizer.expected_batch_size * passes if optimizer.loss_reduction == "mean" else 1
        unit = float(optimizer.max_grad_norm / divisor)
        self._probe.before(optimizer, batch)
        if self._probe.noiseless:
            optimizer.noise_multiplier, optimizer.step_hook = 0.0, None
        is_noised = pre_step(optimizer, *arguments, **keywords)
        if self._probe.noiseless:
            optimizer.noise_multiplier, optimizer.step_hook = multiplier, hook
            if hook and is_noised:
                hook(optimizer)
        if is_noised:
            self._release(optimizer, float(multiplier), unit, passes)
        return is_noised

    def _release(self, optimizer: Any, multiplier: float, unit: float, passes: int) -> None:
        history, parameters = self.run.engine.accountant.history, optimizer.params
        rate = min(float(history[-1][1]) if history else self._rate * passes, 1.0)
        shapes = tuple(tuple(each.shape) for each in parameters)
        precision = max(torch.finfo(each.dtype).eps for each in parameters)
        step = Step(multiplier, rate, unit, np.concatenate(self._clipped), shapes, precision)
        self.run.names = self.run.names or tuple(self._names.get(each, "?") for each in parameters)
        self.run.steps.append(step)
        self.run.delivered += self._clipped
        self._clipped, self._chosen, self._is_noised = [], None, True
        self._probe.after(step, [each.grad.detach() for each in parameters])
        if self._probe.alters:
            for each in parameters:
                each.grad = torch.zeros_like(each)
        self._stop_if_enough()

    def _on_update(self, optimizer: Any, *_: Any) -> None:
        if self._model is None or isinstance(optimizer, DPOptimizer):
            return
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        gradients = [each.grad for each in parameters if each in self._names and each.grad is not None]
        if not gradients:
            return
        if not self._is_noised and not self._is_public:
            self.run.bare += 1
            self.run.bare_and_still += not any(each.any() for each in gradients)
            self._stop_if_enough()
        self._is_noised = False

    def _stop_if_enough(self) -> None:
        if len(self.run.steps) + self.run.bare >= self._probe.most_steps:
            raise _Enough
