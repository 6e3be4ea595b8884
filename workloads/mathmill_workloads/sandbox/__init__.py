"""Runs model-written Python where it can reach nothing."""

from mathmill_workloads.sandbox.outcome import Outcome
from mathmill_workloads.sandbox.pool import Sandbox

__all__ = ["Outcome", "Sandbox"]
