"""Faults planted in real Opacus trainings, and variations that are correct."""

import doctest
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

opacus = pytest.importorskip("opacus")

import torch  # noqa: E402
from opacus.optimizers import DPOptimizer  # noqa: E402
from opacus.schedulers import ExponentialNoise  # noqa: E402
from opacus.utils.batch_memory_manager import wrap_data_loader  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset  # noqa: E402

from madp_audit import UsageError  # noqa: E402
from madp_audit.dpsgd import assert_opacus_private, audit_opacus  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

INPUTS = torch.randn(320, 20, generator=torch.Generator().manual_seed(0))
DATA = TensorDataset(INPUTS, (INPUTS[:, 0] > 0).long())


def train(*changes, accountant="rdp", **options):
    """A correct training, unless `changes` name parts of it to alter."""
    if "seed" in changes:
        torch.manual_seed(0)
    net = nn.Sequential(
        nn.Linear(20, 16), nn.Tanh(), nn.Dropout(0.1 * ("no dropout" not in changes)), nn.Linear(16, 2)
    )
    plain = torch.optim.Adam(net.parameters()), DataLoader(DATA, batch_size=20, shuffle=True)
    engine, loss = opacus.PrivacyEngine(accountant=accountant), nn.CrossEntropyLoss()
    options = {"noise_multiplier": 1.2, "max_grad_norm": 0.5} | options
    model, optimizer, *ghost, loader = engine.make_private(
        module=net, optimizer=plain[0], data_loader=plain[1], criterion=loss, **options
    )
    loss = ghost[0] if ghost else loss
    optimizer = plain[0] if "plain optimizer" in changes else optimizer
    loader = plain[1] if "plain loader" in changes else loader
    if "small batches" in changes:
        loader = wrap_data_loader(data_loader=loader, max_batch_size=12, optimizer=optimizer)
    schedule = "schedule" in changes and ExponentialNoise(optimizer, gamma=0.9)
    rates = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    noise_seed = int(torch.randint(2**31, ()))
    for _ in range(2):
        if "own batches" in changes:
            loader = [DATA[rows] for rows in torch.randperm(len(DATA)).view(16, 20)]
        if "new accountant" in changes:
            engine.accountant.history.clear()
        if "same noise each epoch" in changes:
            optimizer.generator = torch.Generator().manual_seed(noise_seed)
        for inputs, labels in loader:
            (model if "plain optimizer" in changes else optimizer).zero_grad()
            loss(model(inputs), labels).backward()
            if "average first" in changes:
                for each in net.parameters():
                    each.grad_sample = each.grad_sample.mean(0, keepdim=True).expand_as(each.grad_sample)
            optimizer.step()
        rates.step()
        if schedule:
            schedule.step()
        if "evaluate" in changes:
            with torch.no_grad():
                for inputs, _ in DataLoader(DATA, batch_size=100):
                    model(inputs)


def audited(*changes, epsilon=None, **options):
    return audit_opacus(partial(train, *changes, **options), delta=1e-5, epsilon=epsilon, alpha=1e-3, rng=0)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        (("evaluate", "schedule"), {}),
        (("small batches",), {}),
        ((), {"grad_sample_mode": "ghost"}),
        ((), {"clipping": "per_layer", "max_grad_norm": [0.1, 0.2, 0.3, 0.4]}),
    ],
)
def test_correct_trainings_pass_every_check(changes, options):
    result = audited(*changes, **options)
    assert (result.verdict, len(result.checks), result.steps) == ("not_refuted", 7, 32), result


def noise_of(draw):
    def add_noise(self):
        for each in self.params:
            each.grad = each.summed_grad + self.noise_multiplier * self.max_grad_norm * draw(self, each)

    return "add_noise", add_noise


