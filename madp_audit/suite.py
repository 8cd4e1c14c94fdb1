"""One false-alarm rate and one seed for all the audits of a test run.

The pytest plugin opens a suite and `assert_private` draws on it. Every test run imports this file, so it
imports next to nothing.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

DEFAULT_ALPHA = 1e-6
_OUTSIDE_TESTS = ""
_SHARE_OUTSIDE_TESTS = 0.01


class Suite:
    """Splits `alpha` without knowing how many audits are to come, or what other processes run.

    Each collected test has an equal part, and its k-th audit takes 1 / (k (k + 1)) of that, which sums to 1.
    """

    def __init__(self, *, alpha: float, seed: int, processes: int = 1, copies: int = 1) -> None:
        """`processes` collect the tests, and each test runs in `copies` of them."""
        self.alpha = alpha
        self.seed = seed
        self.tests = 1
        self.test = _OUTSIDE_TESTS
        self.limits: dict[str, Any] = {}  # `samples` and `budget` for audits that give neither
        self.witness_folder: Callable[[], Path | None] = lambda: None  # made only when needed
        self.rows: list[dict[str, Any]] = []  # for the closing table
        self._processes = processes
        self._copies = copies
        self._audits: dict[str, int] = {}

    def next_audit(self) -> tuple[float, int]:
        """The next audit's alpha, and a seed that does not depend on which other tests run."""
        from hashlib import sha256

        k = self._audits[self.test] = self._audits.get(self.test, 0) + 1
        if self.test == _OUTSIDE_TESTS:
            share = _SHARE_OUTSIDE_TESTS / self._processes
        else:
            share = (1 - _SHARE_OUTSIDE_TESTS) / (self.tests * self._copies)
        digest = sha256(ascii((self.seed, self.test, k)).encode()).digest()
        return self.alpha * share / (k * (k + 1)), int.from_bytes(digest[:6])

    def leave_test(self) -> None:
        self.test = _OUTSIDE_TESTS


open_suites: list[Suite] = []  # the last is the current one; a test may run pytest again
