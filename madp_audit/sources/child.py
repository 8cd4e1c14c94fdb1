"""A child process that is spoken to in JSON Lines."""

import json
import os
import selectors
import shutil
import subprocess
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel.lifeline import Lifeline, describe_exit
from madp_audit.parallel.watchdog import Limit, watch
from madp_audit.streams import Relay, reserve_standard_descriptors

MAX_LINE_BYTES = 256 * 2**20
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 1.0


def find_program(program: str, folder: str) -> str:
    """Links are kept as they are, because a virtual environment's python is one."""
    path = os.path.join(folder, os.path.expanduser(program))
    found = shutil.which(path if os.sep in program else program)
    if found:
        return os.path.abspath(found)
    if os.sep not in program:
        hint = f"; write ./{program} for the file in this folder" if os.path.isfile(path) else ""
        raise UsageError(f"cannot run {program}: it is not on PATH{hint}")
    cause = "it is not an executable file" if os.path.exists(path) else "there is no such file"
    raise UsageError(f"cannot run {program}: {cause}")


class Child:
    """Started when first needed, and ended after any error, so that no late reply meets a new request."""

    def __init__(self, argv: Sequence[str], folder: str, name: str) -> None:
        self._argv, self._folder, self._name = list(argv), folder, name
        self._process: Any = None
        self._unread, self._unsent = bytearray(), bytearray()
        self.reply_bytes = 0

    @property
    def running(self) -> bool:
        return self._process is not None

    @contextmanager
    def conversation(self) -> Iterator[None]:
        try:
            with watch(None, self._name):
                yield
        except BaseException:
            self.close(patience=0)
            raise

    def send(self, request: dict[str, Any]) -> None:
        """Queue a request. It is written while a reply is awaited, so neither pipe can block the other."""
        if not self.running:
            self._start()
        self._unsent += json.dumps(request).encode() + b"\n"

    def receive(self, timeout: float) -> dict[str, Any]:
        line = self._read_line(Limit(timeout, self._name))
        self.reply_bytes = len(line)
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise self._rubbish(line, f"is not a JSON object ({error})") from None
        if not isinstance(reply, dict):
            raise self._rubbish(line, "is not a JSON object")
        return reply

    def close(self, patience: float = _EXIT_SECONDS) -> None:
        process, self._process = self._process, None
        self._unread, self._unsent = bytearray(), bytearray()
        if process and self._finalizer.detach():
            _end(process, self._lifeline, self._relay, patience)

    def _start(self) -> None:
        pipe = subprocess.PIPE
        reserve_standard_descriptors()
        try:
            self._process = subprocess.Popen(
                self._argv,
                cwd=self._folder,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise TargetError(f"cannot run {self._name}: {error.strerror}") from error
        self._lifeline = Lifeline(self._process.pid)
        self._relay = Relay(self._process.stderr)
        self._finalizer = weakref.finalize(
            self, _end, self._process, self._lifeline, self._relay, _EXIT_SECONDS
        )
        os.set_blocking(self._process.stdin.fileno(), False)

    def _read_line(self, limit: Limit) -> bytearray:
        deadline, searched = time.monotonic() + limit.seconds + limit.slack, 0
        while True:
            end = self._unread.find(b"\n", searched)
            if end >= 0:
                line, self._unread, searched = self._unread[:end], self._unread[end + 1 :], 0
                if line.strip():
                    return line
            else:
                searched = len(self._unread)
                self._check_unfinished_line()
                self._exchange()
            if time.monotonic() > deadline:
                error = limit.error()
                raise TargetError(f"{error}. Does it end each reply with a newline and flush it?")

    def _check_unfinished_line(self) -> None:
        if self._unread[:64].removeprefix(b"\xef\xbb\xbf").lstrip()[:1] not in (b"", b"{"):
            raise self._rubbish(self._unread, "is not a JSON object")
        if len(self._unread) > MAX_LINE_BYTES:
            raise TargetError(f"a reply of {self._name} is past the limit of {MAX_LINE_BYTES >> 20} MiB")

    def _exchange(self) -> None:
        process = self._process
        ended = process.poll() is not None
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            if self._unsent and not ended:
                selector.register(process.stdin, selectors.EVENT_WRITE)
            ready = [key.fileobj for key, _ in selector.select(_POLL_SECONDS)]
        if process.stdin in ready:
            self._write()
        if process.stdout in ready and (data := process.stdout.read(2**16)):
            self._unread += data
        elif process.stdout in ready or ended:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
            raise TargetError(f"{self._name} {describe_exit(process.returncode)} before it replied")

    def _write(self) -> None:
        try:
            del self._unsent[: self._process.stdin.write(self._unsent) or 0]
        except BrokenPipeError:
            self._unsent.clear()

    def _rubbish(self, line: bytearray, fault: str) -> TargetError:
        start = line[:80].decode(errors="replace")
        return TargetError(f"{self._name} printed {start!r}, which {fault}; logs belong on stderr")


def _end(process: Any, lifeline: Lifeline, relay: Relay, patience: float) -> None:
    process.stdin.close()
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
    finally:
        lifeline.cut()
        process.kill()
        process.wait()
        process.stdout.close()
        relay.finish()
