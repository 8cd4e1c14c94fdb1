"""Everything that the commands print, and the exit status when that fails."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from madp_audit.documents import to_text
from madp_audit.errors import MadpAuditError, UsageError
from madp_audit.progress import Progress, Update, silent
from madp_audit.streams import GuardedStream, discard, reserve_standard_descriptors
from madp_audit.text import visible

FAILED = 2
INTERRUPTED = 130
CLOSED_PIPE = 141


def with_guarded_streams(command: Callable[[], int]) -> int:
    """Run `command` and return its status, or that of a failure to deliver what it printed on stdout.

    No write raises meanwhile, or while Python exits. Stderr holds no result, so its loss changes nothing.
    """
    reserve_standard_descriptors()
    stdout, stderr = (
        GuardedStream(stream or open(descriptor, "w", errors="backslashreplace", closefd=False))  # noqa: SIM115
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr))
    )
    sys.stdout, sys.stderr = stdout, stderr
    status = command()
    stdout.flush()
    if not stdout.errors:
        return status
    # Python would try what is left in the buffer again as it exits.
    discard(1)
    if isinstance(stdout.errors[0], ConnectionError):
        return FAILED if status == FAILED else CLOSED_PIPE
    complain(f"cannot write to standard output: {stdout.errors[0].strerror}")
    return FAILED


def save_then_show(saves: Iterable[Callable[[], str | None]], show: Callable[[list[str]], None]) -> None:
    """Try every save, show the result even if one failed, and only then raise for those that did.

    `show` gets the remarks that the saves returned.
    """
    remarks, causes = [], []
    try:
        for save in saves:
            try:
                remarks.append(save())
            except (MadpAuditError, OSError) as error:
                causes.append(str(error))
    finally:
        show([remark for remark in remarks if remark])
    if causes:
        raise UsageError("; ".join(causes))


def command_line() -> str:
    return shlex.join(["madp-audit", *sys.argv[1:]])


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(visible(text).encode(encoding, "backslashreplace").decode(encoding))


def say_json(document: Any) -> None:
    sys.stdout.write(to_text(document))


def warn(text: str) -> None:
    print(visible(text), file=sys.stderr)


def complain(message: str) -> None:
    # The result comes first where both streams go to one place.
    sys.stdout.flush()
    warn(f"error: {message}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on stderr, or nothing when stderr is no terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("starting", total=None, detail="")

        def show(update: Update) -> None:
            stage, detail = visible(update.stage), visible(update.detail)
            bar.update(task, description=stage, completed=update.done, total=update.total, detail=detail)

        yield show