def clip_the_sum(self):
    sums = [each.sum(0) for each in self.grad_samples]
    length = torch.cat([each.flatten() for each in sums]).norm()
    for each, total in zip(self.params, sums, strict=True):
        each.summed_grad = total / (length / self.max_grad_norm).clamp(min=1)


def clip_each_layer_to_the_whole_norm(self):
    for each, rows in zip(self.params, self.grad_samples, strict=True):
        factors = (self.max_grad_norm / (rows.flatten(1).norm(dim=1) + 1e-9)).clamp(max=1)
        each.summed_grad = torch.einsum("i,i...", factors, rows)


FAULTS = {
    "over the batch size": ("noise", noise_of(lambda self, each: torch.randn_like(each) / 20)),
    "a tenth less": ("noise", noise_of(lambda self, each: torch.randn_like(each) * 0.9)),
    "none on biases": ("noise", noise_of(lambda self, each: torch.randn_like(each) * (each.ndim > 1))),
    "one number a layer": ("independence", noise_of(lambda self, each: 50 * torch.randn(()).expand_as(each))),
    "the sum": ("clipping", ("clip_and_accumulate", clip_the_sum)),
    "each layer": ("clipping", ("clip_and_accumulate", clip_each_layer_to_the_whole_norm)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_optimizer_is_named(fault, monkeypatch):
    part, planted = FAULTS[fault]
    monkeypatch.setattr(DPOptimizer, *planted)
    result = audited()
    assert set(result.failed) - {"trace", "canaries"} == {part}, result
    assert result.verdict == "violated" or fault != "over the batch size"


def test_the_trace_names_the_line_that_adds_too_little_noise(monkeypatch):
    monkeypatch.setattr(DPOptimizer, *FAULTS["over the batch size"][1])
    check = audited("no dropout").checks["trace"]
    assert (check.verdict, "test_opacus.py" in check.text) == ("overspent", True), check


def test_a_rescaled_noisy_gradient_is_no_fault(monkeypatch):
    monkeypatch.setattr(DPOptimizer, "scale_grad", lambda self: [each.grad.div_(500) for each in self.params])
    assert audited().verdict == "not_refuted"


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        ("average first", {"clipping"}),
        ("same noise each epoch", {"independence"}),
        ("seed", {"independence", "sampler"}),
        ("plain loader", {"sampler", "epsilon"}),
        ("own batches", {"sampler"}),
        ("plain optimizer", {"noise"}),
        ("new accountant", {"epsilon"}),
    ],
)
def test_a_fault_in_the_loop_is_named(change, parts):
    result = audited(change, accountant="prv" if change == "new accountant" else "rdp")
    assert set(result.failed) - {"trace", "canaries"} == parts, result


def test_shuffling_passes_under_a_claim_that_allows_for_it():
    # Two epochs in any order are two Gaussian releases, which cost 5.30.
    assert audited(poisson_sampling=False, epsilon=5.4).verdict == "not_refuted"
    assert "sampler" in audited(poisson_sampling=False, epsilon=5.2).failed


def test_the_assertion_fails_with_the_parts_and_leaves_no_hook():
    before = DataLoader.__iter__, DPOptimizer.__init__, torch.get_rng_state()
    with pytest.raises(AssertionError, match="it fails on sampler, epsilon"):
        assert_opacus_private(partial(train, poisson_sampling=False), delta=1e-5)
    assert before[:2] == (DataLoader.__iter__, DPOptimizer.__init__)
    assert torch.equal(before[2], torch.get_rng_state())


def test_a_function_that_trains_nothing_is_an_error():
    with pytest.raises(UsageError, match="called no make_private"):
        audit_opacus(lambda: None, delta=1e-5)


def test_the_docstring_runs():
    text = audit_opacus.__doc__.replace("# doctest: +SKIP", "")
    example = doctest.DocTestParser().get_doctest(text, {"audit_opacus": audit_opacus}, "example", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_the_example_is_green():
    folder = Path(__file__).parents[2] / "examples" / "opacus_digits"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
