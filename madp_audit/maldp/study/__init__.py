"""The study behind `madp-audit report`: every claim of the talk, checked on the running learner."""

from madp_audit.maldp.study.results import Study
from madp_audit.maldp.study.tasks import run_study

__all__ = ["Study", "run_study"]
