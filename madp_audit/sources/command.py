"""A mechanism in any language, as a program that speaks JSON Lines."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from madp_audit.documents import plain
from madp_audit.errors import TargetError, UsageError
from madp_audit.sources.child import Child, find_program
from madp_audit.sources.draws import Draws
from madp_audit.sources.fingerprints import digest
from madp_audit.sources.target import CallSettings, Target

MAX_DRAWS_PER_REQUEST = 1000
_REPLY_BYTES_AIMED_AT = 8 * 2**20
# On Windows it separates the folders of a path.
_BACKSLASH_IS_PLAIN = os.name == "nt"


@dataclass(frozen=True, init=False)
class Command:
    """A program as a mechanism. It is started once, and no shell runs.

    It reads lines such as {"id": 1, "input": 0, "size": 2, "seed": 7} from standard input, and answers each
    with one line such as {"id": 1, "outputs": [0.3, -1.2]}.

    Args:
        argv: The program and its arguments. A string is split at spaces, honouring quotes.

    Example:
        >>> Command("node 'my job.js' --quiet").argv
        ('node', 'my job.js', '--quiet')
    """

    argv: tuple[str, ...]

    def __init__(self, argv: str | Sequence[str | os.PathLike[str]]) -> None:
        try:
            words = tuple(_split(argv) if isinstance(argv, str) else map(os.fsdecode, argv))
        except (ValueError, TypeError) as error:
            raise UsageError(f"cannot read the command {argv!r}: {error}") from error
        if not words or not words[0] or any("\0" in word for word in words):
            raise UsageError(f"a command needs a program and no NUL character, not {argv!r}")
        object.__setattr__(self, "argv", words)

    def __str__(self) -> str:
        return shlex.join(self.argv)


def _split(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if _BACKSLASH_IS_PLAIN:
        lexer.escape = ""
    return list(lexer)


class CommandError(Exception):
    """The outcome of a draw for which the program reported an error."""


class CommandTarget(Target):
    # The program is sent a seed, but nothing shows whether it uses it.
    seedable = False
    batched = True

    def __init__(self, settings: CallSettings, command: Command) -> None:
        super().__init__(settings, command)
        self.name, self.spec = str(command), command
        self._aux, self._requests = _sendable(settings.aux), 0
        self._traceback: str | None = None
        self._argv = [find_program(command.argv[0], settings.folder), *command.argv[1:]]
        self._child = Child(self._argv, settings.folder, self.name)

    def fingerprint(self) -> str:
        paths = [Path(self.settings.folder, word) for word in self._argv]
        return digest([self.name, self._aux], filter(os.path.isfile, paths))

    def draw(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool = False) -> Draws:
        return self._read(self._draws(_sendable(x), rng, size, 1 if singly else MAX_DRAWS_PER_REQUEST))

    def draw_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Draws:
        each = [self._draws(_sendable(x), rng, len(turns), 1) for x, rng in zip(inputs, rngs, strict=True)]
        return self._read(next(each[place]) for place in turns)

    def _read(self, outputs: Iterator[Any]) -> Draws:
        attack = self._attack
        with self._child.conversation():
            return replace(Draws.from_values(outputs, attack), traceback=self._traceback)

    def close(self) -> None:
        self._child.close()

    def _draws(self, x: Any, rng: np.random.Generator, left: int, most: int) -> Iterator[Any]:
        # One draw first, to learn how many fit in a reply.
        size = 1
        while left:
            yield from self._request(x, int(rng.integers(2**53)), size)
            left -= size
            fitting = _REPLY_BYTES_AIMED_AT * size // self._child.reply_bytes
            size = min(left, max(fitting, 1), most)

    def _request(self, x: Any, seed: int, size: int) -> Iterator[Any]:
        self._requests += 1
        request = {"id": self._requests, "input": x, "size": size, "seed": seed}
        self._child.send(request if self._aux is None else request | {"aux": self._aux})
        return map(self._outcome, self._outputs(self._child.receive(self.settings.timeout), size))

    def _outputs(self, reply: dict[str, Any], size: int) -> list[Any]:
        outputs = reply.get("outputs")
        if "error" in reply:
            raise TargetError(f"{self.name} refused a request: {str(reply['error'])[:500]}")
        if not isinstance(outputs, list):
            raise TargetError(f'{self.name} must reply {{"id": ..., "outputs": [...]}}, not {reply!s:.80}')
        if reply.get("id") != self._requests:
            raise TargetError(
                f"{self.name} answered request {self._requests} with the id {reply.get('id')!r:.40}; "
                "it must reply once to each request, with that request's id"
            )
        if len(outputs) != size:
            raise TargetError(f"{self.name} was asked for {size} outputs and gave {len(outputs)}")
        return outputs

    def _outcome(self, output: Any) -> Any:
        if type(output) is not dict or output.keys() != {"$error"}:
            return output
        self._traceback = self._traceback or f"{self.name} reported: {output['$error']}"
        return CommandError(output["$error"])


def _sendable(value: Any) -> Any:
    try:
        return json.loads(json.dumps(plain(value)))
    except (TypeError, RecursionError) as error:
        raise UsageError(f"a command's input and aux must be JSON: {error}") from error
