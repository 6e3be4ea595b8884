"""Sends a run's metrics to the trackers in `compute.tracking`."""

from mathmill_workloads.tracking.session import tracked

__all__ = ["tracked"]
