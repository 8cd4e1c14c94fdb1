"""Getting draws from a target: in seeded blocks, here or in workers, with an eye on their independence."""

from madp_audit.auditing.drawing.drawer import Drawer, Machines, Setup, WorkersRepeat, with_drawer
from madp_audit.auditing.drawing.jobs import Reader, keep

__all__ = ["Drawer", "Machines", "Reader", "Setup", "WorkersRepeat", "keep", "with_drawer"]
