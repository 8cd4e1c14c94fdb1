"""A report's folder: three files that say how to reproduce them, and change only once all are complete."""

import platform
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from madp_audit import __version__
from madp_audit.documents import require_writable_folder, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.reporting.blocks import Block, Code, Page, Paragraph, Section
from madp_audit.reporting.rendering import HTML_SIGNATURE, MARKDOWN_SIGNATURE, to_html, to_markdown

_LIBRARIES = ("numpy", "scipy", "dp-accounting", "statsmodels", "scikit-learn")


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"madp-audit": __version__, "python": platform.python_version(), **libraries}


def reproduce_section(command: str, seeds: str) -> Section:
    listed = ", ".join(f"{name} {number}" for name, number in versions().items())
    blocks: list[Block] = [Paragraph(seeds, "Seed"), Paragraph(f"{listed}.", "Versions")]
    return Section("Reproduce this report", "reproduce", [Code(command), *blocks] if command else blocks)


FORMAT_VERSION = 1

_SIGNATURES = {
    "report.json": '"generator": "madp-audit"',
    "report.md": MARKDOWN_SIGNATURE,
    "index.html": HTML_SIGNATURE,
}


def require_report_folder(folder: Path | str) -> None:
    """Refuse, before any long work, an unwritable folder or one where the user would lose a file."""
    require_writable_folder(Path(folder))
    for name, signature in _SIGNATURES.items():
        path = Path(folder) / name
        if path.exists() and not _is_signed(path, signature):
            raise UsageError(f"{path} was not written by madp-audit; move it, or choose another folder")


def write_report(
    folder: Path | str, page: Page, kind: str, content: Mapping[str, Any], workers: int = 1
) -> Path:
    """Write the three files, and return the path of the page."""
    folder = Path(folder)
    require_report_folder(folder)
    texts = {
        "report.json": to_text(report_document(kind, content)),
        "report.md": to_markdown(page),
        "index.html": to_html(page, workers),
    }
    try:
        with _uninterrupted(), tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
            for name, text in texts.items():
                write_atomically(Path(drafts, name), text)
            for name in texts:
                Path(drafts, name).replace(folder / name)
    except (OSError, UsageError) as error:
        # The name of a draft would mean nothing to the user.
        cause = getattr(error.__cause__ or error, "strerror", error)
        raise UsageError(f"cannot write the report to {folder}: {cause}") from error
    return folder / "index.html"


def report_document(kind: str, content: Mapping[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format_version": FORMAT_VERSION, "generator": "madp-audit", **content}


def _is_signed(path: Path, signature: str) -> bool:
    try:
        return path.is_file() and signature.encode() in path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM, which could otherwise leave files of two runs side by side."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda caught, _frame: received.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
