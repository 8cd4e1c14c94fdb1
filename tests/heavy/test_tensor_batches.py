import numpy as np
import pytest

from madp_audit.sources import make_target

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("form", ["float", "double", "half", "bfloat16", "to_sparse"])
@pytest.mark.parametrize("singly", [False, True])
def test_a_batch_that_tracks_gradients_is_read_as_its_numbers(form, singly):
    def release(x, size):
        return getattr(torch.tensor([[0.5, x]] * size, requires_grad=True) * 2, form)()

    outcomes = make_target(release).draw(-128.0, np.random.default_rng(0), 3, singly=singly)
    assert outcomes.leaves.tolist() == [1, -256] * 3
