"""Updates of one baseline that overlap. A project that is loaded early stands for a slow run."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from madp_audit.errors import UsageError
from madp_audit.regression import baseline
from madp_audit.regression.baseline import read_baseline, update_baseline
from madp_audit.regression.checking import run_check
from madp_audit.regression.project import Project

BASELINE = Path("privacy-baseline.json")
STORED = Path(__file__).parents[1] / "stored" / "v2" / BASELINE
NOISY = "x + rng.laplace(0, 2, size)"


def update(project, *only):
    return run_check(project, only=only, update=True, seed=0, workers=1)


def test_updates_of_other_claims_and_removals_all_last(release, accept):
    release(NOISY, names="xy", samples=2000)
    accept()
    release(NOISY, names="ab", samples=2000)
    early = [Project.load() for _ in range(4)]
    assert [update(project, name).exit_code for project, name in zip(early, "xayb", strict=True)] == [0] * 4
    assert set(read_baseline(BASELINE)) == {"a", "b"}


def test_an_update_does_not_undo_one_under_other_settings(release):
    release(NOISY, names="ab", samples=2000)
    slow = Project.load()
    release(NOISY, names="ab", samples=2000, epsilon=0.8)
    alike = Project.load()
    update(Project.load(), "a")
    assert update(alike, "a").exit_code == 0
    assert [claim.status for claim in update(slow).claims] == ["error", "passed"]
    assert {name: entry.claim["epsilon"] for name, entry in read_baseline(BASELINE).items()} == {
        "a": 0.8,
        "b": 1,
    }


def test_writers_at_the_same_moment_lose_nothing_and_leave_no_other_file(tmp_path):
    path, entry = tmp_path / BASELINE, read_baseline(STORED)["declared"]
    names = [f"claim {number}" for number in range(12)]
    with ThreadPoolExecutor(len(names)) as threads:
        assert not any(threads.map(lambda name: update_baseline(path, {}, {name: entry}), names))
    assert (set(read_baseline(path)), list(tmp_path.iterdir())) == (set(names), [path])


def test_a_lock_that_is_never_released_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "_LOCK_SECONDS", 0)
    lock = tmp_path / f".{BASELINE}.lock"
    with baseline.SoftFileLock(lock), pytest.raises(UsageError, match=f"delete .*{lock.name}"):
        update_baseline(tmp_path / BASELINE, {}, {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"epsilon": 0.1}, 1),
        ({"declared": "{ noise = 'laplace', scale = 1, sensitivity = 1 }"}, 1),
        ({"epsilon": 30}, 1),
        ({"top": "alpha = 1e-5", "expression": "np.random.default_rng(0).random(size)"}, 3),
    ],
    ids=["violated", "misdeclared", "loosened past all power", "repeating"],
)
def test_a_claim_that_does_not_stand_is_not_stored(settings, status, release, accept, check):
    release(NOISY)
    accept()
    stored = BASELINE.read_bytes()
    release(**{"expression": NOISY} | settings)
    assert (check("--update-baseline")[0], BASELINE.read_bytes()) == (status, stored)


def test_a_removal_is_stored_only_by_an_update(release, accept, check):
    release(NOISY, names="ab", samples=2000)
    accept()
    release(NOISY, samples=2000)
    assert (check(), set(read_baseline(BASELINE))) == ((1, ["removed"]), {"a", "b"})
    assert set(accept()) == {"a"}
