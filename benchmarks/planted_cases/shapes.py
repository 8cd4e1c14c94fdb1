"""Leaks through the form of an output: its type, length, order, keys or text."""

import datetime
import decimal
import enum
import json
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from madp_audit.neighbours import AddRemove, Local, Numbers, Queries
from planted_cases.twins import BIT, COLOURS, COUNT, RECORDS, flipped, geometric, twin

PAINTED = AddRemove(COLOURS, max_size=20)


@twin(RECORDS)
def empty_sum_is_an_int(records, rng, bug):
    total = sum(float(round(record)) for record in records) + geometric(rng)
    return total if bug else float(total)


@twin(BIT)
def true_answer_keeps_its_type(bit, rng, bug):
    answer = flipped(bit, rng)
    return bool(answer) if bug and answer != bit else answer


@twin(BIT, floats="fail")
def sign_of_zero(bit, rng, bug):
    """The two zeros are one real number, so this is a leak through bits."""
    return float(flipped(bit, rng)) or (-0.0 if bug and bit else 0.0)


@twin(PAINTED)
def keys_in_order_of_arrival(records, rng, bug):
    order = dict.fromkeys([*records, *COLOURS] if bug else COLOURS)
    return {colour: records.count(colour) + geometric(rng) for colour in order}


@twin(PAINTED)
def rows_sorted_by_true_count(records, rng, bug):
    rows = [(colour, records.count(colour) + geometric(rng)) for colour in COLOURS]
    return sorted(rows, key=lambda row: -records.count(row[0]) if bug else -row[1])


@twin(Local(range(8)))
def decoys_follow_the_true_item(item, rng, bug):
    chances = np.where(np.arange(8) == item, 0.5, 1 / (1 + math.e))
    chosen = np.flatnonzero(rng.random(8) < chances).tolist()
    return sorted(chosen, key=lambda other: other != item) if bug else chosen


@twin(AddRemove(str, max_size=20), delta=1e-3, samples=50_000)
def low_threshold_shows_rare_keys(words, rng, bug):
    noisy = {word: count + geometric(rng) for word, count in sorted(Counter(words).items())}
    return {word: count for word, count in noisy.items() if count >= (6 if bug else 8)}


@twin(AddRemove(str, max_size=20), delta=1e-3, samples=50_000)
def set_of_rare_keys(words, rng, bug):
    return {word for word, count in Counter(words).items() if count + geometric(rng) >= (6 if bug else 8)}


