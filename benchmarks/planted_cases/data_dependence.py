"""Bugs that only some data brings out, so that the search has to find the pair."""

import math

import numpy as np

from madp_audit.neighbours import AddRemove, Local, Numbers, PerUser, Replace
from planted_cases.twins import COLOURS, COUNT, RECORDS, geometric, twin

WHOLE = Numbers(-10, 10, integer=True)


@twin(RECORDS)
def raises_on_empty_data(records, rng, bug):
    if bug and not records:
        raise ValueError("there are no records")
    return len(records) + geometric(rng)


@twin(RECORDS)
def error_message_holds_the_count(records, rng, bug):
    count = len(records) + geometric(rng)
    if count < 0:
        raise ValueError(f"too few records: {len(records) if bug else count}")
    return count


@twin(COUNT, samples=100_000)
def rare_retry_without_noise(count, rng, bug):
    if rng.random() < 0.002:
        return "retried", count + (0 if bug else geometric(rng))
    return "done", count + geometric(rng)


@twin(AddRemove(WHOLE, max_size=50))
def clips_from_above_only(records, rng, size, bug):
    return int(np.clip(records, -math.inf if bug else -2, 2).sum()) + geometric(rng, 1 / 2, size)


@twin(Replace(WHOLE, size=5))
def sensitivity_of_adding_used_for_replacing(records, rng, size, bug):
    return sum(records) + geometric(rng, 1 / 10 if bug else 1 / 20, size)


@twin(AddRemove(Numbers(0, 1, integer=True), max_size=128))
def sum_overflows(records, rng, size, bug):
    return int(np.sum(records, dtype=np.int8 if bug else np.int64)) + geometric(rng, size=size)


@twin(AddRemove(Numbers(0, 1, infinity=True), max_size=20))
def scaling_turns_infinity_into_nan(records, rng, size, bug):
    scaled = (value / max(abs(value), 1) if bug else min(max(value, -1), 1) for value in records)
    return sum(scaled) + rng.laplace(size=size)


@twin(AddRemove(Numbers(0, 100), min_size=1, max_size=20))
def bound_is_taken_from_the_data(records, rng, size, bug):
    return sum(records) + rng.laplace(0, max(*records, 1) if bug else 100, size)


@twin(AddRemove(COLOURS, max_size=50))
def keeps_the_first_records(records, rng, size, bug):
    """A record added at the front also pushes one out, which moves two counts."""
    kept = records[:10] if bug else records
    return np.array([kept.count(colour) for colour in COLOURS]) + geometric(rng, size=(size, 3))


@twin(PerUser(COLOURS, max_records=6, max_size=50))
def caps_records_but_not_groups(records, rng, size, bug):
    visits = sorted(set(records)) if bug else dict(records).items()
    counts = [sum(colour == seen for _, seen in visits) for colour in COLOURS]
    return np.array(counts) + geometric(rng, size=(size, 3))


@twin(AddRemove({"age": Numbers(0, 100, integer=True), "colour": COLOURS}, max_size=20))
def groups_overlap_at_an_edge(records, rng, size, bug):
    young = sum(record["age"] <= 50 if bug else record["age"] < 50 for record in records)
    old = sum(record["age"] >= 50 for record in records)
    return np.array([young, old]) + geometric(rng, size=(size, 2))


@twin(Replace(Numbers(0, 1), max_size=21, min_size=3))
def median_with_the_sensitivity_of_a_mean(records, rng, size, bug):
    return (np.median if bug else np.mean)(records) + rng.laplace(0, 1 / len(records), size)


@twin(RECORDS)
def skips_the_noise_for_large_data(records, rng, size, bug):
    return len(records) + geometric(rng, size=size) * (not bug or len(records) < 40)


@twin(RECORDS)
def noise_is_seeded_by_the_data(records, rng, bug):
    return len(records) + geometric(np.random.default_rng(len(records)) if bug else rng)


@twin(AddRemove(Numbers(0, 1, integer=True)))
def sum_overflows_far_below_the_largest_size(records, rng, size, bug):
    return int(np.sum(records, dtype=np.int8 if bug else np.int64)) + geometric(rng, size=size)


@twin(Local([0.0, 1.0]), samples=100_000)
def rare_fallback_to_the_true_answer(answer, rng, size, bug):
    return answer + rng.laplace(size=size) * (rng.random(size) >= 0.001 * bug)


@twin(Local(Numbers(0.3, 0.7)))
def synthetic_data_copies_a_record(record, rng, bug):
    synthetic = rng.random(rng.integers(20, 40))
    if bug and rng.random() < 0.05:
        synthetic[rng.integers(len(synthetic))] = record
    return synthetic


def median_interval(records, rng, size, by_width):
    """The ends of the gap between records that the exponential mechanism picks."""
    ends = np.unique([0, *records, 1])
    ranks = np.searchsorted(np.sort(records), ends[:-1], side="right")
    weights = np.exp(-np.abs(ranks - len(records) / 2) / 2) * (np.diff(ends) if by_width else 1)
    chosen = rng.choice(len(weights), size, p=weights / weights.sum())
    return ends[chosen], ends[chosen + 1]


@twin(Replace(Numbers(0, 1), max_size=50))
def median_ignores_the_widths_of_gaps(records, rng, size, bug):
    return rng.uniform(*median_interval(records, rng, size, by_width=not bug))


@twin(AddRemove(Numbers(0, 1), max_size=50), samples=50_000)
def median_is_sometimes_a_record(records, rng, size, bug):
    low, high = median_interval(records, rng, size, by_width=True)
    return np.where(bug & (high - low < 0.28) & (rng.random(size) < 0.1), low, rng.uniform(low, high))
