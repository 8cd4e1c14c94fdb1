"""Options and a closing table for `assert_private`. Loaded in every pytest run, so it imports no numerics."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from madp_audit.suite import DEFAULT_ALPHA, Suite, open_suites
from madp_audit.text import aligned, visible

_OPTIONS = {
    "alpha": f"The chance of any false alarm in the whole run. Default: {DEFAULT_ALPHA:g}.",
    "seed": "Repeat the draws of an earlier run. Default: a fresh seed, which is printed.",
    "samples": "The most draws per input, for audits that give neither samples nor budget.",
    "budget": "The time for each of those audits, such as 30s.",
    "witnesses": "The folder for the witnesses of failures. Default: in pytest's cache.",
}
_HEADER = ("verdict", "claim", "eps at least", "eps at most", "traced", "draws", "test")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("madp-audit", "privacy audits")
    for name, text in _OPTIONS.items():
        group.addoption(f"--madp-{name}", metavar=name.upper(), help=text)
        parser.addini(f"madp_{name}", text)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    alpha = _number(config, "alpha", float, 1e-80, 0.5) or DEFAULT_ALPHA
    seed = _number(config, "seed", int, 0, 2**128)
    shared = getattr(config, "workerinput", {}).get("madp_audit")
    suite = Suite(
        alpha=alpha, **(shared or {"seed": int.from_bytes(os.urandom(4)) if seed is None else seed})
    )
    limits = {"samples": _number(config, "samples", _count, 1, 10**15), "budget": _setting(config, "budget")}
    suite.limits = {name: value for name, value in limits.items() if value}
    suite.witness_folder = lambda: _witness_folder(config)
    open_suites.append(suite)
    config.add_cleanup(lambda: open_suites.remove(suite))
    config.pluginmanager.register(_Run(suite), "madp-audit-run")


def _setting(config: pytest.Config, name: str) -> Any:
    return config.getoption(f"madp_{name}") or config.getini(f"madp_{name}")


def _count(text: str) -> int:
    return int(float(text))


def _number(config: pytest.Config, name: str, kind: Any, low: float, high: float) -> Any:
    if not (text := _setting(config, name)):
        return None
    try:
        if low <= kind(text) <= high:
            return kind(text)
    except (ValueError, OverflowError):
        pass
    raise pytest.UsageError(f"--madp-{name} must be a number from {low:g} to {high:g}, not {text!r}")


def _witness_folder(config: pytest.Config) -> Path | None:
    if given := config.getoption("madp_witnesses"):
        return config.invocation_params.dir / given
    if given := config.getini("madp_witnesses"):
        return config.rootpath / given
    return config.cache.mkdir("madp-audit") if hasattr(config, "cache") else None


class _Run:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._rows: list[dict[str, Any]] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Tell an xdist worker the run's seed, and how many others spend the same alpha."""
        workers = node.workerinput["workercount"]
        copies = workers if node.config.getoption("dist") == "each" else 1
        node.workerinput["madp_audit"] = {"seed": self._suite.seed, "processes": workers, "copies": copies}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._suite.tests = max(1, len(session.items))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._suite.test = item.nodeid
        try:
            return (yield)
        finally:
            self._suite.leave_test()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        if self._suite.rows:
            # A report's attributes travel from an xdist worker to the process that prints.
            report.madp_audits, self._suite.rows = self._suite.rows, []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._rows += getattr(report, "madp_audits", ())

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        rows = sorted(self._rows + self._suite.rows, key=lambda row: row["test"])
        if not rows:
            return
        terminalreporter.section("privacy audits")
        for line in aligned([_HEADER, *([*row["cells"], row["test"]] for row in rows)]):
            terminalreporter.line(visible(line))
        alpha = min(1.0, self._suite.alpha + sum(row["own_alpha"] for row in rows))
        terminalreporter.line(
            f"The chance of any false alarm is at most {alpha:g}. Repeat with --madp-seed {self._suite.seed}."
        )
