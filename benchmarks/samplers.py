"""Epsilon under each sampler, and events that are borrowed from dp-accounting beside their source."""

import time

import dp_accounting as dp
from markdown_table import print_table

from madp_audit.accounting import account, profile_of
from madp_audit.mechanisms import Gaussian
from madp_audit.text import lower_text, upper_text

EPOCHS = [(0.5, 10**4, 1e-6), (0.7, 10**3, 1e-5), (1.0, 10**3, 1e-5)]
TRUNCATED = [(0.004, 1.0, 10**4), (1e-4, 0.8, 10**5)]


def one_epoch(sigma, steps, delta):
    cells = [f"{sigma}, {steps:,}, {delta:g}"]
    for sampling in ("poisson", "allocation", "shuffle"):
        start = time.process_time()
        profile = account(Gaussian(sigma), 1.0, times=steps, sampling=sampling, rate=1 / steps)
        found = profile.epsilon_bounds(delta)
        seconds = time.process_time() - start
        cells.append(f"{lower_text(found.lower, 5)} to {upper_text(found.upper, 5)}, in {seconds:.1f} s")
    return cells


def truncated(rate, sigma, steps):
    records = 10**6
    most = round(rate * records + 7 * (rate * records) ** 0.5)
    step = dp.dp_event.TruncatedSubsampledGaussianDpEvent(records, rate, most, sigma)
    event = dp.SelfComposedDpEvent(step, steps)
    source = dp.pld.PLDAccountant().compose(event).get_epsilon(1e-6)
    return f"{rate:g}, {sigma}, {steps:,}", upper_text(profile_of(event).epsilon(1e-6)), f"{source:.4g}"


if __name__ == "__main__":
    header = ["one epoch: sigma, steps, delta", "poisson", "allocation", "shuffle"]
    print_table(header, (one_epoch(*case) for case in EPOCHS))
    header = ["truncated sampling at delta 1e-6: rate, sigma, steps", "madp-audit", "PLDAccountant"]
    print_table(header, (truncated(*case) for case in TRUNCATED))
