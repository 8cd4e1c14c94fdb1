"""The Opacus example under edits: faults that must turn its test red, and correct variants that must not.

python benchmarks/opacus_training.py faults      # the example's own test, under pytest
python benchmarks/opacus_training.py green [--runs N]
python benchmarks/opacus_training.py variants [--only TEXT]
"""

import argparse
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from markdown_table import print_table

EXAMPLE = Path(__file__).parents[1] / "examples" / "opacus_digits"
IMPORTS = """
import numpy as np
from opacus.schedulers import StepNoise
from opacus.utils.batch_memory_manager import wrap_data_loader
from torch.utils.data import Subset, WeightedRandomSampler
"""
MODEL = "nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10))"
LOSS = "nn.functional.cross_entropy(model(images), labels)"


def before(line, *lines):
    """An edit that puts `lines` in front of the statement that starts with `line`."""
    indent = re.search(rf"^( *){re.escape(line)}", (EXAMPLE / "digits.py").read_text(), re.MULTILINE)[1]
    return [(indent + line, "".join(f"{indent}{each}\n" for each in lines) + indent + line)]


def set_up(*lines):
    return before("for _ in range", *lines)


def in_step(*lines):
    return before("optimizer.step()", *lines)


def option(text):
    return [("max_grad_norm=1.0,", f"max_grad_norm=1.0, {text},")]


def own_noise(noise):
    return set_up(
        "def add_noise():",
        "    for p in optimizer.params:",
        f"        p.grad = p.summed_grad + {noise}",
        "optimizer.add_noise = add_noise",
    )


def own_clipping(*lines):
    """`lines` turn `rows`, with a record's gradient in each, into their `total`."""
    return set_up(
        "def clip():",
        "    rows = torch.cat([g.flatten(1) for g in optimizer.grad_samples], 1)",
        "    norms = rows.norm(dim=1, keepdim=True)",
        *(f"    {line}" for line in lines),
        "    for p, part in zip(optimizer.params, total.split([p.numel() for p in optimizer.params])):",
        "        p.summed_grad = part.view_as(p)",
        "optimizer.clip_and_accumulate = clip",
    )


