"""Everything that the commands print."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from madp_audit.documents import to_text
from madp_audit.progress import Progress, Update, silent
from madp_audit.text import visible

INTERRUPTED = 130


def command_line() -> str:
    return shlex.join(["madp-audit", *sys.argv[1:]])


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(visible(text).encode(encoding, "backslashreplace").decode(encoding))


def say_json(document: Any) -> None:
    sys.stdout.write(to_text(document))


def warn(text: str) -> None:
    print(visible(text), file=sys.stderr)


def fail(message: str) -> NoReturn:
    warn(f"error: {message}")
    sys.exit(2)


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
