"""Differences between two logs that are no leak, and leaks that resemble them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from madp_audit import UsageError, audit_samples
from madp_audit.auditing.reconciling import survey

ROWS = 600


def logs(first, second=None, scale=1.1, rows=ROWS):
    """Laplace draws on 0 and on 1, each written by a function of the draw and of a running row number."""
    rng = np.random.default_rng(0)
    return [
        [write(y, x * rows + row) for row, y in enumerate(rng.laplace(x, scale, rows).tolist())]
        for x, write in enumerate((first, second or first))
    ]


def audited(sides, **options):
    return audit_samples(*sides, **{"epsilon": 1, "alpha": 1e-4, "rng": 0, **options})


def plain(y, row):
    return y


def gaps(missing, one_in=3):
    return lambda y, row: y if row % one_in else missing


def printed(style):
    return lambda y, row: float(style % y)


WRITERS = {
    "missing values": (gaps(None), gaps(np.nan)),
    "an absent key": (
        lambda y, row: {"y": y} if row % 3 else {},
        lambda y, row: {"y": y if row % 3 else "NA"},
    ),
    "bool": (lambda y, row: y > 0.5, lambda y, row: int(y > 0.5)),
    "numbers in text": (plain, lambda y, row: str(y)),
    "single values": (plain, lambda y, row: [y]),
    "float64 array": (lambda y, row: np.array([y]), lambda y, row: [y]),
    "tuple": (lambda y, row: (y, row), lambda y, row: [y, row]),
    "another order": (lambda y, row: {"y": y, "n": 1}, lambda y, row: {"n": 1, "y": y}),
    "its key": (lambda y, row: {7: y, "N": 1}, lambda y, row: {"7": y, "n": 1}),
    "steps of 0.1": (printed("%.1f"), plain),
}


@pytest.mark.slow
@pytest.mark.parametrize("cause", WRITERS)
def test_what_a_mechanism_could_also_cause_passes_only_if_two_writers_are_stated(cause):
    sides = logs(*WRITERS[cause])
    with pytest.raises(UsageError, match=f"{cause}.*it is a leak.*two_writers"):
        audited(sides)
    result = audited(sides, two_writers=True)
    assert result.verdict == "not_refuted"
    assert cause in " ".join(result.notes)


@pytest.mark.parametrize("cause", ["an absent key", "single values", "steps of 0.1"])
def test_too_little_noise_shows_through_any_writing(cause):
    assert audited(logs(*WRITERS[cause], scale=0.2)).verdict == "violated"


@pytest.mark.parametrize(
    "release",
    [lambda y, city: city if y > 0.5 else "Bern", lambda y, city: {city: y}, lambda y, city: f"{city}: {y}"],
    ids=["output", "key", "line"],
)
def test_two_forms_of_an_accent_neither_accuse_nor_hide_a_leak(release):
    writers = [lambda y, row, city=city: release(y, city) for city in ("Z\xfcrich", "Zu\u0308rich")]
    with pytest.raises(UsageError, match="two_writers"):
        audited(logs(*writers))
    assert audited(logs(*writers), two_writers=True).verdict == "not_refuted"
    assert audited(logs(*writers, scale=0.2), two_writers=True).verdict == "violated"


def test_different_kinds_of_object_explain_shapes_and_missing_values():
    first, second = logs(gaps(None), gaps(np.nan))
    assert audited([first, np.array(second)[:, None]]).verdict == "not_refuted"
    assert audited([pd.DataFrame({"y": first}), np.array(second)]).verdict == "not_refuted"


def test_named_fields_are_not_matched_with_places():
    with pytest.raises(UsageError, match="named fields"):
        audited(logs(lambda y, row: {"y": y, "n": 1}, lambda y, row: [1, y]))


@pytest.mark.parametrize(
    "pair",
    [
        (gaps(None), plain),
        (gaps(None, 2), gaps(np.nan, 50)),
        (lambda y, row: [y] if row % 2 else y, plain),
        (lambda y, row: 1, lambda y, row: 1 + y / 1000),
        (lambda y, row: 4, lambda y, row: 4.25),
    ],
    ids=["missing on one side", "missing more often", "wrapped now and then", "no noise on one", "no noise"],
)
def test_what_no_writer_does_is_a_leak(pair):
    assert audited(logs(*pair), two_writers=True).verdict == "violated"


@pytest.mark.parametrize(
    "pair",
    [
        (printed("%g"), plain),
        (lambda y, row: float(np.float32(y)), plain),
        (lambda y, row: float(np.float32(y)), lambda y, row: float(str(np.float32(y)))),
        (lambda y, row: round(y), lambda y, row: round(y, 0)),
    ],
    ids=["six digits", "float32", "printed float32", "negative zero"],
)
def test_the_float_bits_are_audited_at_the_coarser_precision(pair):
    result = audited(logs(*pair), floats="fail", two_writers=True)
    assert result.verdict == "not_refuted"
    assert (result.float_epsilon_lower or 0) < 1


@pytest.mark.slow
@pytest.mark.parametrize(("low", "epsilon"), [(0.0, 0.02), (0.5, 0.5)])
def test_rounding_twice_favours_no_digit_and_reaches_no_new_one(low, epsilon):
    """A tenth of the finer numbers are ties, some of them at the ends of the support."""
    first, second = np.random.default_rng(0).uniform(low, low + 4, (2, 20_000))
    assert (
        audited([first.round(), second.round(1)], epsilon=epsilon, two_writers=True).verdict == "not_refuted"
    )


def test_digits_that_were_cut_off_are_no_accusation():
    with pytest.raises(UsageError, match="log both with all digits"):
        audited(logs(lambda y, row: y // 1, plain, scale=1.0, rows=5000), two_writers=True)


COUNTERS = {
    "interleaved": lambda row: row % ROWS * 2 + row // ROWS,
    "in any order": lambda row: row // ROWS * ROWS + row * 7 % ROWS,
    "in text": lambda row: f"req-{row}",
    "a clock from 0": lambda row: row / 50 + row**2 % 7 / 1000,
    "whole seconds": lambda row: 1_800_000_000 + row // 250,
    "a time": lambda row: datetime(2030, 1, 1) + timedelta(seconds=row),
}


@pytest.mark.parametrize("counter", COUNTERS.values(), ids=COUNTERS)
def test_a_counter_accuses_nobody(counter):
    result = audited(logs(lambda y, row: {"k": counter(row), "y": y}))
    assert result.verdict == "not_refuted"
    assert "Left out: y['k']" in " ".join(result.notes)


def test_a_counter_hides_no_leak():
    assert audited(logs(lambda y, row: {"k": row, "y": y}, scale=0.2)).verdict == "violated"


@pytest.mark.parametrize("line", ["req-{row}: {y:.1f}", '{{"n": {row}, "y": {y:.1f}}}'])
def test_a_counter_may_stand_in_one_text_with_the_output(line):
    sound, leaky = (audited(logs(lambda y, row: line.format(y=y, row=row), scale=s)) for s in (1.1, 0.2))
    assert (sound.verdict, leaky.verdict) == ("not_refuted", "violated")


@pytest.mark.parametrize("hold", [np.array, pd.DataFrame])
def test_a_counter_may_be_a_column(hold):
    assert audited(map(hold, logs(lambda y, row: [row, y]))).verdict == "not_refuted"


@pytest.mark.parametrize(
    "leak",
    [
        lambda row: f"r{row}{'ab'[row > ROWS and row % 2]}",
        lambda row: None if row > 1.5 * ROWS else row,
        lambda row: f"10:{row // 60:02}:{row % 60:02} flag={row > ROWS and row % 2:d}",
    ],
)
def test_what_comes_with_a_counter_is_still_audited(leak):
    assert audited(logs(lambda y, row: {"k": leak(row), "y": y})).verdict == "violated"


@pytest.mark.parametrize(
    "write", [lambda y: y, lambda y: 1.5e9 + y, lambda y: round(1000 * y), lambda y: y > 0.5]
)
def test_an_output_by_which_the_log_is_sorted_is_no_counter(write):
    assert audited(map(sorted, logs(lambda y, row: [write(y), row % 2], scale=0.2))).verdict == "violated"


def test_sorted_uniform_noise_cannot_be_told_from_a_clock():
    draws = np.sort(np.random.default_rng(0).uniform([[0], [1]], [[1], [2]], (2, ROWS)))
    with pytest.raises(UsageError, match="may be a counter"):
        audited([[[y, 1] for y in side] for side in draws.tolist()])


@dataclass(frozen=True, slots=True)
class Answer:
    request: int
    y: float


class Reply:
    def __init__(self, request, y):
        self._request, self.y, self.owner = request, y, self

    @property
    def request(self):
        return self._request


HIDING_PLACES = {
    "a dataclass": lambda y, row: Answer(row, y),
    "nested objects": lambda y, row: [SimpleNamespace(about=SimpleNamespace(k=f"req-{row}"), y=y), 1],
    "a property": lambda y, row: Reply(row, y),
    "the middle of a list": lambda y, row: [y, *[0] * 40, row, *[0] * 9],
    "a matrix": lambda y, row: np.array([[y, 0], *[[0, 0]] * 35, [0, row / 8], [0, 0]]),
    "records in a long list": lambda y, row: [y, *[0] * 40, {"k": row // 200 * 200 + row * 7 % 200}, 0],
    "past the last field": lambda y, row: {"y": y, **dict.fromkeys(map(str, range(50)), 0), "k": row},
}


@pytest.mark.slow
@pytest.mark.parametrize("write", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_a_counter_is_found_wherever_it_stands(write, monkeypatch):
    monkeypatch.setattr(survey, "MOST_FIELDS", 45)
    sound, leaky = (audited(logs(write, scale=scale, rows=200)) for scale in (1.1, 0.1))
    assert (sound.verdict, leaky.verdict) == ("not_refuted", "violated")
    assert "Left out: y[" in " ".join(sound.notes)


def test_leaving_out_a_counter_does_not_change_the_callers_objects():
    sides = logs(lambda y, row: SimpleNamespace(k=row, y=y), rows=100)
    audited(sides)
    assert [output.k for output in sides[0]] == list(range(100))


@pytest.mark.parametrize(
    "write",
    [
        lambda y, row: "keine Verbindung",
        lambda y, row: {"k": row, "code": 500, "text": "try later"},
        lambda y, row: f"request {row} got 503",
    ],
)
def test_a_log_of_one_text_may_be_one_of_errors_and_is_no_pass(write):
    assert audited(logs(write)).verdict == "inconclusive"


@pytest.mark.parametrize("write", [lambda y, row: 7, lambda y, row: "below" if row % 300 else "above"])
def test_a_constant_number_or_a_rare_answer_is_no_error(write):
    assert audited(logs(write)).verdict == "not_refuted"
