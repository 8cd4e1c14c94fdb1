"""How long work tells its caller where it is."""

import html
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_QUIET_SECONDS, _SECONDS_BETWEEN = 1.0, 0.25


@dataclass(frozen=True)
class Update:
    stage: str
    done: float
    total: float
    detail: str = ""


Progress = Callable[[Update], None]


def silent(update: Update) -> None:
    """The default listener."""


def shown_in_notebooks(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let `function` show a bar in Jupyter, unless it is given a `progress` of its own."""

    @wraps(function)
    def showing(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
        if "progress" in keywords or not hasattr(shell, "kernel"):
            return function(*arguments, **keywords)
        with closing(_NotebookBar()) as bar:
            keywords["progress"] = bar
            return function(*arguments, **keywords)

    return showing


class _NotebookBar:
    """It appears only once the work has taken a while, and is cleared at the end."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS
        self._handle: Any = None

    def __call__(self, update: Update) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SECONDS_BETWEEN
        share = f' value="{min(update.done / update.total, 1):.3f}"' if update.total else ""
        text = f"{update.stage} {update.detail}".strip()
        content = {"text/html": f"<progress{share}></progress> {html.escape(text)}", "text/plain": text}
        if self._handle is None:
            self._handle = import_module("IPython.display").display(content, raw=True, display_id=True)
        else:
            self._handle.update(content, raw=True)

    def close(self) -> None:
        if self._handle is not None:
            self._handle.update({"text/html": "", "text/plain": ""}, raw=True)
