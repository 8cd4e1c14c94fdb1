"""How the constants of `pooled` and `ldp-obi` do at half and at twice their values.

It uses seed 1000, and instances on which no other figure is reported.
"""

from unittest.mock import patch

import numpy as np
from markdown_table import print_table

from learners import from_tables
from learners.ldp_obi import LdpObi
from learners.pooled import Pooled, ResidualSurvey
from madp_audit.maldp.comparison import compare
from madp_audit.maldp.training import Setup

SEED, SEEDS, EPISODES = 1000, 16, 10**10
CONSTANTS = (
    ("pooled", Pooled, "BONUS"),
    ("pooled", Pooled, "BONUS_GROWTH"),
    ("pooled", Pooled, "MOST_NEWS"),
    ("pooled", ResidualSurvey, "REWARD_SHARE"),
    ("ldp-obi", LdpObi, "BONUS"),
)


def instances():
    rng = np.random.default_rng(SEED)
    yield {"agents": 1, "nodes": 2, "dim": 3, "horizon": 6}
    yield {"env": "riverswim", "nodes": 4, "horizon": 10}
    yield {"env": "coordination"}
    for _ in range(2):
        yield {"env": from_tables(rng.dirichlet(np.full(4, 0.3), (4, 3)), rng.random((4, 3)) ** 3, horizon=5)}


def costs(learner):
    """For each instance and trust: the users to learn, and the total regret at the end."""
    setups = [
        Setup(learner=learner, trust=trust, **each)
        for each in instances()
        for trust in ("local", "aggregated")
    ]
    found = compare(setups, episodes=EPISODES, seeds=SEEDS, seed=SEED, workers=1)
    return np.array(
        [
            (each.users_to_learn(level) or EPISODES, each.mean_regret[-1])
            for each, level in zip(found.trainings, found.levels, strict=True)
        ]
    )


def rows():
    shipped = {learner: costs(learner) for learner in ("pooled", "ldp-obi")}
    for learner, owner, name in CONSTANTS:
        value, cells = getattr(owner, name), []
        for factor in (0.5, 2):
            with patch.object(owner, name, value * factor):
                ratios = np.exp(np.log(costs(learner) / shipped[learner]).mean(axis=0))
            cells += [f"{ratio:.2g}" for ratio in ratios]
        yield learner, name, value, *cells


if __name__ == "__main__":
    print("Geometric means over five instances and both kinds of trust, relative to the shipped value\n")
    figures = (f"{change}: {what}" for change in ("half", "twice") for what in ("users", "regret at 1e10"))
    print_table(["learner", "constant", "value", *figures], rows())
