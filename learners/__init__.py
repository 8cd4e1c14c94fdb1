"""MA-LDP, a locally private, decentralised multi-agent learner."""

from learners.arrays import LearnerError
from learners.consensus import gradient_step
from learners.environment import Environment, Trajectory
from learners.instances import coordination, hard_to_learn, network
from learners.model import Model
from learners.randomisers import AddNoise, Calibration, FixedScale, Noise, NoNoise, OneCoordinate, Randomiser
from learners.releases import Aux, release, statistic
from learners.training import Runs, Settings, Snapshot, train

__all__ = [
    "AddNoise",
    "Aux",
    "Calibration",
    "Environment",
    "FixedScale",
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
    "gradient_step",
    "hard_to_learn",
    "network",
    "release",
    "statistic",
    "train",
]