FAULTS = {
    "Noise divided by the batch size": own_noise("1.5 * torch.randn_like(p) / 64"),
    "Clipping after averaging": own_clipping("total = rows.sum(0) / rows.mean(0).norm().clamp(min=1)"),
    "The same noise at every step": in_step("optimizer.generator = torch.Generator().manual_seed(7)"),
    "Shuffling accounted as Poisson": option("poisson_sampling=False"),
}
GHOST = [
    ("optimizer, loader =", "optimizer, loss, loader ="),
    (LOSS, "loss(model(images), labels)"),
    *option("grad_sample_mode='ghost', criterion=nn.CrossEntropyLoss()"),
]
CONVOLUTION = (
    "nn.Sequential(nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 8, 3), nn.GroupNorm(2, 8), nn.ReLU(), "
    "nn.Dropout2d(0.2), nn.Flatten(), nn.Linear(288, 10))"
)
WRONG = {
    "3% too little noise": own_noise("1.455 * torch.randn_like(p)"),
    "Noise that ignores a clipping norm of 2": [*own_noise("1.5 * torch.randn_like(p)"), ("m=1.0", "m=2.0")],
    "No noise on the last bias": own_noise("1.5 * torch.randn_like(p) * (p.numel() != 10)"),
    "Uniform noise of the right variance": own_noise("1.5 * 12**0.5 * (torch.rand_like(p) - 0.5)"),
    "Noise of random signs": own_noise("1.5 * torch.randn_like(p).sign()"),
    "Noise cut at two deviations": own_noise("1.57 * torch.randn_like(p).clamp(-2, 2)"),
    "Noise with its mean taken out": own_noise("1.6 * (lambda z: z - z.mean())(torch.randn_like(p))"),
    "Noise only where the gradient is not 0": own_noise("1.5 * torch.randn_like(p) * (p.summed_grad != 0)"),
    "Noise that is shared along rows": own_noise("1.5 * torch.randn(p.shape[-1]).expand_as(p)"),
    "Clipping each coordinate": own_clipping("total = rows.clamp(-1, 1).sum(0)"),
    "Clipping at the batch's median norm": own_clipping(
        "total = (rows / (norms / norms.median().clamp(min=1e-6)).clamp(min=1)).sum(0)"
    ),
    "Scaling by the batch's largest norm": own_clipping("total = rows.sum(0) / norms.max().clamp(min=1)"),
    "Clipping the sum, under dropout": [
        *own_clipping("total = rows.sum(0) / rows.sum(0).norm().clamp(min=1)"),
        (MODEL, CONVOLUTION),
    ],
    "Dividing by the batch's real size": own_clipping(
        "total = (rows / norms.clamp(min=1)).sum(0) * 64 / len(rows)"
    ),
    "Inputs centred on their batch": [("model(images)", "model(images - images.mean(0))")],
    "Mixup within the batch": [("model(images)", "model((images + images.roll(1, 0)) / 2)")],
    "Two copies of each record": [
        (LOSS, "nn.functional.cross_entropy(model(images.repeat(2, 1)), labels.repeat(2))")
    ],
    "Two steps on each batch": before(
        "optimizer.zero_grad()", "optimizer.zero_grad()", f"{LOSS}.backward()", "optimizer.step()"
    ),
    "Batches drawn once, for all epochs": set_up("loader = list(loader)"),
    "A weighted sampler": set_up(
        "weights = WeightedRandomSampler(1.0 + 9 * (LABELS == 0), len(DATA))",
        "loader = DataLoader(DATA, batch_size=64, sampler=weights)",
    ),
    "Twice the accounted rate": set_up("loader.batch_sampler.sample_rate *= 2"),
    "A layer that a second, plain optimizer trains": [
        ("SGD(model.parameters()", "SGD(model[0].parameters()"),
        *set_up("head = torch.optim.SGD(model._module[2].parameters(), lr=0.1)"),
        *in_step(
            "head.step()",
            "head.zero_grad()",
            "for p in head.param_groups[0]['params']:",
            "    p.grad_sample = None",
        ),
    ],
    "A seed fixed in the training": before("model = nn", "torch.manual_seed(0)"),
    "Steps that the accountant does not count": before(
        "for images", "optimizer.step_hook = optimizer.step_hook if _ < 2 else None"
    ),
    "Adaptive clipping": option(
        "clipping='adaptive', target_unclipped_quantile=0.5, clipbound_learning_rate=0.2, max_clipbound=10, "
        "min_clipbound=0.1, unclipped_num_std=5.0"
    ),
}
CORRECT = {
    "A convolution with group norm and dropout": [(MODEL, CONVOLUTION)],
    "A single layer": [(MODEL, "nn.Linear(64, 10)")],
    "A frozen first layer": before("engine =", "model[0].requires_grad_(False)"),
    "An embedding": [
        (MODEL, "nn.Sequential(nn.Embedding(17, 4), nn.Flatten(), nn.Linear(256, 10))"),
        ("IMAGES.float() / 16", "IMAGES.long()"),
    ],
    "Double precision": [(MODEL, f"{MODEL}.double()"), ("IMAGES.float()", "IMAGES")],
    "AdamW": [("SGD(model.parameters(), lr=0.5)", "AdamW(model.parameters(), lr=0.01)")],
    "A summed loss": [
        ("labels).backward", "labels, reduction='sum').backward"),
        *option("loss_reduction='sum'"),
    ],
    "A target epsilon": [
        ("make_private(", "make_private_with_epsilon("),
        ("noise_multiplier=1.5", "target_epsilon=3, target_delta=1e-5, epochs=epochs"),
    ],
    "Functorch gradients": option("grad_sample_mode='functorch'"),
    "Ghost clipping": GHOST,
    "Clipping by layer": [("max_grad_norm=1.0", "clipping='per_layer', max_grad_norm=[1, 0.1, 1, 0.1]")],
    "Normalised gradients": own_clipping("total = (rows / (norms + 0.01)).sum(0)"),
    "Twice the declared noise": own_noise("3 * torch.randn_like(p)"),
    "A noise schedule": [
        *set_up("schedule = StepNoise(optimizer, step_size=2, gamma=0.9)"),
        *before("for images", "schedule.step()"),
    ],
    "Small physical batches": set_up(
        "loader = wrap_data_loader(data_loader=loader, max_batch_size=24, optimizer=optimizer)"
    ),
    "Batches that are often empty": [("DATA, batch_size=64", "Subset(DATA, range(100)), batch_size=1")],
    "The whole data set in each step": [("batch_size=64", "batch_size=len(DATA)")],
    "Random augmentation by numpy": [
        ("model(images)", "model(images + torch.tensor(np.random.rand(*images.shape)).float() / 9)")
    ],
    "A loader with a worker": [("shuffle=True", "shuffle=True, num_workers=1")],
    "Clipping the noisy gradient again": [
        *set_up(
            "def clip_again(*_):",
            "    nn.utils.clip_grad_norm_(model.parameters(), 1.0)",
            "optimizer.original_optimizer.register_step_pre_hook(clip_again)",
        )
    ],
    "Training on public data first": before(
        "engine =",
        "public = torch.optim.SGD(model.parameters(), lr=0.1)",
        "model(torch.rand(9, 64)).square().mean().backward()",
        "public.step()",
        "public.zero_grad()",
    ),
}  # fmt: skip


def edited(edits):
    source = (EXAMPLE / "digits.py").read_text()
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return IMPORTS + source


def audited(edits, seed):
    from madp_audit.dpsgd import audit_opacus

    names = {}
    exec(edited(edits), names)
    return audit_opacus(names["train"], delta=1e-5, alpha=1e-6, rng=seed)


def under_pytest(edits):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(EXAMPLE / "test_digits.py", folder)
        Path(folder, "digits.py").write_text(edited(edits))
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True, text=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    failed = re.findall(r"^E +(\w+) +FAILED +(.*)", done.stdout, re.MULTILINE)
    colour = {0: "green", 1: "red"}[done.returncode]
    return colour, ", ".join(name for name, _ in failed), failed[0][1] if failed else "", f"{seconds:.0f}"


def faults():
    rows = ((name, *under_pytest(edits)) for name, edits in {"None": [], **FAULTS}.items())
    print_table(["fault", "test", "checks that fail", "the first says", "CPU s"], rows)


def green(runs):
    start = time.process_time()
    verdicts = Counter(str(audited([], seed).verdict) for seed in range(runs))
    print(f"{dict(verdicts)}, in {(time.process_time() - start) / runs:.1f} CPU s each")


def variants(only):
    def rows(cases):
        for name, edits in cases.items():
            if re.search(only, name):
                result = audited([*edits, ("epochs=10", "epochs=4")], 0)
                yield name, result.verdict, ", ".join(n for n, check in result.checks.items() if not check)

    for kind, cases in (("fault", WRONG), ("correct variant", CORRECT)):
        print_table([kind, "verdict", "checks that do not pass"], rows(cases))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["faults", "green", "variants"])
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--only", default="")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    {"faults": faults, "green": lambda: green(asked.runs), "variants": lambda: variants(asked.only)}[
        asked.part
    ]()
