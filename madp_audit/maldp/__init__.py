"""The MA-LDP study: calibrations, audits of the learner's releases, theorem checks."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from madp_audit.errors import UsageError


def _require_our_learners() -> None:
    """Refuse to go on if the name `learners` leads to anything but the package that ships with us."""
    ours = Path(__file__).resolve().parents[2] / "learners" / "__init__.py"
    spec = (
        getattr(sys.modules["learners"], "__spec__", None)
        if "learners" in sys.modules
        else find_spec("learners")
    )
    found = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    if found and Path(found).resolve() not in (ours, ours.parent):
        raise UsageError(
            f"MA-LDP needs madp-audit's own package `learners`, and {found} hides it; "
            "rename that, or run from a folder and an environment where it is not on the import path"
        )
    if not found or not hasattr(import_module("learners"), "Randomiser"):
        raise UsageError(
            f"MA-LDP needs madp-audit's own package `learners` in {ours.parent}, and another of that name "
            "has replaced or removed it; install madp-audit again, in an environment without the other"
        )


_require_our_learners()
