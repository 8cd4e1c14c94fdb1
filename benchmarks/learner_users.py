"""How many users each learner needs at (1, 1e-5), and how its regret falls: learner_users.py [SEED]"""

import sys

from markdown_table import print_table

from madp_audit.maldp.training import Setup, run_training

SEEDS, EPISODES, DECADES = 64, 10**13, (5, 7, 9, 11, 12, 13)
# The name, the level of regret per episode that counts as having learnt, and the setup.
TASKS = (
    ("reference, private rewards", 0.25, {"rewards": "private"}),
    ("RiverSwim, public rewards", 0.55, {"env": "riverswim", "rewards": "public"}),
    ("RiverSwim, private rewards", 0.55, {"env": "riverswim", "rewards": "private"}),
    (
        "FrozenLake, H = 20, private rewards",
        0.05,
        {"env": "gymnasium:FrozenLake-v1", "horizon": 20, "rewards": "private"},
    ),
)


def row(task, level, setup, seed):
    training = run_training(setup, episodes=EPISODES, seeds=SEEDS, seed=seed, workers=1)
    rates = dict(zip(training.episodes, training.mean_regret / training.episodes, strict=True))
    users = training.users_to_learn(level)
    cells = [
        task,
        setup.learner,
        training.privacy,
        training.claim,
        level,
        f"{users:.2g}" if users else "more",
    ]
    print(*cells, file=sys.stderr)
    return [*cells, *(f"{rates[10**power]:.2g}" for power in DECADES)]


def main(seed="0"):
    rows = [
        row(task, level, Setup(learner=learner, trust=trust, **choices), int(seed))
        for task, level, choices in TASKS
        for trust in ("local", "aggregated")
        for learner in ("ma-ldp", "ldp-obi", "pooled")
        if learner != "ma-ldp" or "env" not in choices
    ]
    header = ["task", "learner", "privacy", "claim", "level", "users", *(f"1e{power}" for power in DECADES)]
    print_table(header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
