"""The hook for torch: a mode that sees every call, with a table of the tensors that are noise."""

from __future__ import annotations

import functools
import sys
import weakref
from contextlib import nullcontext
from typing import Any

import numpy as np

from madp_audit.tracing import arithmetic, carriers, laws
from madp_audit.tracing.hooks import drawing
from madp_audit.tracing.tape import DISCRETE, INITIAL, BareNoise, Tape, active

_OPERATIONS = {
    **dict.fromkeys(("add", "radd", "iadd"), "add"),
    **dict.fromkeys(("sub", "rsub", "isub", "subtract"), "sub"),
    **dict.fromkeys(("mul", "rmul", "imul", "multiply"), "mul"),
    **dict.fromkeys(("div", "truediv", "itruediv", "idiv", "divide", "true_divide"), "div"),
    **{name: name for name in ("lt", "le", "gt", "ge")},
}
# These pass the values on, perhaps some of them or in another order.
_PASSING = frozenset(
    [
        "to",
        "float",
        "double",
        "cpu",
        "clone",
        "detach",
        "contiguous",
        "view",
        "view_as",
        "reshape",
        "reshape_as",
        "flatten",
        "squeeze",
        "unsqueeze",
        "t",
        "transpose",
        "permute",
        "getitem",
        "expand",
        "expand_as",
        "type",
        "type_as",
        "tensor",
        "as_tensor",
        "get",
        "narrow",
    ]
)
_OTHER_DRAWS = frozenset(
    [
        "randint_like",
        "random",
        "poisson",
        "cauchy",
        "log_normal",
        "geometric",
        "gumbel_softmax",
        "standard_gamma",
        "sample_dirichlet",
        "binomial",
    ]
)
_DRAWS = _OTHER_DRAWS | frozenset(
    [
        "normal",
        "randn",
        "randn_like",
        "rand",
        "rand_like",
        "uniform",
        "exponential",
        "bernoulli",
        "multinomial",
        "randperm",
        "randint",
        "kaiming_uniform",
        "dropout",
        "dropout1d",
        "dropout2d",
        "dropout3d",
        "alpha_dropout",
        "feature_alpha_dropout",
    ]
)
_noises: dict[int, tuple[Any, BareNoise]] = {}


def watching() -> Any:
    """A context in which torch's draws are seen, if torch is imported."""
    torch = sys.modules.get("torch")
    return _mode(torch)() if hasattr(torch, "overrides") else nullcontext()


@functools.cache
def _mode(torch: Any) -> Any:
    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            tape, keywords = active.tape, keywords or {}
            name = getattr(function, "__name__", "").strip("_")
            if tape is not None and name in _DRAWS:
                return drawing.hooked(function, functools.partial(_draw, name))(*arguments, **keywords)
            if tape is not None and arguments and (name in _OPERATIONS or name in _READING):
                return _follow(tape, name, function, arguments, keywords)
            return function(*arguments, **keywords)

        def __exit__(self, *error: Any) -> None:
            _noises.clear()
            super().__exit__(*error)

    return Watching


_READING = _PASSING | {"item", "numpy", "tolist", "neg"}


def _torch() -> Any:
    return sys.modules["torch"]


def _array(value: Any) -> Any:
    """The numbers of a tensor. Where numpy has its type, they are not copied."""
    if not isinstance(value, _torch().Tensor):
        return carriers.plain(value)
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.dtype == _torch().bfloat16 else tensor).numpy()


def _number(value: Any) -> Any:
    return drawing.numbers(_array(value))


def _filled(tensor: Any, value: Any) -> Any:
    """`tensor`, set to `value`. It is noise if that is a carrier."""
    values = np.array(carriers.plain(value), order="C")
    tensor.data.copy_(_torch().from_numpy(values).reshape(tensor.shape))
    return _remembering(tensor, getattr(value, "_noise", None))


def _remembering(tensor: Any, noise: BareNoise | None) -> Any:
    key = id(tensor)
    if noise is None:
        _noises.pop(key, None)
    else:
        _noises[key] = (weakref.ref(tensor, lambda _: _noises.pop(key, None)), noise)
    return tensor


def _remembered(value: Any) -> BareNoise | None:
    entry = _noises.get(id(value))
    if entry:
        return entry[1]
    return carriers.noise_of(value)


