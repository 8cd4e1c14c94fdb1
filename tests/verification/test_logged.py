import numpy as np
import pandas as pd
import pytest

from madp_audit import UsageError, Verdict, audit_samples
from madp_audit.auditing import logged


@pytest.fixture
def logs():
    rng = np.random.default_rng(0)
    return rng.laplace(0, 1, 30_000), rng.laplace(1, 1, 20_000)


@pytest.mark.parametrize("arrange", [np.asarray, np.sort, lambda values: sorted(values, reverse=True)])
def test_the_order_of_the_rows_does_not_matter(logs, arrange):
    result = audit_samples(np.sort(logs[0]), arrange(logs[1]), epsilon=1, alpha=1e-3, rng=0)
    assert result.verdict is Verdict.NOT_REFUTED
    assert 0.85 < result.epsilon_lower < 1


def test_the_size_of_the_chunks_does_not_matter(logs):
    chunked = [lambda side=side: np.array_split(side, 7) for side in logs]
    whole, parts = (audit_samples(*sides, epsilon=0.8, rng=0) for sides in (logs, chunked))
    assert whole.verdict is Verdict.VIOLATED
    assert whole.witness.evidence == parts.witness.evidence


@pytest.mark.parametrize(
    "limits", [{"_MOST_ROWS": 90}, {"_MOST_NUMBERS": 300}, {"_MANY_FORMS": 4, "_MOST_ROWS_OF_MANY_FORMS": 50}]
)
def test_a_full_memory_ends_selection_at_one_row_whatever_the_chunks(monkeypatch, limits):
    for name, value in limits.items():
        monkeypatch.setattr(logged, name, value)
    rng = np.random.default_rng(0)
    sides = [[[0.5] * length for length in sorted(rng.geometric(chance, 2000))] for chance in (0.3, 0.5)]
    chunked = [lambda side=side: (side[n : n + 40] for n in range(0, 2000, 40)) for side in sides]
    whole, parts = (audit_samples(*each, epsilon=1, rng=0).witness.evidence for each in (sides, chunked))
    assert whole == parts
    assert whole.draws > 1800


def test_the_split_does_not_follow_noise_from_the_same_seed():
    sides = [rng.laplace(x, 1, 20_000) for x, rng in enumerate(np.random.default_rng(0).spawn(2))]
    assert audit_samples(*sides, epsilon=1, rng=0).epsilon_lower > 0.8


def test_an_array_and_a_list_of_the_same_outputs_do_not_differ():
    first, second = np.random.default_rng(0).normal(size=(2, 500, 2))
    assert audit_samples(first, second.tolist(), epsilon=0, alpha=1e-4, rng=0).epsilon_lower == 0


@pytest.mark.parametrize("held", [np.array, pd.Series, lambda rows: pd.DataFrame({"count": rows})])
def test_one_missing_value_does_not_change_how_its_array_is_read(held):
    first, second = np.random.default_rng(0).integers(2, size=(2, 500)).tolist()
    sides = held(first), held([np.nan, *second])
    assert audit_samples(*sides, epsilon=0, alpha=1e-4, rng=0).epsilon_lower == 0


def test_types_in_lists_are_outputs():
    assert audit_samples([1] * 200, [1.0] * 200, epsilon=1, rng=0).verdict is Verdict.VIOLATED


def test_a_log_that_holds_one_run_twice_certifies_nothing(logs):
    assert audit_samples(np.tile(logs[0], 2), logs[1], epsilon=0.5, rng=0).verdict is Verdict.INCONCLUSIVE


def test_a_log_that_changes_or_is_empty_is_refused(logs):
    sizes = iter([10_000, 12_000])
    with pytest.raises(UsageError, match="changed"):
        audit_samples(lambda: [logs[0][: next(sizes)]], logs[1], epsilon=1)
    with pytest.raises(UsageError, match="second has 0"):
        audit_samples(logs[0], [], epsilon=1)


def test_the_order_of_a_frames_columns_is_no_leak():
    first, second = (
        pd.DataFrame(side, columns=["a", "b"]) for side in np.random.default_rng(0).random((2, 500, 2))
    )
    assert audit_samples(first, second[["b", "a"]], epsilon=1, alpha=1e-6, rng=0).verdict == "not_refuted"


FAILED = [None, np.nan, "NA", ValueError("spent"), "0 of 3 tries left", {"error": "spent"}, [np.nan, np.nan]]


@pytest.mark.parametrize("failed", FAILED, ids=repr)
def test_a_log_of_nearly_nothing_but_failures_is_no_pass(failed):
    def verdict(one_in):
        sides = [[failed if n % one_in else n / 7 for n in range(600)]] * 2
        return audit_samples(*sides, epsilon=1, alpha=1e-6, rng=0).verdict

    assert (verdict(12), verdict(5)) == ("inconclusive", "not_refuted")


def test_an_id_and_a_status_are_no_output_of_a_failed_run():
    rows = [{"id": n, "ok": not n % 20, "y": None if n % 20 else n % 7} for n in range(1200)]
    assert audit_samples(rows[:600], rows[600:], epsilon=1, alpha=1e-6, rng=0).verdict == "inconclusive"


def test_releasing_no_key_is_no_failure():
    rows = [{} if n % 20 else {"rare": n % 7} for n in range(600)]
    assert audit_samples(rows, rows, epsilon=1, alpha=1e-6, rng=0).verdict == "not_refuted"
