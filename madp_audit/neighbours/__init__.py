"""Which inputs count as neighbours, and which pairs of them are worth an audit."""

from madp_audit.neighbours.datasets import AddRemove, PerUser, Replace
from madp_audit.neighbours.json_form import neighbours_from_json
from madp_audit.neighbours.queries import Queries
from madp_audit.neighbours.relation import Local, Neighbours
from madp_audit.neighbours.values import Numbers

__all__ = [
    "AddRemove",
    "Local",
    "Neighbours",
    "Numbers",
    "PerUser",
    "Queries",
    "Replace",
    "neighbours_from_json",
]
