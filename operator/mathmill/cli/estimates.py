"""The estimates that `mathmill plan` adds to its table."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill.api.resource import Key
from mathmill.cli.model_files import Finder, given_config
from mathmill.cli.text import print_table
from mathmill.plan.decide import ResourcePlan
from mathmill.plan.estimates.inputs import Inputs, UnknownModelError
from mathmill.plan.estimates.needs import Need, Needs, Site, needs_of
from mathmill.plan.estimates.sizes import GIB, parse_size, shown_size
from mathmill.plan.history import History
from mathmill.plan.planning import LocalSource
from mathmill.store import FolderStore, Store
from mathmill_workloads.sources.names import CONFIG

# Where no step asks for a GPU and all fit, estimates are shown only from this much in the store.
NOTABLE_BYTES = 20 * GIB
_HEADERS = ("RESOURCE", "STEP", "SCRATCH", "STORE", "EACH GPU", "OF WHICH")


class Asked(NamedTuple):
    """The options, checked."""

    is_wanted: bool
    gpu_bytes: int
    configs: Mapping[Key, Json]


def parse_options(is_wanted: bool, gpu_memory: str, model_configs: Sequence[str]) -> Asked:
    gpu_bytes = 0
    with suppress(ValueError):
        gpu_bytes = parse_size(gpu_memory)
    if gpu_bytes < GIB:
        raise InputError(f"--gpu-memory is {gpu_memory}, but should be a size such as 80Gi or 24G")
    return Asked(is_wanted, gpu_bytes, dict(map(given_config, model_configs)))


def show_estimates(
    plans: Sequence[ResourcePlan],
    history: History,
    store: Store,
    sources: Mapping[Key, LocalSource],
    asked: Asked,
    home: Path | None,
) -> None:
    """`home` is None on a cluster. Unless asked for, they keep out of the output that programs read."""
    site = Site(asked.gpu_bytes)
    if home:
        is_folder = isinstance(store, FolderStore)
        free_store = _free(Path(store.root)) if is_folder else None
        site = Site(asked.gpu_bytes, False, is_folder, _free(home / "scratch"), free_store)
    needs = needs_of(plans, Inputs(history, Finder(history, store, sources, asked.configs).files_of), site)
    warnings, gaps = list(needs.warnings()), dict[str, UnknownModelError]()
    for step, error in needs.unknown:
        gaps |= {error.label: error} if asked.is_wanted or asked.configs or step.compute.gpus else {}
    is_notable = needs.kept >= NOTABLE_BYTES or any(need.setup.compute.gpus for need in needs.known)
    sys.stdout.flush()
    with redirect_stdout(sys.stdout if asked.is_wanted else sys.stderr):
        if needs.known and (asked.is_wanted or is_notable or warnings):
            print()
            _print_needs(needs)
        elif asked.is_wanted and not gaps:
            print("\nNo step that runs a model is left to run, so there is nothing to estimate.")
        for line in (*map(_gap, gaps.values()), *(f"warning: {warning}" for warning in warnings)):
            print(line)


def _print_needs(needs: Needs) -> None:
    print_table(_HEADERS, map(_row, needs.known))
    print(
        f"Estimates, for GPUs of {shown_size(needs.site.gpu_bytes)} (--gpu-memory). These steps add "
        f"{shown_size(needs.kept)} to the store, and up to {shown_size(needs.passing)} more while they run."
    )
    if any(need.setup.job.journal_bytes is None for need in needs.known):
        print("A + marks a size that leaves out the sampled outputs, until the problems are imported.")


def _row(need: Need) -> tuple[str, ...]:
    more, memory = "+" * (need.setup.job.journal_bytes is None), need.memory
    disk = (shown_size(size) + more for size in (need.disk.scratch, need.disk.kept * len(need.steps)))
    parts = ", ".join(f"{name} {shown_size(size)}" for name, size in memory.parts.items()) if memory else ""
    return str(need.steps[0].owner), need.name, *disk, shown_size(memory.total) if memory else "-", parts


def _gap(error: UnknownModelError) -> str:
    kind, _, name = error.label.partition("/")
    if error.has_config:
        return f"No estimate for what uses {error.label}: its {CONFIG} does not give a transformer's sizes."
    advice = f" Run it alone first, or pass --model-config {name}=PATH/{CONFIG}." * (kind == "Model")
    return f"No estimate for what uses {error.label}, whose files are not in the store yet.{advice}"


def _free(folder: Path) -> int:
    return shutil.disk_usage(next(one for one in (folder, *folder.parents) if one.exists())).free
