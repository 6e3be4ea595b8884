"""The learning rate at each step."""

import math

from mathmill.api.training import Optimizer

# From each share of the run, the share of the peak rate.
DROPS = ((0.9, 0.1), (0.8, 0.316))
COSINE_FLOOR = 0.1


def learning_rate(settings: Optimizer, done: int, steps: int) -> float:
    """For the step that follows `done` of a run's `steps`."""
    warmup, share = settings.warmup_steps, 1.0
    if done < warmup:
        return settings.learning_rate * ((done + 1) / warmup)
    if settings.schedule == "step":
        share = next((lower for start, lower in DROPS if done / steps >= start), 1.0)
    elif settings.schedule == "cosine":
        progress = (done - warmup) / max(1, steps - warmup - 1)
        share = COSINE_FLOOR + (1 - COSINE_FLOOR) * (1 + math.cos(math.pi * progress)) / 2
    return settings.learning_rate * share
