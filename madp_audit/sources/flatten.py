"""Split any Python value into its form (types, lengths, keys, text) and its numbers.

This file uses the standard library only, because other interpreters load it to report their draws.

Stored events name the parts of a value's base form and sum over its numbers, so that form never changes.
Whatever else is read of a value stands beside it, as ("more", base form, extras). Each extra is a name, with
{} for the value, and a form. If something was not read, the whole is wrapped as ("noted", form, notes).
"""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import itertools
import logging
import numbers
import re
import struct
import types
from array import array
from collections import UserDict, UserList, UserString
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

MAX_PARTS = 1_000_000
# The most parts that are searched one by one. A long array is searched whole, so it counts as a short one.
MAX_SEARCHED, LONG_ARRAY = 200_000, 64
MAX_DEPTH = 64
EXACT_INTEGERS = 2**53
ARRAY_KINDS = {"f": "float", "i": "int", "u": "int", "b": "bool"}
CUT, SKIPPED = "cut", "skipped"
TOO_WIDE = (
    f"An output has more than {MAX_SEARCHED:,} characters and numbers outside long arrays, too many to "
    "search for one that leaks. Return the numbers in arrays, or audit it a part at a time."
)

_REMEDY = "Return the numbers or text that it releases."
_HEX_PLACE = re.compile(r" at 0x[0-9a-fA-F]+")
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]{8,16}\b")
_PRINTED_ADDRESS = re.compile(r"(?<= at 0x)(?:[0-9a-fA-F]{8,16}(?=>)|[0-9a-fA-F]{12,16}\b)")
_LONG_FLOAT = re.compile(r"(?<![\w.])(?=[\d.]{14,22}(?![\d.]))\d+\.\d+")
# Long enough that random bytes all but never pass for text.
_SHORTEST_ENCODED = 16
_ENCODED_TEXT = re.compile(rb"[\t\n\r -~]{%d,}" % _SHORTEST_ENCODED)
# Longer text of only 0 and 1 is a bit vector.
_LONGEST_WORD = 32
_BASE_MESSAGE, _BASE_REPR = 500, 10_000
_FLOAT_DIGITS = 15
# The bits of a long integer are always read. Its decimal digits repeat them, at ten times the cost.
_DIGITS_A_WORD, _MOST_DIGITS = 10, 20_000
_MOST_DENSE_CELLS = 4096
_MOST_NAMES_NOTED = 4
_ATOMS = frozenset({float, int, bool, str, type(None)})
_PLAIN = (numbers.Number, str, bytes, list, tuple, dict, set, type(None))
_BUILT_IN = (int, float, str, bytes, list, tuple, dict, set, frozenset)
_CONVERSIONS: dict[str, Any] = {
    "__float__": float,
    "__index__": int,
    "__int__": int,
    "__bool__": bool,
    "__len__": len,
    "__bytes__": bytes,
}
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_USUAL_TENSORS = ("torch.float32", "torch.int64", "torch.bool")
# Scikit-learn keeps the trees of some models under private names, although they are what it predicts with.
_PRIVATE_WEIGHTS = ("_predictors", "_baseline_prediction")
_SECONDS_IN = {"hour": 3600.0, "minute": 60.0, "second": 1.0, "microsecond": 1e-6}


class OutcomeTooLarge(ValueError):
    """An outcome is past a stated limit."""


class AttackFailed(Exception):
    """The user's attack gave no numbers. The message names the cause."""


def flatten(value: Any) -> tuple[Any, Sequence[float]]:
    """The form, as nested tuples of strings and whole numbers, and the numbers in reading order."""
    kind = type(value)
    if kind is bool or (kind is int and abs(value) <= EXACT_INTEGERS):
        return kind.__name__, [float(value)]
    if kind is str and len(value) <= _LONGEST_WORD and " at 0x" not in value:
        return ("str", value), []
    reader = _Reader()
    form = reader.walk(value, 0)
    size = len(reader.leaves)
    require_size(size)
    if size - reader.searched_whole + reader.characters > MAX_SEARCHED:
        reader.note(CUT, TOO_WIDE)
    if reader.notes:
        notes = {(kind, sentence.replace("{}", "y")) for kind, sentence in reader.notes}
        form = ("noted", form, tuple(sorted(notes)))
    # A list would take longer to make than very many numbers take to draw.
    return form, reader.leaves if size > MAX_SEARCHED else reader.leaves.tolist()


