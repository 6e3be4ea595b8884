"""A training run's state on disk: weights and moments by parameter name, and a JSON position.

Each of several ranks writes files of its own, which `shards.json` lists with the runs of each flattened
parameter that they hold. Any number of ranks, at any ZeRO stage, can then read the runs that they need.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_file

from mathmill.api.base import Json
from mathmill_workloads.runtime.ranks import Ranks
from mathmill_workloads.training.updater import MOMENTS, Fragment, Updater

POSITION, SHARDS = "position.json", "shards.json"
_FILES: dict[str, tuple[str | None, ...]] = {"weights": (None,), "optimizer": MOMENTS}


def save(folder: Path, updater: Updater, ranks: Ranks, position: Json) -> None:
    fragments = list(updater.fragments())
    suffixes = [f"-{rank:05d}" for rank in range(ranks.count)] if ranks.count > 1 else [""]
    for stem, moments in _FILES.items():
        tensors = {_key(one, moment): updater.values(one, moment) for one in fragments for moment in moments}
        save_file(tensors, folder / f"{stem}{suffixes[ranks.index]}.safetensors")
    runs = ranks.gather({one.name: [one.start, one.start + one.length] for one in fragments})
    if ranks.leads:
        (folder / POSITION).write_text(json.dumps(position))
        if ranks.count > 1:
            (folder / SHARDS).write_text(json.dumps(dict(zip(suffixes, runs, strict=True))))


def read_position(folder: Path) -> Json:
    position: Json = json.loads((folder / POSITION).read_bytes())
    return position


def needed_files(folder: Path, updater: Updater) -> set[str]:
    return {f"{stem}{suffix}.safetensors" for suffix, _ in _overlaps(folder, updater) for stem in _FILES}


def restore(folder: Path, updater: Updater, steps: int) -> None:
    _read(folder, updater, "weights")
    updater.adopt_weights()
    _read(folder, updater, "optimizer")
    updater.set_steps_taken(steps)


def _read(folder: Path, updater: Updater, stem: str) -> None:
    for suffix, overlaps in _overlaps(folder, updater):
        with safe_open(folder / f"{stem}{suffix}.safetensors", "pt") as file:
            stored = set(file.keys())
            for fragment, start, stop in overlaps:
                first, end = max(start, fragment.start), min(stop, fragment.start + fragment.length)
                # A weight that never had a gradient may have no moments.
                for moment in (one for one in _FILES[stem] if not one or _key(fragment, one) in stored):
                    values = file.get_tensor(_key(fragment, moment)).view(-1)[first - start : end - start]
                    updater.values(fragment, moment)[first - fragment.start : end - fragment.start].copy_(
                        values
                    )


def _overlaps(folder: Path, updater: Updater) -> Iterator[tuple[str, list[tuple[Fragment, int, int]]]]:
    """For each shard that this rank needs: its fragments there, and the run that is stored of each."""
    fragments = list(updater.fragments())
    undivided = {"": {one.name: [0, one.start + one.length] for one in fragments}}
    shards = json.loads((folder / SHARDS).read_bytes()) if (folder / SHARDS).exists() else undivided
    for suffix, runs in shards.items():
        held = ((one, runs[one.name][0], runs[one.name][1]) for one in fragments if one.name in runs)
        if overlaps := [
            (one, start, stop) for one, start, stop in held if start - one.length < one.start < stop
        ]:
            yield suffix, overlaps


def _key(fragment: Fragment, moment: str | None) -> str:
    return f"{fragment.name}/{moment}" if moment else fragment.name
