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


@pytest.mark.parametrize("name", ["when", "request_id"])
def test_a_rising_timestamp_or_id_is_left_for_the_audit_to_judge(read, name):
    rows = "".join(f"{n // 100},{1_800_000_000 + 3 * n},{n % 7}.5\n" for n in range(200))
    assert set(read(f"side,{name},noisy\n" + rows)[0][0]) == {name, "noisy"}


def test_counts_that_differ_widely_are_still_outputs(read):
    rows = "".join(f"{n // 100},{n // 100 * 99 + n % 5},{n % 7}.5\n" for n in range(200))
    assert read("side,n,noisy\n" + rows)[1][0] == {"n": 99.0, "noisy": 2.5}
