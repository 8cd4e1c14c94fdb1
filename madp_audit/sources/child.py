"""A child process that is spoken to in JSON Lines."""

import io
import json
import os
import queue
import shutil
import subprocess
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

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
    is_path = bool(os.path.dirname(program))
    found = shutil.which(path if is_path else program)
    if found:
        return os.path.abspath(found)
    if not is_path:
        hint = f"; write ./{program} for the file in this folder" if os.path.isfile(path) else ""
        raise UsageError(f"cannot run {program}: it is not on PATH{hint}")
    cause = "it is not an executable file" if os.path.exists(path) else "there is no such file"
    raise UsageError(f"cannot run {program}: {cause}")


class Child:
    """Started when first needed, and ended after any error, so that no late reply meets a new request."""

    def __init__(self, argv: Sequence[str], folder: str, name: str) -> None:
        self._argv, self._folder, self._name = list(argv), folder, name
        self._finalizer: weakref.finalize | None = None
        self.reply_bytes = 0

    @property
    def running(self) -> bool:
        return self._finalizer is not None

    @contextmanager
    def conversation(self) -> Iterator[None]:
        try:
            with watch(None, self._name):
                yield
        except BaseException:
            self.close(patience=0)
            raise

    def send(self, request: dict[str, Any]) -> None:
        """Queue a request, without waiting for the child to read it."""
        if not self.running:
            self._start()
        self._process.write(json.dumps(request).encode() + b"\n")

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
        finalizer, self._finalizer = self._finalizer, None
        if finalizer and finalizer.detach():
            self._process.end(patience)

    def _start(self) -> None:
        try:
            self._process, self._unread = _Process(self._argv, self._folder), bytearray()
        except OSError as error:
            raise TargetError(f"cannot run {self._name}: {error.strerror}") from error
        self._finalizer = weakref.finalize(self, self._process.end, _EXIT_SECONDS)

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
                self._read_more()
            if time.monotonic() > deadline:
                error = limit.error()
                raise TargetError(f"{error}. Does it end each reply with a newline and flush it?")

    def _check_unfinished_line(self) -> None:
        if self._unread[:64].removeprefix(b"\xef\xbb\xbf").lstrip()[:1] not in (b"", b"{"):
            raise self._rubbish(self._unread, "is not a JSON object")
        if len(self._unread) > MAX_LINE_BYTES:
            raise TargetError(f"a reply of {self._name} is past the limit of {MAX_LINE_BYTES >> 20} MiB")

    def _read_more(self) -> None:
        data = self._process.read()
        if data is None:
            raise TargetError(f"{self._name} {describe_exit(self._process.exit_status())} before it replied")
        self._unread += data

    def _rubbish(self, line: bytearray, fault: str) -> TargetError:
        start = line[:80].decode(errors="replace")
        return TargetError(f"{self._name} printed {start!r}, which {fault}; logs belong on stderr")


class _Process:
    """A process with a thread on each of its pipes, so that none can block us or another."""

    def __init__(self, argv: list[str], folder: str) -> None:
        reserve_standard_descriptors()
        pipe = subprocess.PIPE
        self._popen = popen = subprocess.Popen(
            argv, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self._lifeline, self._relay = Lifeline(popen.pid), Relay(popen.stderr)
        # In both queues, empty bytes mark the end. A child that never stops printing waits at the bound.
        self._unsent: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._received: queue.Queue[bytes] = queue.Queue(16)
        self._ended = False
        threading.Thread(target=self._feed, args=(popen.stdin,), daemon=True).start()
        threading.Thread(target=self._collect, args=(popen.stdout,), daemon=True).start()

    def write(self, data: bytes) -> None:
        self._unsent.put(data)

    def read(self) -> bytes | None:
        """What it prints within a short wait, or None if it can print no more."""
        # A child of its own may hold the pipe open after it has exited.
        exited = self._popen.poll() is not None
        try:
            return self._received.get(timeout=_POLL_SECONDS) or None
        except queue.Empty:
            return None if exited else b""

    def exit_status(self, patience: float = _EXIT_SECONDS) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(patience)
        return self._popen.returncode

    def end(self, patience: float) -> None:
        """Close its stdin, and kill it and its children after `patience` seconds for it to exit."""
        self._unsent.put(b"")
        try:
            self.exit_status(patience)
        finally:
            self._lifeline.cut()
            self._popen.kill()
            self._popen.wait()
            self._ended = True
            while not self._received.empty():
                self._received.get()
            self._relay.finish()

    def _feed(self, stdin: IO[bytes]) -> None:
        with suppress(OSError), io.BufferedWriter(stdin) as pipe:  # type: ignore[type-var]
            while data := self._unsent.get():
                pipe.write(data)
                pipe.flush()

    def _collect(self, stdout: IO[bytes]) -> None:
        with suppress(OSError), stdout:
            while not self._ended and (data := stdout.read(2**16)):
                self._received.put(data)
        self._received.put(b"")
