"""Runs workloads in the test's own process, through the real runtime."""

import uuid
from pathlib import Path

from mathmill.api.compute import StepCompute
from mathmill.api.step import StepDescription, StepInput
from mathmill.store import artifacts, open_store
from mathmill_workloads.runtime.attempt import run_attempt
from mathmill_workloads.runtime.context import StepContext


class Steps:
    def __init__(self, folder):
        self.folder = folder
        self.store = open_store(str(folder / "store"))

    def artifact(self, source):
        """Stores a copy of a folder."""
        links = self.folder / uuid.uuid4().hex
        links.mkdir()
        for file in source.iterdir():
            (links / file.name).symlink_to(file)
        return artifacts.publish(self.store, f"given/{links.name}", links)

    def context(self, workload, settings, outputs, inputs=(), compute=None, **fields):
        """`inputs` are (role, artifact) pairs."""
        description = StepDescription(
            workload=workload,
            settings=settings,
            outputs=list(outputs),
            inputs=[StepInput(role=role, label=f"Test/{role}", artifact=given) for role, given in inputs],
            compute=StepCompute.model_validate({"gpus": 0} | (compute or {})),
            **{"fingerprint": uuid.uuid4().hex, "attempt": 1} | fields,
        )
        scratch = self.folder / uuid.uuid4().hex
        scratch.mkdir()
        return StepContext(description, self.store, scratch)

    def run(self, *arguments, **fields):
        return run_attempt(self.context(*arguments, **fields))

    def path(self, result, output):
        assert result.outcome == "succeeded", result.message
        return Path(self.store.uri(result.outputs[output].key))
