"""A regression suite of mechanisms with a bug that can be switched on. Without it, each is (1, delta)-DP."""

from planted_cases import calibration, data_dependence, shapes, structure
from planted_cases.twins import TWINS

__all__ = ["TWINS", "calibration", "data_dependence", "shapes", "structure"]
