"""A model's weights, checked, and as safetensors whatever they came as."""

import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from mathmill.api.errors import InputError
from mathmill_workloads.imports.model_files import fetch_checked, read_json, write_json
from mathmill_workloads.sources.listing import shown
from mathmill_workloads.sources.names import INDEX, PICKLE, SAFETENSORS, weight_files
from mathmill_workloads.sources.pinned import PinnedFiles


class Weights:
    def __init__(self, files: PinnedFiles) -> None:
        """Finds the weight files, without downloading them."""
        self._files = files
        found = weight_files(files.names)
        self._index = next((name for name in found if name.endswith(INDEX)), None)
        self._shard_of: dict[str, str] = {}
        if self._index:
            self._shard_of = self._read_index(self._index)
            self._shards = sorted(set(self._shard_of.values()))
        elif found in ([SAFETENSORS], [PICKLE]):
            self._shards = found
        elif found:
            index = (PICKLE if found[0].endswith(".bin") else SAFETENSORS) + INDEX
            raise InputError(f"{files.label(index)} is missing, and {shown(found)} cannot load without it")
        else:
            raise InputError(
                f"{files.root} has no weights: it needs {SAFETENSORS} or {PICKLE}, or their shards. "
                "To pretrain from random weights, set spec.configOnly: true"
            )

    def write(self, folder: Path, *, ties_embeddings: bool) -> int:
        """Returns the number of parameters."""
        parameters = 0
        shard_of: dict[str, str] = {}
        for number, name in enumerate(self._shards, 1):
            path, label, stored = fetch_checked(self._files, name), self._files.label(name), name
            dropped: list[str] = []
            if name.endswith(".safetensors"):
                self._files.place(name, folder)
            else:
                from mathmill_workloads.imports.pickles import convert  # torch is slow to load.

                stored = (
                    f"model-{number:05}-of-{len(self._shards):05}.safetensors" if self._index else SAFETENSORS
                )
                dropped = convert(path, label, folder / stored, ties_embeddings=ties_embeddings)
            sizes = _tensor_sizes(folder / stored, label)
            self._check_holds_its_share(name, {*sizes, *dropped})
            parameters += sum(sizes.values())
            shard_of |= dict.fromkeys(sorted(sizes), stored)
        if self._index == SAFETENSORS + INDEX:
            self._files.place(self._index, folder)
        elif self._index:
            write_json(folder / (SAFETENSORS + INDEX), {"metadata": {}, "weight_map": shard_of})
        return parameters

    def _read_index(self, index: str) -> dict[str, str]:
        label, shard_of = self._files.label(index), read_json(self._files, index).get("weight_map")
        if not shard_of or not isinstance(shard_of, dict):
            raise InputError(f"{label} has no weight_map. Save or download the model again")
        shard_of = {tensor: str(shard) for tensor, shard in shard_of.items()}
        if missing := sorted(set(shard_of.values()) - set(weight_files(self._files.names))):
            raise InputError(
                f"{label} lists shards that are missing: {shown(missing)}. Copy or download them"
            )
        return shard_of

    def _check_holds_its_share(self, name: str, tensors: set[str]) -> None:
        listed = {tensor for tensor, shard in self._shard_of.items() if shard == name}
        if lacking := sorted(listed - tensors):
            raise InputError(
                f"{self._files.label(name)} lacks tensors that {self._index} puts there: {shown(lacking)}. "
                "The files may be from different saves"
            )


def _tensor_sizes(path: Path, label: str) -> dict[str, int]:
    """Reads only the header, which safetensors checks against the file's length."""
    try:
        with safe_open(path, framework="numpy") as tensors:
            names = tensors.keys()
            sizes = {name: math.prod(tensors.get_slice(name).get_shape()) for name in names}
    except SafetensorError as error:
        raise InputError(f"{label} is cut short or damaged ({error}). Copy or download it again") from None
    if not sizes:
        raise InputError(f"{label} holds no tensors. Save the model again")
    return sizes
