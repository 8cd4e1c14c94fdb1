"""Noise laws and randomisers, each with a sampler and a density."""

from madp_audit.mechanisms.custom import CustomNoise
from madp_audit.mechanisms.discrete import DiscreteGaussian, DiscreteLaplace
from madp_audit.mechanisms.local import Piecewise, RandomizedResponse
from madp_audit.mechanisms.mechanism import Additive, Mechanism
from madp_audit.mechanisms.noise import BoundedLaplace, Gaussian, Laplace, Noise, Uniform
from madp_audit.mechanisms.piecewise_constant import PiecewiseConstant, staircase
from madp_audit.mechanisms.privunit import PrivUnitG
from madp_audit.mechanisms.selection import ExponentialMechanism, NoisyMax
from madp_audit.mechanisms.steps import NoisyVector, SparseVector, ThresholdedKeys

__all__ = [
    "Additive",
    "BoundedLaplace",
    "CustomNoise",
    "DiscreteGaussian",
    "DiscreteLaplace",
    "ExponentialMechanism",
    "Gaussian",
    "Laplace",
    "Mechanism",
    "Noise",
    "NoisyMax",
    "NoisyVector",
    "Piecewise",
    "PiecewiseConstant",
    "PrivUnitG",
    "RandomizedResponse",
    "SparseVector",
    "ThresholdedKeys",
    "Uniform",
    "staircase",
]
