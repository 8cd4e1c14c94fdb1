"""Agents and a server for real users. They need no simulator, and exchange nothing but JSON."""

from madp_audit.maldp.deployment.agent import Agent
from madp_audit.maldp.deployment.server import Server
from madp_audit.maldp.deployment.terms import Terms

__all__ = ["Agent", "Server", "Terms"]
