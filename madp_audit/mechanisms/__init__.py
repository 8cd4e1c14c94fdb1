"""Noise laws and randomisers, each with a sampler and a density."""

from madp_audit.mechanisms.custom import CustomNoise
from madp_audit.mechanisms.discrete import DiscreteGaussian, DiscreteLaplace
from madp_audit.mechanisms.local import Piecewise, RandomizedResponse
from madp_audit.mechanisms.mechanism import Additive, Mechanism
from madp_audit.mechanisms.noise import BoundedLaplace, Gaussian, Laplace, Noise, Uniform
from madp_audit.mechanisms.privunit import PrivUnitG

__all__ = [
    "Additive",
    "BoundedLaplace",
    "CustomNoise",
    "DiscreteGaussian",
    "DiscreteLaplace",
    "Gaussian",
    "Laplace",
    "Mechanism",
    "Noise",
    "Piecewise",
    "PrivUnitG",
    "RandomizedResponse",
    "Uniform",
]
