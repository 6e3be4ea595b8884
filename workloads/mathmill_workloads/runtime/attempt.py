"""Runs one attempt of a step, and turns however it ends into a result."""

import importlib.metadata
import pkgutil
import re
import shutil
import sys

from mathmill.api.errors import (
    MEMORY_ADVICE,
    InputError,
    MathmillError,
    TransientError,
    disk_full_message,
    is_disk_full,
    missing_extra,
)
from mathmill.api.step import Artifact, Outcome, StepResult
from mathmill.store import artifacts
from mathmill_workloads.runtime.context import StepContext, Stopped, log
from mathmill_workloads.runtime.secrets import redacted

LONGEST_MESSAGE = 10_000
EXTRAS = {
    "train": {
        "deepspeed",
        "httpx2",
        "huggingface_hub",
        "landlock",
        "pyseccomp",
        "numpy",
        "pyarrow",
        "safetensors",
        "torch",
        "transformers",
    },
    "proofs": {"isabelle_client"},
    "corpus": {"daft", "fasttext", "fastwarc", "ray", "resiliparse", "tokenizers", "xxhash"},
}


def run_attempt(context: StepContext) -> StepResult:
    outputs: dict[str, Artifact] = {}
    outcome: Outcome = "succeeded"
    message = ""
    try:
        context.metrics = pkgutil.resolve_name(context.description.workload)(context)
        context.report_activity("storing the outputs")
        if context.ranks.leads:
            outputs = {name: _publish(context, name) for name in context.description.outputs}
    except Stopped:
        outcome, message = "stopped", "stopped on request"
    except Exception as error:
        outcome, message = _explain(error, context)
    finally:
        # Before the result is written, so that a full disk has room for it.
        shutil.rmtree(context.scratch, ignore_errors=True)
    return StepResult(
        outcome=outcome,
        message=redacted(message)[:LONGEST_MESSAGE],
        outputs=outputs or context.rescued,
        progress=context.progress,
        metrics=context.metrics,
        warnings=list(context.warnings.values()),
        software=_software(),
    )


def _publish(context: StepContext, name: str) -> Artifact:
    key = f"{context.folder.outputs}/{name}"
    if name in context.stored_outputs:
        return artifacts.seal(context.store, key, context.stored_outputs[name])
    return artifacts.publish(context.store, key, context.output(name))


def _explain(error: Exception, context: StepContext) -> tuple[Outcome, str]:
    if is_disk_full(error):
        return "diskFull", disk_full_message(getattr(error, "filename", None) or context.scratch)
    if isinstance(error, ModuleNotFoundError):
        for extra in (extra for extra, modules in EXTRAS.items() if error.name in modules):
            return "failed", str(missing_extra(error.name, extra))
    if isinstance(error, MemoryError) or re.search("out of memory|can't allocate memory", str(error)):
        return "failed", f"memory ran out while {context.activity or 'starting'}: {MEMORY_ADVICE}"
    if isinstance(error, InputError):
        return "rejected", str(error)
    if isinstance(error, MathmillError):
        return "crashed" if isinstance(error, TransientError) else "failed", str(error)
    log.exception("the step crashed")
    first_line = str(error).strip().partition("\n")[0]
    return "crashed", f"{type(error).__name__}: {first_line}"


def _software() -> dict[str, str]:
    used = [
        name
        for name in ("mathmill", "torch", "transformers", "deepspeed", "daft", "resiliparse")
        if sys.modules.get(name)
    ]
    return {name: importlib.metadata.version(name) for name in used}