def _follow(tape: Tape, name: str, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    remembered = [_remembered(each) for each in arguments[:2]]
    if not any(remembered):
        return function(*arguments, **keywords)
    if name in _READING:
        result = function(*arguments, **keywords)
        if not remembered[0]:
            return result
        if name in ("item", "numpy", "tolist"):
            values = carriers.carrier(_array(arguments[0]), remembered[0])
            return values if name == "numpy" else getattr(values, name)()
        if not isinstance(result, _torch().Tensor):
            return result
        if name != "neg":
            return _remembering(result, remembered[0])
        noise = arithmetic.part_of(remembered[0], -_array(result))
        return _remembering(result, noise and arithmetic.scaled(noise, _array(result), -1.0, _array(result)))
    if len(arguments) != 2 or keywords.keys() - {"alpha"}:
        return function(*arguments, **keywords)
    sides = [np.array(_array(each)) for each in arguments]
    noises = [noise and arithmetic.part_of(noise, side) for noise, side in zip(remembered, sides)]
    result = function(*arguments, **keywords)
    if not any(noises) or not isinstance(result, _torch().Tensor) or not result.numel():
        return result
    if "alpha" in keywords:
        stretched = sides[1] * keywords["alpha"]
        noises[1] = noises[1] and arithmetic.scaled(
            noises[1], sides[1], keywords["alpha"], np.asarray(stretched)
        )
        sides[1] = stretched
    if name == "rsub":
        sides, noises = sides[::-1], noises[::-1]
    natural = _array(result)
    value, noise = arithmetic.combine(
        tape, _OPERATIONS[name], (sides[0], sides[1]), (noises[0], noises[1]), natural
    )
    return _remembering(result if value is natural else _filled(result, value), noise)


def _bound(names: str, arguments: Any, keywords: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    return {**defaults, **dict(zip(names.split(), arguments)), **keywords}


def _draw(name: str, tape: Tape, function: Any, *arguments: Any, **keywords: Any) -> Any:
    torch = _torch()
    if "dropout" in name:
        return _dropout(tape, function, arguments, keywords)
    in_place = function.__name__.endswith("_")
    if name == "normal" and not in_place:
        given = _bound("mean std size", arguments, keywords, mean=0.0, std=1.0)
        mean = given.pop("mean")
        zero = torch.zeros_like(mean) if isinstance(mean, torch.Tensor) else 0.0
        tensor = function(zero, given.pop("std"), **given)
        scale = _number(_bound("mean std", arguments, keywords, std=1.0)["std"])
        return _filled(
            tensor, drawing.noise(tape, laws.GAUSSIAN, _array(tensor).copy(), scale, _number(mean))
        )
    # Chances may be overwritten in place.
    first = arguments[0] if arguments else None
    chances = np.array(_array(first), dtype=float) if name in ("bernoulli", "multinomial") else None
    tensor = function(*arguments, **keywords)
    value = _array(tensor).copy()
    if not value.size:
        return tensor
    if in_place and (tensor.requires_grad or getattr(function, "__module__", "") == "torch.nn.init"):
        value = drawing.other(tape, value, kind=INITIAL)
    elif name == "normal":
        given = _bound("self mean std", arguments, keywords, mean=0.0, std=1.0)
        mean = float(given["mean"])
        value = drawing.noise(tape, laws.GAUSSIAN, value - value.dtype.type(mean), given["std"], mean)
    elif name in ("randn", "randn_like"):
        value = drawing.noise(tape, laws.GAUSSIAN, value, 1.0)
    elif name in ("rand", "rand_like"):
        value = drawing.uniform(tape, value)
    elif name == "uniform":
        given = _bound("self from to", arguments, keywords, **{"from": 0.0, "to": 1.0})
        low, high = float(given["from"]), float(given["to"])
        value = drawing.uniform(tape, np.asarray((value - low) / ((high - low) or 1.0)), low, high)
    elif name == "exponential":
        rate = _bound("self lambd", arguments, keywords, lambd=1.0)["lambd"]
        value = drawing.noise(tape, laws.EXPONENTIAL, value, 1 / rate)
    elif name == "bernoulli":
        given = _bound("self p", arguments, keywords, p=0.5 if in_place else chances)
        value = tape.decide(laws.COIN, _number(given["p"]), value)
    elif (
        name == "multinomial"
        and chances is not None
        and chances.size == chances.shape[-1]
        and value.size == 1
    ):
        value = tape.decide(laws.CHOICE, chances.ravel(), value)
    elif name == "randperm":
        value = drawing.indices(tape, value, value.size, False)
    elif name == "randint" and len(arguments) == 2 and isinstance(arguments[1], (tuple, list)):
        value = drawing.indices(tape, value, int(arguments[0]), True)
    else:
        value = drawing.other(tape, value)
    return _filled(tensor, value)


def _dropout(tape: Tape, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Draw a mask from a seed that can be repeated. A batch that is a row longer then keeps the others'."""
    torch = _torch()
    if not _bound("input p training", arguments, keywords, training=True)["training"]:
        return function(*arguments, **keywords)
    seed = drawing.other(tape, int(torch.randint(2**62, ())), "dropout", DISCRETE)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return function(*arguments, **keywords)


def distribution(tape: Tape, sample: Any, law: Any, *arguments: Any, **keywords: Any) -> Any:
    """The handler for torch's Laplace and Gumbel laws, which it builds from uniform draws."""
    name = type(law).__name__.lower()
    if name not in (laws.LAPLACE, laws.GUMBEL):
        active.tape = tape
        return sample(law, *arguments, **keywords)
    tensor = sample(law, *arguments, **keywords)
    return _filled(
        tensor, drawing.noised(tape, name, _array(law.loc), _array(tensor).copy(), _array(law.scale))
    )
