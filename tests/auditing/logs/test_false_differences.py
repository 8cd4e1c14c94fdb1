import numpy as np
import pytest

from madp_audit import UsageError

WORDS = "value\ncafé\neau\n"


def test_text_in_two_encodings_is_refused(read):
    with pytest.raises(UsageError, match="save both as UTF-8"):
        read(WORDS.encode("cp1252"), WORDS)


def test_an_older_encoding_is_read_where_it_cannot_differ(read):
    first, second, _ = read(WORDS.encode("cp1252"), WORDS.encode("cp1252"))
    assert first == second
    assert read(WORDS.encode("cp1252"), "value\neau\neau\n")[1] == ["eau", "eau"]


@pytest.mark.parametrize(
    ("array", "text"),
    [([1.5, np.nan, np.nan], '1.5\n""\nNA\n'), ([True, False], "1\n0\n"), ([b"a", b"b"], "a\nb\n")],
)
def test_two_formats_give_the_same_outcomes(read, tmp_path, array, text):
    np.save(tmp_path / "a.npy", array)
    first, second, _ = read(tmp_path / "a.npy", "value\n" + text)
    assert repr(first) == repr(second)


@pytest.mark.parametrize("label", [lambda n: 10 * n, lambda n: f"job{n // 50}", lambda n: f"out/{n}.txt"])
def test_a_column_that_runs_on_from_side_to_side_is_not_guessed_to_be_an_output(read, label):
    rows = "".join(f"{n // 100},{label(n)},{n % 7}.5\n" for n in range(200))
    with pytest.raises(UsageError, match="'n' seems to number the rows"):
        read("side,n,noisy\n" + rows)


def test_counts_that_differ_widely_are_still_outputs(read):
    rows = "".join(f"{n // 100},{n // 100 * 99 + n % 5},{n % 7}.5\n" for n in range(200))
    assert read("side,n,noisy\n" + rows)[1][0] == {"n": 99.0, "noisy": 2.5}