def decode(attack: Any, value: Any) -> tuple[Any, list[float]]:
    """What the user's attack makes of an output, as `flatten` gives it. An exception is not shown to it."""
    try:
        found = None if isinstance(value, BaseException) else attack(value)
    except Exception as error:
        cause = f"{type(error).__name__}: {error} on the output {value!r:.80}"
        raise AttackFailed(
            f"the attack raised {cause}; where it has no answer, let it return None"
        ) from error
    leaves = list(flatten(found)[1])
    if found is not None and not leaves:
        raise AttackFailed(f"the attack must return a number or several, not {found!r:.60}")
    form = "float" if len(leaves) == 1 else ("array", "float", (len(leaves),), "float64")
    return form if leaves else "None", leaves


def require_size(parts: int) -> None:
    if parts > MAX_PARTS:
        raise OutcomeTooLarge(f"an output is past the limit of {MAX_PARTS:,} numbers, items or characters")


class _Reader:
    """Walks one outcome. In a note, {} stands for the value that is being walked."""

    __slots__ = ("characters", "in_array", "leaves", "notes", "searched_whole", "within")

    def __init__(self) -> None:
        self.leaves = array("d")
        self.notes: list[tuple[str, str]] = []
        self.within: list[Any] = []
        self.characters = self.searched_whole = 0
        self.in_array = False

    def note(self, kind: str, sentence: str) -> None:
        self.notes.append((kind, sentence))

    def walk(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is float:
            self.leaves.append(value)
            return "float"
        if kind is bool:
            self.leaves.append(float(value))
            return "bool"
        if kind is int:
            return self._integer(value)
        if value is None:
            return "None"
        if kind is str:
            return self._string(value)
        if depth >= MAX_DEPTH:
            raise OutcomeTooLarge(f"an output is nested past the limit of {MAX_DEPTH} levels")
        if kind is list or kind is tuple:
            return self._sequence(kind.__name__, value, depth)
        if kind is dict:
            return self._keyed("dict", value.items(), len(value), depth)
        if kind is set:
            return self._set(value, depth)
        if _is_numpy(value.__class__):
            return self._array(value, depth)
        return self._guarded(value, depth)

    def _guarded(self, value: Any, depth: int) -> Any:
        """Reads a value whose own code runs meanwhile, and may raise or lead back to the value."""
        name, start = type(value).__name__, len(self.leaves)
        if any(value is outer for outer in self.within):
            return ("label", name, "...")
        self.within.append(value)
        try:
            return self._instance(value, depth)
        except OutcomeTooLarge:
            raise
        except Exception as error:
            del self.leaves[start:]
            self.note(CUT, f"Reading {{}}, of type {name}, raised {type(error).__name__}. {_REMEDY}")
            return ("label", name, "unreadable")
        finally:
            self.within.pop()

    def _instance(self, value: Any, depth: int) -> Any:
        names = _record_fields(value.__class__)
        if names and names == tuple(getattr(value, "__dict__", ())):
            return self._fields(type(value).__name__, vars(value), depth)
        extras: dict[str, Any] = {}
        if isinstance(value, (type, types.ModuleType, logging.Logger)) or inspect.isroutine(value):
            self._code(value, extras)
            return self._more(self._label(value, extras), extras, depth)
        if _is_network(value):
            extras.update(self._weights(value))
            # A compiled module has the methods of a container, but they raise.
            listed = None if hasattr(type(value), "graph") else self._container(value, extras, depth)
            return self._more(listed or self._label(value, extras), extras, depth)
        if _is_tensor(value):
            form = self.walk(self._dense(value).tolist(), depth + 1)
            if str(value.dtype) not in _USUAL_TENSORS:
                extras["{}.dtype"] = str(value.dtype)
        elif hasattr(value, "__array_interface__") and hasattr(value, "tolist") and not _is_table(value):
            form = self._array(value, depth)
        else:
            form = self._container(value, extras, depth) or self._scalar(value, extras, depth)
        if not form:
            form = self._object(value, extras, depth)
        elif not isinstance(value, (BaseException, enum.Enum)) and not _is_table(value):
            # A number or a container of a special type may carry more than its items.
            extras.update(_named(_carried(value)))
            if isinstance(value, _BUILT_IN):
                self._note_private(_private_names(value))
        return self._more(form, extras, depth)

    def _more(self, form: Any, extras: dict[str, Any], depth: int) -> Any:
        if not extras:
            return form
        return ("more", form, tuple([(name, self._part(name, item, depth)) for name, item in extras.items()]))

    def _part(self, name: str, value: Any, depth: int) -> Any:
        start = len(self.notes)
        form = self.walk(value, depth + 1)
        if len(self.notes) > start:
            self._rename(start, name)
        return form

    def _rename(self, start: int, name: str) -> None:
        """Makes the notes from `start` on speak of the enclosing value, whose part `name` they are about."""
        notes = dict.fromkeys(self.notes[start:])
        self.notes[start:] = [(kind, sentence.replace("{}", name, 1)) for kind, sentence in notes]

    def _integer(self, value: int) -> Any:
        if abs(value) <= EXACT_INTEGERS:
            self.leaves.append(float(value))
            return "int"
        # A float drops the low digits, which may be where the leak is.
        self.leaves.extend((float(max(-(2**1023), min(value, 2**1023))), float(value % 2**32)))
        # Both counts follow from the words alone, so that numbers of about one size share a form.
        words = (value.bit_length() + 31) // 32
        require_size(len(self.leaves) + words)
        packed = (value % 2 ** (32 * words)).to_bytes(4 * words, "little")
        self.leaves.extend(map(float, struct.unpack(f"<{words}I", packed)[1:]))
        places = _DIGITS_A_WORD * words
        if self.in_array or len(self.leaves) + places > _MOST_DIGITS:
            places = 0
        else:
            digits = decimal.Decimal(value).as_tuple().digits[::-1]
            self.leaves.extend(map(float, digits + (0,) * (places - len(digits))))
        return ("more", "bigint", (("{}", ("digits", words - 1, places)),))

    def _string(self, value: str) -> Any:
        if len(value) > _LONGEST_WORD and not value.strip("01"):
            require_size(len(value))
            self.leaves.extend(map(float, value))
            return ("array", "byte", (len(value),), "bit string")
        if " at 0x" in value:
            value = _PRINTED_ADDRESS.sub(lambda address: "0" * len(address.group()), value)
        return ("str", self._counted(value))

    def _counted(self, text: str) -> str:
        require_size(len(text))
        self.characters += len(text)
        return text

    def _sequence(self, name: str, items: Collection[Any], depth: int) -> Any:
        require_size(len(self.leaves) + len(items))
        start, walk = len(self.notes), self.walk
        form = ("sequence", name, tuple([walk(item, depth + 1) for item in items]))
        if len(self.notes) > start:
            self._rename(start, "{}[*]")
        return form

    def _keyed(self, name: str, items: Iterable[tuple[Any, Any]], size: int, depth: int) -> Any:
        require_size(len(self.leaves) + size)
        entries = []
        for key, item in items:
            text = repr(key) if type(key) is str else self._key(key)
            plain = type(item) in _ATOMS
            entries.append(
                (text, self.walk(item, depth) if plain else self._part(f"{{}}[{text}]", item, depth))
            )
        return ("mapping", name, tuple(entries))

    def _key(self, key: Any) -> str:
        if type(key).__repr__ is object.__repr__:
            self.note(
                CUT, f"Nothing could be read of the {type(key).__name__} keys of {{}}. Use text as keys."
            )
        return _key_text(key)

    def _fields(self, name: str, fields: Mapping[str, Any], depth: int) -> Any:
        forms = [
            (
                str(key),
                self.walk(item, depth) if type(item) in _ATOMS else self._part(f"{{}}.{key}", item, depth),
            )
            for key, item in fields.items()
        ]
        return ("object", name, tuple(forms))

    def _array(self, value: Any, depth: int) -> Any:
        require_size(value.size)
        kind, masked = ARRAY_KINDS.get(value.dtype.kind), hasattr(value, "mask")
        if kind and value.ndim and not masked:
            items = (value if _is_numpy(value.__class__) else _as_array(value)).ravel()
            if kind != "int" or max(-int(items.min(initial=0)), int(items.max(initial=0))) <= EXACT_INTEGERS:
                self.leaves.frombytes(items.astype("float64", copy=False).tobytes())
                self.searched_whole += max(value.size - LONG_ARRAY, 0)
                return ("array", kind, tuple(value.shape), value.dtype.name)
        if masked and not value.dtype.names and value.mask.any():
            self.note(SKIPPED, "The data under the mask of {} were not read.")
        if value.ndim:
            self.in_array = kind == "int"
            form = self._sequence("array", value.tolist(), depth)
            self.in_array = False
        else:
            form = self.walk(float(value) if kind == "float" else value.tolist(), depth + 1)
        return self._more(form, {"{}.dtype.names": value.dtype.names}, depth) if value.dtype.names else form

    def _dense(self, tensor: Any) -> Any:
        """A torch tensor with all its entries written out."""
        if tensor.is_leaf and tensor.grad is not None:
            self.note(SKIPPED, "The gradients kept in {} were not read.")
        require_size(tensor.numel())
        tensor = tensor.detach()
        return (tensor.dequantize() if tensor.is_quantized else tensor.to_dense()).cpu()

    def _weights(self, network: Any) -> dict[str, Any]:
        """The weights, buffers and public attributes of a torch module and of the modules in it."""
        found = {**dict(network.named_buffers()), **network.state_dict(keep_vars=True)}
        private = []
        for path, module in network.named_modules():
            for name, item in vars(module).items():
                own = f"{path}.{name}" if path else name
                if not name.startswith("_"):
                    found.setdefault(own, item)
                # Those of these types are the registers in which torch keeps weights and hooks.
                elif not isinstance(item, (dict, set, bool, type(None))):
                    private.append(own)
        self._note_private(private)
        for name, item in found.items():
            if _is_tensor(item):
                found[name] = _as_numpy(self._dense(item))
        return _named(found)

    def _container(self, value: Any, extras: dict[str, Any], depth: int) -> Any:
        name = type(value).__name__
        if isinstance(value, (bytes, bytearray)):
            return self._bytes(value, extras)
        if isinstance(value, UserString):
            return self._string(value.data)
        if _is_table(value):
            return self._table(value, extras, depth)
        if isinstance(value, Mapping):
            return self._keyed(name, value.items(), len(value), depth)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self._fields(name, value._asdict(), depth)
        if isinstance(value, (set, frozenset)):
            return self._set(value, depth)
        if isinstance(value, Iterator):
            if hasattr(value, "getvalue"):  # a file in memory, which may stand at its end
                extras["{}.getvalue()"] = value.getvalue()
            return self._sequence(name, list(itertools.islice(value, MAX_PARTS + 1)), depth)
        if isinstance(value, Collection) and not isinstance(value, (str, enum.Enum)):
            if hasattr(value, "tolist"):
                return self.walk(value.tolist(), depth + 1)
            if not hasattr(value, "ndim") or not _is_array_like(value):
                return self._sequence(name, value, depth)
            # The items of such an array are arrays again, down to those that have no length.
            return self._sequence(name, _as_array(value).tolist(), depth) if value.ndim else None
        return None

    def _set(self, items: Collection[Any], depth: int) -> Any:
        """Its own order comes from hashing, which differs between processes."""
        require_size(len(items))
        ordered = sorted(items, key=lambda item: self._sort_key(item, depth))
        return self._sequence(type(items).__name__, ordered, depth)

    def _sort_key(self, item: Any, depth: int) -> tuple[str, list[float], str]:
        if type(item) in _ATOMS:
            form, leaves = flatten(item)
            if form[0] != "more":
                return repr(form), list(leaves), ""
        reader = _Reader()
        reader.within = self.within
        form = reader.walk(item, depth + 1)
        return repr(base_form(form)), reader.leaves.tolist(), repr(form)

    def _bytes(self, value: bytes | bytearray, extras: dict[str, Any]) -> Any:
        require_size(len(value))
        name = type(value).__name__
        if _ENCODED_TEXT.fullmatch(value):
            return ("label", name, self._counted(value.decode()))
        self.leaves.extend(map(float, value))
        if len(value) >= _SHORTEST_ENCODED:
            text = value.decode(errors="replace")
            if _ENCODED_TEXT.search(value) or ("\ufffd" not in text and "".join(text.split()).isprintable()):
                extras["{}.decode()"] = text
        return ("array", "byte", (len(value),), name)

    def _table(self, value: Any, extras: dict[str, Any], depth: int) -> Any:
        name, is_frame = type(value).__name__, hasattr(value, "columns")
        is_column = len(self.within) > 1 and _is_table(self.within[-2])
        if not is_frame and value.name is not None:
            if depth == 0:
                name = f"{name} named {_key_text(value.name)}"
            elif not is_column:
                extras["{}.name"] = _key_text(value.name)
        if not is_column:
            for axis in ("index", "columns") if is_frame else ("index",):
                names = list(getattr(value, axis).names)
                if any(own is not None for own in names):
                    extras[f"{{}}.{axis}.names"] = names
            if getattr(value, "attrs", None):
                extras["{}.attrs"] = value.attrs
        return self._keyed(name + _unprinted(value), value.items(), value.size, depth)

    def _scalar(self, value: Any, extras: dict[str, Any], depth: int) -> Any:
        name = type(value).__name__
        if isinstance(value, BaseException):
            return self._error(value, extras)
        if isinstance(value, enum.Enum):
            if value.name is None:  # several flags at once
                extras["{}.value"] = value.value
            return ("label", name, str(value.name))
        if isinstance(value, str):
            return self._string(str.__str__(value))
        if isinstance(value, numbers.Integral):
            return self._integer(int(value))
        if isinstance(value, decimal.Decimal):
            _, digits, exponent = value.as_tuple()
            if len(digits) > _FLOAT_DIGITS or (value.is_finite() and abs(value.adjusted()) > 300):
                extras["the coefficient of {}"] = int(decimal.Decimal((0, digits, 0)))
            return self._fields(name, {"real": float(value), "exponent": exponent}, depth)
        if isinstance(value, complex):
            return self._fields(name, {"real": value.real, "imag": value.imag}, depth)
        if isinstance(value, (datetime.timedelta, datetime.date)) and value == value:  # NaT equals nothing
            return self._fields(name, _time_fields(value, extras), depth)
        if isinstance(value, numbers.Number) and hasattr(value, "__float__"):
            number = float(value)
            if isinstance(value, numbers.Rational) and value != number:
                extras.update({"{}.numerator": value.numerator, "{}.denominator": value.denominator})
            return self.walk(number, depth)
        return None

    def _error(self, error: BaseException, extras: dict[str, Any]) -> Any:
        public = _public(vars(error))
        details = {k: v for k, v in public.items() if isinstance(v, (int, float, str))}
        message = f"{error} {details}" if details else str(error)
        base = self._base_text(message, _BASE_MESSAGE, "the whole message of {}", extras)
        extras.update(_named({k: v for k, v in public.items() if k not in details}))
        if not all(type(item) in _ATOMS and str(item) in message for item in error.args):
            extras["{}.args"] = error.args
        if getattr(error, "__notes__", None):
            extras["{}.__notes__"] = error.__notes__
        causes = [f"{type(cause).__name__}: {cause}" for cause in _causes(error)]
        if causes:
            extras["the causes of {}"] = _ADDRESS.sub("", "\n".join(causes))
        return ("raises", type(error).__name__, base)

    def _base_text(self, text: str, most: int, name: str, extras: dict[str, Any]) -> str:
        """The part of a text that the base form holds. If that is not all of it, the whole is an extra."""
        base = _HEX_PLACE.sub("", text)[:most]
        whole = _ADDRESS.sub("", text).replace(" at 0x", "") if " at 0x" in text else text
        if whole != base:
            extras[name] = whole
        return self._counted(base)

    def _label(self, value: Any, extras: dict[str, Any]) -> Any:
        text = self._base_text(repr(value), _BASE_REPR, "the whole repr({})", extras)
        return ("label", type(value).__name__, text)

    def _object(self, value: Any, extras: dict[str, Any], depth: int) -> Any:
        kind = type(value)
        fields, others = self._attributes(value)
        private = [] if _is_sparse(value) else _private_names(value)
        if dataclasses.is_dataclass(value):
            others.update(fields)
            fields = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        elif callable(value):
            fields, others = {}, {**fields, **others}
        if hasattr(value, "get_params"):
            others.update({name: getattr(value, name) for name in _PRIVATE_WEIGHTS if name in private})
        private = [name for name in private if name not in fields and name not in others]
        extras.update(_named({name: item for name, item in others.items() if name not in fields}))
        extras.update(_conversions(value, bool(private) or not (fields or others)))
        has_repr = kind.__repr__ is not object.__repr__
        if fields or dataclasses.is_dataclass(value):
            if has_repr and not hasattr(value, "__dict__") and not dataclasses.is_dataclass(value):
                fields["__repr__()"] = self._label(value, extras)[2]
            elif has_repr and private and not hasattr(value, "get_params"):
                extras["repr({})"] = _steady(repr(value))
            self._note_private(private)
            return self._fields(kind.__name__, fields, depth)
        form = self._label(value, extras)
        if not extras and _only_names(form[2], kind) and not _is_empty(value, private):
            self.note(CUT, f"Nothing could be read of {{}}, of type {kind.__name__}. {_REMEDY}")
        elif "..." in form[2] and not extras:
            self.note(CUT, f"Only the repr of {{}} could be read, and it is abridged. {_REMEDY}")
        else:
            self._note_private(private)
        return form

    def _code(self, value: Any, extras: dict[str, Any]) -> None:
        """A function, class, module or logger is known by its name, unless it was made to hold values."""
        owner = getattr(value, "__self__", None)
        if inspect.isroutine(value) and owner is not None:
            extras["{}.__self__"] = owner
        elif inspect.isfunction(value):
            extras.update(_named(_public(vars(value))))
        name = getattr(value, "__qualname__", "")
        holds = any(getattr(value, part, None) for part in ("__closure__", "__defaults__", "__kwdefaults__"))
        if "<" in name and (holds or isinstance(value, type)) and owner is None:
            self.note(
                CUT, f"The values that {{}}, a closure or local class, holds could not be read. {_REMEDY}"
            )

    def _attributes(self, value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The public attributes, and apart from them the properties that give further objects."""
        found, others = _public(getattr(value, "__dict__", {})), {}
        for name, is_slot in _descriptors(value.__class__):
            try:
                item = getattr(value, name)
            except Exception as error:
                item = type(error).__name__
            if is_slot or isinstance(item, _PLAIN) or hasattr(item, "__array_interface__"):
                found[name] = item
            elif _is_sparse(value):
                continue  # the others are views of its entries
            # A property that gives a new object of its own kind, such as a parent, may never come to an end.
            elif _holds_data(item) and not any(type(item) is type(outer) for outer in self.within):
                others[name] = item
            else:
                self.note(SKIPPED, f"The property {name} of {{}} was not read.")
        return found, others

    def _note_private(self, names: list[str]) -> None:
        """They are the object's workings, such as the data it was fitted on, not its release."""
        if len(names) == 1:
            self.note(SKIPPED, f"The private attribute {names[0]} of {{}} was not read.")
        elif names:
            shown = sorted(names)
            if len(shown) > _MOST_NAMES_NOTED:
                shown[_MOST_NAMES_NOTED - 1 :] = [f"{len(shown) - _MOST_NAMES_NOTED + 1} more"]
            listed = f"{', '.join(shown[:-1])} and {shown[-1]}"
            self.note(SKIPPED, f"The private attributes {listed} of {{}} were not read.")


def base_form(form: Any) -> Any:
    """The form without its extras."""
    if form[0] == "more":
        return base_form(form[1])
    if form[0] == "sequence":
        return (*form[:2], tuple(map(base_form, form[2])))
    if form[0] in ("mapping", "object"):
        return (*form[:2], tuple((key, base_form(item)) for key, item in form[2]))
    return form


@functools.lru_cache(maxsize=256)
def _is_numpy(kind: type) -> bool:
    """Whether it is numpy's own array or one of its scalars, which carry nothing but their items."""
    names = {base.__name__ for base in kind.__mro__}
    return kind.__module__ == "numpy" and (kind.__name__ == "ndarray" or "generic" in names)


@functools.lru_cache(maxsize=256)
def _record_fields(kind: type) -> tuple[str, ...]:
    """The fields of a dataclass that has nothing else to read, for which the other checks can be spared."""
    if not dataclasses.is_dataclass(kind) or _descriptors(kind):
        return ()
    if any(hasattr(kind, name) for name in (*_ARRAY_PROTOCOLS, "__iter__", "__buffer__", "state_dict")):
        return ()
    is_plain = all(dataclasses.is_dataclass(base) for base in kind.__mro__[:-1])
    return tuple(field.name for field in dataclasses.fields(kind)) if is_plain else ()


def _is_table(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "items")


def _is_tensor(value: Any) -> bool:
    return hasattr(type(value), "is_quantized") and hasattr(type(value), "detach")


def _is_network(value: Any) -> bool:
    return hasattr(type(value), "state_dict") and hasattr(type(value), "named_modules")


def _is_sparse(value: Any) -> bool:
    return hasattr(type(value), "tocoo")


def _is_array_like(value: Any) -> bool:
    return any(hasattr(value, protocol) for protocol in _ARRAY_PROTOCOLS)


def _carried(value: Any) -> dict[str, Any]:
    found = _public(getattr(value, "__dict__", {}))
    if isinstance(value, (UserDict, UserList, UserString)):
        del found["data"]
    if hasattr(value, "dtype") and not _is_tensor(value):
        labels = {name: getattr(value, name, None) for name in ("name", "attrs", "categories")}
        found.update({name: label for name, label in labels.items() if label is not None})
    return found


def _holds_data(item: Any) -> bool:
    if isinstance(item, (type, types.ModuleType, Iterator)) or inspect.isroutine(item):
        return False
    known = isinstance(item, (Collection, enum.Enum, datetime.date, datetime.timedelta))
    return known or _is_array_like(item) or dataclasses.is_dataclass(item) or hasattr(item, "__dict__")


def _is_empty(value: Any, private: list[str]) -> bool:
    """Whether it is an instance of a plain class and holds nothing, so that its type is all there is."""
    kind = type(value)
    if value is Ellipsis or value is NotImplemented:
        return True
    local = "<" in kind.__qualname__ and any(name[:2] != "__" or name == "__call__" for name in vars(kind))
    return not private and not local and kind is not object and kind.__new__ is object.__new__


def _only_names(text: str, kind: type) -> bool:
    """Whether a repr says no more than what type of object this is."""
    known = set(re.findall(r"\w+", f"{kind.__module__} {kind.__qualname__} object"))
    return set(re.findall(r"\w+", text)) <= known


def _conversions(value: Any, hides: bool) -> dict[str, Any]:
    """What an object gives when it is asked for an array, and if it `hides` state, for anything else."""
    kind = type(value)
    if _is_sparse(value):
        return _sparse_entries(value)
    if _is_array_like(value):
        return {"np.asarray({})": _as_array(value)}
    try:
        return {"bytes({})": memoryview(value).tobytes()}
    except TypeError:
        pass
    found: dict[str, Any] = {}
    if not hides or hasattr(value, "get_params"):
        return found
    for method, convert in _CONVERSIONS.items():
        if hasattr(kind, method):
            with contextlib.suppress(TypeError, ValueError):
                found[convert.__name__ + "({})"] = convert(value)
    if kind.__str__ is not object.__str__ and str(value) != repr(value):
        found["str({})"] = _steady(str(value))
    if hasattr(kind, "__iter__") or (hasattr(kind, "__getitem__") and hasattr(kind, "__len__")):
        found["list({})"] = list(itertools.islice(value, MAX_PARTS + 1))
    return found


def _causes(error: Any) -> Iterator[BaseException]:
    """The earlier errors that a traceback prints with this one."""
    for _ in range(MAX_DEPTH):
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if error is None:
            return
        yield error


def _steady(text: str) -> str:
    """Without addresses and the last digits of floats, which would pass off float bits as a real leak."""
    return _LONG_FLOAT.sub(lambda number: f"{float(number.group()):.11g}", _ADDRESS.sub("", text))


def _sparse_entries(matrix: Any) -> dict[str, Any]:
    if functools.reduce(int.__mul__, map(int, matrix.shape)) <= _MOST_DENSE_CELLS:
        return {"{}.toarray()": matrix.toarray()}
    return {"{}.todok()": dict(sorted(matrix.todok().items()))}


def _as_array(value: Any) -> Any:
    import numpy as np  # whoever offers one of its protocols has it

    return np.asarray(value)


def _as_numpy(tensor: Any) -> Any:
    try:
        return tensor.numpy()
    except (TypeError, RuntimeError):  # numpy lacks the type, as with bfloat16, or is not installed
        return tensor.tolist()


def _time_fields(value: Any, extras: dict[str, Any]) -> dict[str, float]:
    for name in ("nanosecond", "nanoseconds"):
        if getattr(value, name, 0):
            extras["{}." + name] = getattr(value, name)
    if isinstance(value, datetime.timedelta):
        return {"seconds": value.total_seconds()}
    if getattr(value, "tzinfo", None) is not None:
        extras["{}.tzinfo"] = _steady(str(value.tzinfo))
    seconds = sum(getattr(value, unit, 0) * size for unit, size in _SECONDS_IN.items())
    # Beside so many days, a second is close to rounding error.
    clock = {"seconds": seconds} if isinstance(value, datetime.datetime) else {}
    return {"days": value.toordinal() + seconds / 86400, **clock}


def _unprinted(table: Any) -> str:
    """What a pandas object carries but does not show. The labels of dropped rows stay in it, for one."""
    axes = [table.index, table.columns] if hasattr(table, "columns") else [table.index, table]
    unused: set[str] = set()
    for axis in axes:
        if hasattr(type(axis), "levels"):
            coded = list(zip(axis.levels, axis.codes))  # noqa: B905 (older interpreters load this file)
        elif axis.dtype.name == "category":
            coded = [(axis.array.categories, axis.array.codes)]
        else:
            continue
        for labels, codes in coded:
            used = set(codes.tolist())
            unused.update(_key_text(label) for code, label in enumerate(labels) if code not in used)
    labels = f" with the unused labels {', '.join(sorted(unused))}" if unused else ""
    attrs = getattr(table, "attrs", None)
    return labels + (f" with attrs {_key_text(attrs)}" if attrs else "")


def _key_text(key: Any) -> str:
    if isinstance(key, tuple):
        return "(" + ", ".join(map(_key_text, key)) + ")"
    if isinstance(key, frozenset):
        return "{" + ", ".join(sorted(map(_key_text, key))) + "}"
    if hasattr(key, "dtype"):
        key = key.item()
    return repr(key) if isinstance(key, str) else _HEX_PLACE.sub("", repr(key))


def _public(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attributes.items() if not name.startswith("_")}


def _named(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {"{}." + name: item for name, item in attributes.items()}


def _private_names(value: Any) -> list[str]:
    names = [*getattr(value, "__dict__", ()), *_private_slots(value.__class__)]
    return [name for name in names if name.startswith("_") and not name.endswith("__")]


@functools.lru_cache(maxsize=256)
def _private_slots(kind: type) -> list[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return [name for name, member in members if name.startswith("_") and inspect.ismemberdescriptor(member)]


@functools.lru_cache(maxsize=256)
def _descriptors(kind: type) -> list[tuple[str, bool]]:
    members = {
        name: inspect.getattr_static(kind, name, None) for name in dir(kind) if not name.startswith("_")
    }
    return [
        (name, inspect.ismemberdescriptor(m)) for name, m in members.items() if inspect.isdatadescriptor(m)
    ]
