"""Ranks that stay alive from one step to the next, since each takes ten seconds to load DeepSpeed."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

from mathmill.api.step import StepDescription, StepResult
from mathmill.store import FolderStore
from mathmill_workloads.distributed.launch import MEETING_VARIABLE
from mathmill_workloads.runtime.attempt import run_attempt
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.runtime.ranks import Ranks


class RankPool:
    def __init__(self, count, folder):
        shared = {
            "WORLD_SIZE": str(count),
            MEETING_VARIABLE: (folder / "meeting").as_uri(),
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
            "CUDA_VISIBLE_DEVICES": "",
            "PYTHONPATH": str(Path(__file__).parents[1]),
        }
        self._processes = [
            subprocess.Popen(
                [sys.executable, "-m", __name__],
                env=os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for rank in range(count)
        ]

    def run(self, context, stop_after_step=None, upload_seconds=0):
        """Only the last rank is asked to stop, and only its store is slow."""
        order = [context.description.model_dump_json(), context.store.root, str(context.scratch)]
        for process in self._processes:
            troubles = [stop_after_step, upload_seconds] if process is self._processes[-1] else [None, 0]
            print(json.dumps(order + troubles), file=process.stdin, flush=True)
        results = []
        for process in self._processes:
            if not select.select([process.stdout], [], [], 180)[0]:
                self.close()
                raise TimeoutError("the ranks are out of step")
            results.append(StepResult.model_validate_json(process.stdout.readline()))
        assert len({result.outcome for result in results}) == 1, results
        return results[0]

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


def slow_uploads(store, seconds):
    upload = store.upload
    store.upload = lambda key, file: (time.sleep(seconds * ("/checkpoints/" in key)), upload(key, file))


def stop_at(context, check_number=None, after_step=None):
    """Asks a step to stop when it looks for the nth time, or during a step. Gives the list of its looks."""
    check, looks = context.raise_if_stopping, []

    def counting_check():
        looks.append(context.progress and context.progress.step)
        if len(looks) == check_number or (after_step and looks.count(after_step) == 2):
            context.stopping.set()
        check()

    context.raise_if_stopping = counting_check
    return looks


def _serve():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    ranks = Ranks(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), is_launched=True)
    for description, root, scratch, after_step, upload_seconds in map(json.loads, sys.stdin):
        slow_uploads(store := FolderStore(Path(root)), upload_seconds)
        context = StepContext(StepDescription.model_validate_json(description), store, Path(scratch), ranks)
        stop_at(context, after_step=after_step)
        print(run_attempt(context).model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
