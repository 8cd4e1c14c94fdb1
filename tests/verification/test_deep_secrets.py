"""A secret is found however deep in an output it stands, and noise in the same place is not accused."""

import base64
import json

import numpy as np
import pandas as pd
import pytest

from madp_audit import Verdict, Witness, audit, replay
from madp_audit.auditing.attacks import Training, columns
from madp_audit.auditing.attacks.parts import parts_that_change
from madp_audit.auditing.outcomes import Outcomes

COLOURS = ["red", "green", "blue", "black", "grey"]


def letters(rng, count):
    return rng.integers(97, 123, count, dtype=np.uint8).tobytes().decode()


def noise(rng, count):
    return rng.laplace(size=count).round(2).tolist()


def colours(rng, count):
    return [COLOURS[place] for place in rng.integers(len(COLOURS), size=count)]


def ragged(make, rng):
    return make(rng, rng.integers(10, 50))


def among(make, rng, secret):
    return [*make(rng, 40), secret, *make(rng, 5)]


def under_random_keys(values, rng):
    return {letters(rng, 6): value for value in values}


def word_anywhere(x, rng):
    before = rng.integers(40, 200)
    return letters(rng, before) + ["fit", "ill"][x] + letters(rng, 240 - before)


def order_of_late_keys(x, rng):
    return dict.fromkeys([*rng.permutation(12).tolist(), *("ab" if x else "ba"), "c"], 0)


def cell_of_a_ragged_table(x, rng):
    lines = [
        ragged(colours, rng),
        [*colours(rng, 3), COLOURS[x], *ragged(colours, rng)],
        ragged(colours, rng),
    ]
    return "\n".join(map(",".join, lines))


def noise_shared_by_late_numbers(x, rng):
    shared = int(rng.integers(1000))
    return json.dumps([*noise(rng, 40), shared, shared + x])


SECRETS = {
    "number": lambda x, rng: json.dumps([*noise(rng, 300), x, *noise(rng, 5)]),
    "truth value": lambda x, rng: json.dumps([*(rng.random(60) < 0.5).tolist(), bool(x), rng.random()]),
    "nested number": lambda x, rng: json.dumps(
        [ragged(noise, rng), among(noise, rng, round(9 * x + rng.random(), 2)), ragged(noise, rng)]
    ),
    "character": lambda x, rng: letters(rng, 400) + "mn"[x] + letters(rng, 20),
    "character near the end": lambda x, rng: letters(rng, rng.integers(50, 400)) + "mn"[x] + letters(rng, 20),
    "word": lambda x, rng: " ".join(among(colours, rng, COLOURS[x])),
    "base64": lambda x, rng: base64.b64encode(rng.bytes(60) + bytes([200 * x]) + rng.bytes(20)),
    "text that is not ASCII": lambda x, rng: f"{'é' * rng.integers(40)} {among(noise, rng, x)}".encode(),
    "bit": lambda x, rng: int.from_bytes(
        rng.bytes(31) + bytes([rng.integers(128) * 2 + x]) + rng.bytes(31), "big"
    ),
    "decimal digit": lambda x, rng: int(
        "".join(map(str, [*rng.integers(1, 10, 30), x, *rng.integers(10, size=30)]))
    ),
    "bit of a number in text": lambda x, rng: json.dumps(
        {"mask": int.from_bytes(rng.bytes(20), "big") & ~(2**80) | x << 80}
    ),
    "digit of a short integer": lambda x, rng: int(
        rng.integers(10**5) * 10**5 + x * 10**4 + rng.integers(10**4)
    ),
    "value under a random key": lambda x, rng: under_random_keys(
        among(noise, rng, 9 * x + rng.random()), rng
    ),
    "text under a random key": lambda x, rng: under_random_keys(among(colours, rng, COLOURS[x]), rng),
    "inside a random key": lambda x, rng: {letters(rng, 50) + "mn"[x] + letters(rng, 5): 1},
    "last of a ragged list": lambda x, rng: [*rng.integers(2, size=rng.integers(20, 200)).tolist(), x],
    "repeated index": lambda x, rng: pd.Series([9 * x + rng.random(), rng.random()], index=["n", "n"]),
    "late remainder": lambda x, rng: rng.integers(10**6, size=60) + 0.3 * x * (np.arange(60) == 50),
    **{f.__name__: f for f in (word_anywhere, order_of_late_keys, cell_of_a_ragged_table)},
    "shared noise": noise_shared_by_late_numbers,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_is_found_and_the_stored_witness_finds_it_again(name, tmp_path):
    result = audit(SECRETS[name], epsilon=1, pairs=[(0, 1)], samples=1000, rng=0, workers=1)
    assert result.verdict is Verdict.VIOLATED
    result.witness.save(tmp_path / "witness.json")
    again = replay(Witness.load(tmp_path / "witness.json"), SECRETS[name], rng=1, samples=200, workers=1)
    assert again.verdict is Verdict.VIOLATED


def test_a_noisy_number_deep_in_a_text_is_not_accused():
    def release(x, rng):
        return json.dumps(among(noise, rng, round(x + rng.laplace(scale=1.1), 2)))

    result = audit(release, epsilon=1, pairs=[(0, 1)], samples=400, alpha=1e-4, rng=0, workers=1)
    assert result.verdict is Verdict.NOT_REFUTED


def training(release, draws):
    rng = np.random.default_rng(0)
    first, second = (Outcomes.from_values(release(x, rng) for _ in range(draws)) for x in (0, 1))
    return Training((first, second))


def test_a_rare_word_is_borne_out_on_further_draws():
    def release(x, rng):
        words = [letters(rng, rng.integers(4, 9)) for _ in range(12)]
        words[rng.integers(12)] += "smith" if x and rng.random() < 0.06 else letters(rng, 5)
        return " ".join(words)

    first, second = (side[:, 0] > 0 for side in training(release, 800).parts.sides)
    assert second.sum() > 25 > 3 * first.sum()


def test_small_shifts_in_many_late_characters_are_gathered():
    def release(x, rng):
        return letters(rng, 40) + "".join(np.where(rng.random(200) < 0.4 + 0.2 * x, "y", "n"))

    assert {score.place for score in training(release, 100).findings.spread} >= set(range(40, 240))


def test_a_column_past_those_that_are_read_on_every_draw_is_searched(monkeypatch):
    monkeypatch.setattr("madp_audit.auditing.attacks.training._MOST_LOOKUPS", 1000)

    def release(x, rng):
        return {"id": letters(rng, 8), "values": rng.random(300) + x * (np.arange(300) == 250)}

    assert str(training(release, 40).parts.scores[0]) == "y['values'][250]"


def test_a_secret_among_very_many_columns_is_tried_even_on_a_handful_of_draws():
    def release(x, rng):
        return np.insert(rng.random(5000), 4000, x)

    assert str(next(columns.fit(training(release, 4))).score) == "y[4000]"


def test_a_counter_deep_in_a_text_is_a_part_that_changes():
    rng = np.random.default_rng(0)
    outcomes = Outcomes.from_values(json.dumps(among(noise, rng, 100 + call)) for call in range(60))
    assert parts_that_change(outcomes)[0](outcomes).tolist() == list(range(100, 160))
