"""Runs a step's tasks on Daft: in this machine's threads or processes, or on Ray.

A task reads and writes the store and returns a small summary, so no process holds more than a shard.
"""

import os
import pickle
import queue
import threading
import traceback
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import daft
from pydantic import TypeAdapter
from pydantic_core import to_json

from mathmill.api.errors import MathmillError, is_disk_full
from mathmill.store.artifacts import Entry
from mathmill.store.attempts import AttemptFolder
from mathmill_workloads.corpus import ray_nodes
from mathmill_workloads.corpus.workspace import Blob, Workspace
from mathmill_workloads.runtime.context import StepContext, log
from mathmill_workloads.runtime.patience import PatientStore

# Each task has one core, and nothing reports its usage.
_ENVIRONMENT = {
    "DAFT_ANALYTICS_ENABLED": "0",
    "DAFT_PROGRESS_BAR": "0",
    "DO_NOT_TRACK": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "SCARF_NO_ANALYTICS": "true",
    "TOKENIZERS_PARALLELISM": "false",
}


class Engine:
    def __init__(self, context: StepContext, *, is_on_ray: bool) -> None:
        self.context = context
        self.workspace = Workspace(
            context.store.root, isinstance(context.store, PatientStore), context.folder
        )
        self._is_on_ray = is_on_ray

    def inputs(self, role: str) -> list[dict[str, Blob]]:
        """The files of each input that has a role. None is fetched."""
        return [self.workspace.files(one.artifact) for one in self.context.given(role)]

    def map[ResultT](
        self,
        phase: str,
        function: Callable[..., ResultT],
        tasks: Sequence[object],
        *shared: object,
        holds_gil: bool = False,
        writes_outputs: bool = False,
    ) -> list[ResultT]:
        """Calls `function(workspace, name, task, *shared)` for each task, whose `name` is its own.

        What an earlier attempt finished is not done again, unless it wrote outputs: those are not kept.
        """
        adapter: TypeAdapter[ResultT] = TypeAdapter(typing.get_type_hints(function)["return"])
        done = {} if writes_outputs else self._finished(phase)
        if done:
            log.info("%s: %d of %d tasks were finished before", phase, len(done), len(tasks))
        pending = [(number, task) for number, task in enumerate(tasks) if number not in done]
        call = _Call(self.workspace, phase, function, shared, is_remembered=not writes_outputs)
        self.context.report_activity(phase)
        self.context.report_progress(len(done), len(tasks))
        for number, result in _in_background(partial(self._run, call, pending, holds_gil)) if pending else ():
            if isinstance(result, Exception):
                raise result
            done[number] = result
            self.context.report_progress(len(done), len(tasks))
        return [adapter.validate_json(done[number]) for number in range(len(tasks))]

    def finish(self, blobs: Iterable[Blob]) -> None:
        """Declares the files that make up the step's outputs."""
        outputs: dict[str, dict[str, Entry]] = defaultdict(dict)
        for blob in blobs:
            output, _, name = blob.key.removeprefix(f"{self.context.folder.outputs}/").partition("/")
            outputs[output][name] = Entry(size=blob.size, sha256=blob.sha256)
        self.context.stored_outputs |= outputs

    def _finished(self, phase: str) -> dict[int, bytes]:
        store, folder = self.context.store, self.context.folder
        places = (
            f"{AttemptFolder(folder.fingerprint, one).journal}/{phase}/done"
            for one in range(1, folder.attempt)
        )
        keys = {int(name): f"{place}/{name}" for place in places for name in store.sizes(place)}
        with ThreadPoolExecutor(8) as pool:
            results = zip(keys, pool.map(store.read, keys.values()), strict=True)
            return {number: result for number, result in results if result}

    def _run(self, call: "_Call", pending: list[tuple[int, object]], holds_gil: bool) -> Iterator[Any]:
        # Ray gives each node one worker process, and a process of its own takes half a second to start.
        each: Any = daft.func.batch(return_dtype=daft.DataType.binary(), batch_size=1, use_process=holds_gil)(
            lambda batch: [pickle.dumps(call(*pickle.loads(task))) for task in batch.to_pylist()]
        )
        frame = daft.from_pydict({"task": [pickle.dumps(task) for task in pending]})
        frame = frame.into_partitions(len(pending)) if self._is_on_ray else frame.into_batches(1)
        return (pickle.loads(row["task"]) for row in frame.select(each(daft.col("task"))).iter_rows())


@dataclass(frozen=True)
class _Call:
    workspace: Workspace
    phase: str
    function: Callable[..., object]
    shared: tuple[object, ...]
    is_remembered: bool

    def __call__(self, number: int, task: object) -> tuple[int, bytes | Exception]:
        """Errors are returned, since Daft would wrap them in its own."""
        try:
            result = to_json(self.function(self.workspace, f"{self.phase}/{number}", task, *self.shared))
            if self.is_remembered:
                self.workspace.store.write(
                    f"{self.workspace.folder.journal}/{self.phase}/done/{number}", result
                )
        except Exception as error:
            if isinstance(error, MathmillError | MemoryError | ImportError) or is_disk_full(error):
                return number, error
            return number, RuntimeError(f"{error!r} while {self.phase}\n{traceback.format_exc()}")
        return number, result


@contextmanager
def running(context: StepContext) -> Iterator[Engine]:
    compute = context.description.compute
    os.environ.update(_ENVIRONMENT)
    # Daft's worker processes would import a user's `numbers.py`, say, from the current folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    with ray_nodes.connected(context.description, _ENVIRONMENT) as is_on_ray:
        if is_on_ray:
            daft.set_runner_ray(noop_if_initialized=True)
        elif compute.threads:
            daft.set_runner_native(compute.threads)
        daft.set_execution_config(maintain_order=False)  # Or one slow shard would hold up the rest.
        yield Engine(context, is_on_ray=is_on_ray)


def _in_background(produce: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    """A signal reaches Python only on the main thread, which Daft would hold until a task ends."""
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def work() -> None:
        try:
            for item in produce():
                items.put(item)
        except BaseException as error:
            items.put((0, RuntimeError(f"a worker failed: {error}")))
        items.put(None)

    threading.Thread(target=work, daemon=True).start()
    return iter(items.get, None)
