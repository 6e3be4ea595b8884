"""Scratch on each node, and space in the store."""

from typing import NamedTuple

from mathmill.plan.estimates.inputs import FP32
from mathmill.plan.estimates.jobs import Job

# Master weights, and AdamW's two moments.
CHECKPOINT_BYTES = 3 * FP32


class Disk(NamedTuple):
    scratch: int
    """On the first node, which also writes the outputs."""
    kept: int
    """The outputs, which stay in the store."""
    passing: int
    """What more the store holds at times, until the step ends."""


def disk_of(job: Job, nodes: int, *, links_store: bool) -> Disk:
    """A store that is a folder is linked to and moved into, where any other is copied from and to."""
    journal, trained = job.journal_bytes or 0, job.trained_parameters
    start = job.model.saved(as_scorer=job.is_scorer)
    checkpoint = CHECKPOINT_BYTES * (trained + (job.value_model.parameters if job.value_model else 0))
    model = start.stored_bytes * job.trains + (FP32 * trained if job.lora else 0)
    kept_checkpoint = 0 if job.is_scorer else checkpoint

    fetched = job.fetched_bytes + sum(one.stored_bytes for one in (job.model, job.reward_model) if one)
    at_the_end = model + (0 if links_store else kept_checkpoint // nodes)
    # A journal's newest rows are copied for each checkpoint, and all of them on resuming.
    scratch = (0 if links_store else fetched) + max(checkpoint // nodes, at_the_end) + 2 * journal
    # A checkpoint is removed only when the next one is whole, and the last when the outputs are.
    peak = checkpoint + max(checkpoint, kept_checkpoint + model) + 2 * journal
    kept = model + kept_checkpoint + journal
    return Disk(scratch, kept, peak - kept)
