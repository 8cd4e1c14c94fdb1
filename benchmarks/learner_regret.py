"""How much sooner the exact calibration learns than the textbook one, at the same audited guarantee."""

import numpy as np
from markdown_table import print_table

from madp_audit import audit
from madp_audit.accounting import profile_of
from madp_audit.maldp.releases.pairs import ALL_AGENTS, worst_pair
from madp_audit.maldp.releases.trained import release_on
from madp_audit.maldp.training import Setup, run_training
from madp_audit.text import lower_text, upper_text

EPISODES, SEEDS, LEVEL = 10**13, 256, 0.25
DECADES = (5, 6, 7, 8, 9, 10, 11, 12, 13)


def episodes_to_level(training):
    """Where mean regret per episode falls below LEVEL for good, between checkpoints on a log scale."""
    rates = training.mean_regret / training.episodes
    last = np.flatnonzero(rates > LEVEL)[-1]
    return 10 ** np.interp(LEVEL, rates[[last + 1, last]], np.log10(training.episodes[[last + 1, last]]))


def regret_row(training):
    rates = dict(zip(training.episodes, training.mean_regret / training.episodes, strict=True))
    return training.setup.noise, training.setup.calibration, *(f"{rates[10**power]:.2g}" for power in DECADES)


def guarantee_row(training):
    """For the last user of the first seed, on the worst pair of trajectories, all agents together."""
    aux, claim = training.aux[0], training.claim
    release = release_on(aux, worst_pair(aux, training.environments[0], ALL_AGENTS))
    result = audit(release, epsilon=claim.epsilon, delta=claim.delta, samples=400_000, rng=0, floats="skip")
    accounted = upper_text(profile_of(release).epsilon(claim.delta))
    setup = training.setup
    return setup.noise, setup.calibration, claim, accounted, lower_text(result.epsilon_lower), result.verdict


def main():
    trained = {
        noise: [
            run_training(Setup(noise=noise, calibration=calibration), episodes=EPISODES, seeds=SEEDS)
            for calibration in ("textbook", "exact")
        ]
        for noise in ("gaussian", "laplace")
    }
    everyone = [training for pair in trained.values() for training in pair]
    print(f"Mean regret per episode on the reference instance, {SEEDS} seeds\n")
    print_table(["noise", "calibration", *(f"1e{power}" for power in DECADES)], map(regret_row, everyone))
    reached = {noise: [episodes_to_level(each) for each in pair] for noise, pair in trained.items()}
    print_table(
        ["noise", f"textbook: episodes to {LEVEL}", "exact", "ratio"],
        (
            (noise, f"{slow:.2g}", f"{fast:.2g}", f"{slow / fast:,.0f}")
            for noise, (slow, fast) in reached.items()
        ),
    )
    header = ["noise", "calibration", "claim", "accounted epsilon", "audited epsilon", "verdict"]
    print_table(header, map(guarantee_row, everyone))


if __name__ == "__main__":
    main()
