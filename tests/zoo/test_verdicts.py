import pytest

from madp_audit import audit

ON_DATASETS = ["unclipped-sum", "nan-sum", "exact-count-mean", "open-histogram", "per-record-sum"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["noisy-hist2", "svt5", "truncated-laplace", *ON_DATASETS])
def test_plainly_broken_entries_are_flagged(name):
    assert audit(name, samples=20_000, rng=0).verdict == "violated"


@pytest.mark.slow
def test_the_repaired_sum_is_not():
    assert audit("clipped-sum", samples=2000, alpha=1e-4, rng=0).verdict == "not_refuted"
