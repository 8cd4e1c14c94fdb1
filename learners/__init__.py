"""Private reinforcement learners: MA-LDP, `pooled` and `ldp-obi`, with their environments and a simulator."""

from learners.arrays import LearnerError
from learners.consensus import gradient_step
from learners.environment import Environment, Trajectory
from learners.instances import coordination, hard_to_learn, network, riverswim
from learners.model import Model
from learners.randomisers import AddNoise, Calibration, FixedScale, Noise, NoNoise, OneCoordinate, Randomiser
from learners.releases import Aux, release, statistic
from learners.simulation import Cohort, Learner, Runs, simulate
from learners.tables import from_gymnasium, from_tables, tabular_model
from learners.training import Settings, Snapshot, train

__all__ = [
    "AddNoise",
    "Aux",
    "Calibration",
    "Cohort",
    "Environment",
    "FixedScale",
    "Learner",
    "LearnerError",
    "Model",
    "NoNoise",
    "Noise",
    "OneCoordinate",
    "Randomiser",
    "Runs",
    "Settings",
    "Snapshot",
    "Trajectory",
    "coordination",
    "from_gymnasium",
    "from_tables",
    "gradient_step",
    "hard_to_learn",
    "network",
    "release",
    "riverswim",
    "simulate",
    "statistic",
    "tabular_model",
    "train",
]