@twin(RECORDS)
def padding_follows_the_data(records, rng, bug):
    count = len(records) + geometric(rng)
    return [count] + [None] * ((len(records) if bug else abs(count)) // 10)


@twin(COUNT)
def text_width_follows_the_count(count, rng, bug):
    return f"{count + geometric(rng):{4 + (count > 1) * bug}d} visitors"


@twin(COUNT)
def number_inside_json_text(count, rng, bug):
    noisy = round(count + rng.laplace(0, 0.6 if bug else 1), 6)
    return json.dumps({"id": f"{rng.integers(16**8):08x}", "metric": "visits", "value": noisy})


@twin(COUNT)
def packed_bytes(count, rng, bug):
    return rng.bytes(4) + int(count + geometric(rng, 1.5 if bug else 1)).to_bytes(4, "big", signed=True)


@twin(COUNT)
def low_bit_of_a_huge_integer(count, rng, bug):
    return 10**30 + count + geometric(rng) * (2 if bug else 1)


@twin(COUNT)
def decimal_keeps_its_exponent(count, rng, bug):
    """Decimal("3") and Decimal("3.0") are equal and print differently."""
    return decimal.Decimal(count + geometric(rng)) + decimal.Decimal("0.0" if bug and count % 2 else "0")


@twin(COUNT)
def array_dtype_follows_the_count(count, rng, bug):
    return np.array([count + geometric(rng)], dtype=np.int32 if bug and count % 2 else np.int64)


@twin(COUNT)
def shifted_date(days, rng, bug):
    return datetime.date(2000, 1, 1) + datetime.timedelta(days + geometric(rng, 1.5 if bug else 1))


class Quality(enum.Enum):
    GOOD = 1
    POOR = 2


@dataclass
class Estimate:
    value: int
    interval: tuple[int, int]
    quality: Quality


@twin(RECORDS)
def quality_flag_reads_the_data(records, rng, bug):
    count = len(records) + geometric(rng)
    enough = (len(records) if bug else count) > 10
    return Estimate(count, (count - 3, count + 3), Quality.GOOD if enough else Quality.POOR)


@twin(COUNT)
def interval_is_centred_on_the_truth(count, rng, bug):
    noisy = count + geometric(rng)
    return Estimate(noisy, ((count if bug else noisy) - 3, noisy + 3), Quality.GOOD)


@twin(PAINTED, samples=2000)
def frame_omits_empty_groups(records, rng, bug):
    groups = [colour for colour in COLOURS if colour in records or not bug]
    return pd.DataFrame({"count": [records.count(group) + geometric(rng) for group in groups]}, index=groups)


@twin(RECORDS, samples=2000)
def series_is_named_after_its_size(records, rng, bug):
    return pd.Series([len(records) + geometric(rng)], name=f"n={len(records)}" if bug else "n")


@twin(Queries(6, integer=True))
def mask_hides_true_zeros(counts, rng, bug):
    noisy = np.array(counts) + geometric(rng, size=6)
    return np.ma.array(noisy, mask=np.equal(counts if bug else noisy, 0))


@twin(AddRemove(Numbers(0, 1, nan=True), max_size=20))
def warning_deep_in_the_reply(records, rng, bug):
    skipped = bug and any(map(math.isnan, records)) and rng.random() < 0.05
    notes = ["a record was skipped"] * skipped
    return {"data": [{"count": len(records) + geometric(rng)}], "meta": {"notes": notes}}


class Release:
    def __init__(self, value):
        self._value = value

    @property
    def value(self):
        return self._value


@twin(COUNT)
def value_behind_a_property(count, rng, bug):
    return Release(count + geometric(rng, 2 if bug else 1))


@twin(COUNT, samples=5000)
def value_under_a_random_key(count, rng, bug):
    return {f"report-{rng.integers(10**9)}": count + geometric(rng, 2 if bug else 1)}


@twin(Queries(), samples=5000)
def noisy_centre_as_a_key(centre, rng, bug):
    return {centre + rng.laplace(0, 0.4 if bug else 1): "cluster 1"}


@twin(AddRemove(str, max_size=100), delta=1e-3)
def released_keys_in_order_of_arrival(words, rng, bug):
    counts = Counter(words if bug else sorted(words))
    return [word for word, count in counts.items() if count + geometric(rng) >= 12]


@twin(AddRemove(str, max_size=20), delta=1e-3, samples=2000)
def index_keeps_suppressed_categories(words, rng, bug):
    counts = sorted(Counter(words).items())
    kept = [word for word, count in counts if count + geometric(rng) >= 12]
    return pd.Series(pd.Categorical(kept, categories=[word for word, _ in counts] if bug else kept))


@twin(RECORDS, samples=2000)
def attrs_hold_the_number_of_rows(records, rng, bug):
    series = pd.Series([len(records) + geometric(rng)])
    series.attrs["rows"] = len(records) if bug else None
    return series


def unary_code(item, length, rng, bug):
    """Two bits differ between any two items, so each may have only half of the budget."""
    return (rng.random(length) < 1 / (1 + math.exp(1 if bug else 0.5))) ^ (np.arange(length) == item)


@twin(Local([3, 40]))
def bit_vector_in_an_integer(item, rng, bug):
    return int.from_bytes(np.packbits(unary_code(item, 64, rng, bug), bitorder="little").tobytes(), "little")


@twin(Local([46, 103]))
def bit_vector_in_bytes(item, rng, bug):
    return np.packbits(unary_code(item, 128, rng, bug)).tobytes()


@twin(Local([40, 100]))
def bit_vector_in_text(item, rng, bug):
    return "".join("01"[bit] for bit in unary_code(item, 128, rng, bug).tolist())


@twin(BIT, samples=5000)
def late_entry_of_a_json_histogram(extra, rng, bug):
    counts = 50 + extra * (np.arange(20) == 14) + geometric(rng, 2 if bug else 1, 20)
    return json.dumps({"id": rng.bytes(8).hex(), **{f"bin{i}": int(n) for i, n in enumerate(counts)}})


@twin(BIT)
def synthetic_rows_follow_their_counts(extra, rng, bug):
    counts = np.array([2, 2, 2, 2 + extra]) + geometric(rng, 1.5 if bug else 1, 4)
    cells = np.append(np.repeat(np.arange(4), counts.clip(0)), rng.integers(4, 10, rng.integers(20)))
    return [divmod(cell, 2) for cell in rng.permutation(cells).tolist()]
