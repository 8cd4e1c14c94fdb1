import pytest

from madp_audit import Verdict, audit
from madp_audit.auditing.outcomes import Outcomes

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("form", ["clone", "double", "bfloat16", "to_sparse", "requires_grad_"])
def test_a_tensor_is_read_as_its_numbers(form):
    outcomes = Outcomes.from_values([getattr(torch.tensor([0.5, 0.0, -3.0]), form)()])
    assert outcomes.leaves.tolist() == [0.5, 0, -3]
    assert not outcomes.unread.cut


def test_the_weights_buffers_and_attributes_of_a_module_are_read_and_its_gradients_are_not():
    layer = torch.nn.Linear(2, 1)
    layer.register_buffer("count", torch.tensor([7]), persistent=False)
    layer.threshold = 0.25
    layer(torch.ones(2)).backward()
    outcomes = Outcomes.from_values([torch.nn.ModuleDict({"head": layer})])
    read = outcomes.columns(["y.head.weight[0, 1]", "y.head.count[0]", "y.head.threshold"])
    assert read.tolist() == [[layer.weight[0, 1].item(), 7, 0.25]]
    assert not outcomes.unread.cut
    assert outcomes.unread.skipped == {"The gradients kept in y were not read."}


@pytest.mark.parametrize(("scale", "verdict"), [(0.01, Verdict.VIOLATED), (2.0, Verdict.NOT_REFUTED)])
def test_a_network_is_audited_by_its_weights(scale, verdict):
    network = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU(), torch.nn.Linear(2, 1))

    def train(x, rng):
        with torch.no_grad():
            network[2].weight[0, 1] = x + rng.laplace(scale=scale)
        return network

    assert (
        audit(train, epsilon=1, pairs=[(0, 1)], samples=1000, alpha=1e-3, rng=0, workers=1).verdict is verdict
    )
