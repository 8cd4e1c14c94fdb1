import pytest


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--out notes.txt", "it is a file"),
        ("--out .", "index.html was not written by madp-audit"),
        ("--alpha 0.7", "alpha must be below 0.5"),
        ("--alpha nan", "alpha must be"),
        ("--workers 100000", "workers must be"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_nothing_is_lost(tmp_path, run, words, cause):
    for name in ("notes.txt", "index.html"):
        (tmp_path / name).write_text("mine")
    status, out, err = run(f"report {words}")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"] * 2
