"""Traces of unchanged code that uses torch, Opacus, diffprivlib, OpenDP and PyDP."""

import math
from functools import partial

import numpy as np
import pytest

from madp_audit import GaussianDP, trace

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


def traced(function, pair=(2.0, 3.0), **claim):
    return trace(function, pairs=[pair], **claim, alpha=1e-3, workers=1, rng=0)


def in_place(x):
    values = torch.full((4,), x)
    values.add_(torch.randn(4), alpha=4.0)
    return values


def into_a_parameter(x):
    layer = torch.nn.Linear(2, 2, bias=False)
    layer.weight.grad = torch.full((2, 2), x)
    layer.weight.grad += torch.empty(2, 2).normal_(0, 4.0)
    torch.optim.SGD(layer.parameters(), lr=0.5).step()
    return layer.weight.grad


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.full((4,), x) + 4 * torch.randn(4),
        lambda x: torch.normal(torch.full((4,), x), 4.0),
        lambda x: torch.distributions.Normal(torch.full((4,), x), 4.0).sample(),
        lambda x: np.full(4, x) + torch.normal(0, 4.0, (4,)).numpy(),
        lambda x, rng: torch.full((4,), x) + torch.tensor(rng.normal(0, 4.0, 4)),
        lambda x: x + 2 * torch.randn(()).item(),
        in_place,
        into_a_parameter,
    ],
)
def test_gaussian_noise_on_tensors_is_read(function):
    assert [traced(function, claim=GaussianDP(mu)).verdict for mu in (0.5, 0.49)] == [
        "not_refuted",
        "overspent",
    ]


def test_laplace_noise_on_tensors_is_read():
    found = traced(lambda x: x + torch.distributions.Laplace(0.0, 4.0).sample((3,)), epsilon=1)
    assert found.epsilon_spent == pytest.approx(0.75)


def train(rows, shrink=1.0, divisor=None, engines=None):
    opacus = pytest.importorskip("opacus")
    model = torch.nn.Sequential(torch.nn.Linear(3, 200), torch.nn.Tanh(), torch.nn.Linear(200, 2))
    torch.nn.utils.vector_to_parameters(torch.linspace(-1, 1, 1202).sin() / 5, model.parameters())
    data, engine = torch.utils.data.TensorDataset(rows, (rows[:, 0] > 0).long()), opacus.PrivacyEngine()
    model, optimizer, loader = engine.make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=0.1),
        data_loader=torch.utils.data.DataLoader(data, batch_size=4),
        noise_multiplier=2.0,
        max_grad_norm=0.01,
    )
    optimizer.expected_batch_size = divisor or optimizer.expected_batch_size
    optimizer.noise_multiplier *= shrink
    for inputs, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    if engines is not None:
        engines.append(engine)
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def test_an_opacus_training_spends_what_opacus_states():
    rows, engines = torch.linspace(-2, 2, 48).cos().reshape(16, 3), []
    train(rows, engines=engines)
    given = {"pair": (rows, rows[1:]), "epsilon": engines[0].get_epsilon(1e-5), "delta": 1e-5}
    found = traced(partial(train, divisor=4), **given)
    assert (found.verdict, found.epsilon_spent) == ("not_refuted", pytest.approx(given["epsilon"], rel=0.02))
    assert found.lines[0].file == __file__ and found.lines[0].library.startswith("opacus/optimizers")
    assert "rate of 0.25" in found.sampling
    assert traced(partial(train, divisor=4, shrink=0.9), **given).verdict == "overspent"
    # Left to Opacus, the divisor is 4 on one input and 3 on the other.
    found = traced(train, **given, samples=150)
    assert (found.verdict, found.leads[0].kind) == ("violated", "scale")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Laplace", {"sensitivity": 1}),
        ("LaplaceTruncated", {"sensitivity": 1, "lower": -50, "upper": 50}),
        ("Geometric", {"sensitivity": 1}),
        ("GaussianAnalytic", {"sensitivity": 1, "delta": 1e-5}),
        ("GaussianDiscrete", {"sensitivity": 1, "delta": 1e-5}),
    ],
)
def test_a_mechanism_of_diffprivlib_spends_its_epsilon(name, arguments):
    mechanism = getattr(pytest.importorskip("diffprivlib.mechanisms", exc_type=ImportError), name)
    release, delta = mechanism(epsilon=0.7, **arguments).randomise, arguments.get("delta", 0)
    assert traced(release, (2, 3), epsilon=0.7, delta=delta).epsilon_spent == pytest.approx(0.7, rel=0.01)
    assert traced(release, (2, 4), epsilon=0.7, delta=delta).verdict == "overspent"


def test_the_line_inside_a_model_of_diffprivlib_is_named():
    library = pytest.importorskip("diffprivlib", exc_type=ImportError)

    def centre(rows):
        model = library.models.KMeans(1, epsilon=1.0, bounds=(0, 1), accountant=library.BudgetAccountant())
        return model.fit(rows).cluster_centers_

    rows = np.vstack([np.ones(30), np.zeros((40, 30))])
    found = traced(centre, (rows, rows[1:]), epsilon=0.5)
    assert found.verdict == "overspent"
    assert "test_traced_libraries.py" in found.cause and "diffprivlib/models/k_means.py" in found.cause


def test_opendp_and_pydp_are_seen_through_adapters():
    dp, pydp = (
        pytest.importorskip(name) for name in ("opendp.prelude", "pydp.algorithms.numerical_mechanisms")
    )
    dp.enable_features("contrib")
    floats = dp.m.make_laplace(dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float), 2.0)
    bell = dp.m.make_gaussian(dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float), 2.0)
    google = pydp.LaplaceMechanism(0.25, 1.0)
    found = traced(lambda x: (floats(x), google.add_noise(x)), epsilon=0.7)
    assert (found.verdict, found.epsilon_spent) == ("overspent", pytest.approx(0.75))
    assert traced(lambda x: [bell(x), bell(x)], claim=GaussianDP(math.sqrt(0.5))).verdict == "not_refuted"


def test_a_chain_of_opendp_is_repeated_and_never_overspent():
    dp = pytest.importorskip("opendp.prelude")
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T=str)), dp.symmetric_distance()
    count = space >> dp.t.then_count() >> dp.m.then_laplace(2.0)
    keys = space >> dp.t.then_count_by() >> dp.m.then_laplace_threshold(scale=1.0, threshold=30)
    pair = (["a", "b"], ["a"])
    assert traced(lambda x: count(x), pair, epsilon=0.5).epsilon_spent == pytest.approx(0.5)
    for found in (traced(lambda x: count(x), pair, epsilon=0.4), traced(lambda x: keys(x), pair, epsilon=1)):
        assert found.verdict in ("inconclusive", "violated") and "the library's own bound" in found.cause
