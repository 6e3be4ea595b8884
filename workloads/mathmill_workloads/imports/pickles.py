"""Converts PyTorch's pickled weights to safetensors without running anything in them."""

import re
import zipfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from mathmill.api.errors import InputError

OUTPUT_EMBEDDING = "lm_head.weight"
_FORBIDDEN_GLOBAL = re.compile(r"GLOBAL (\S+)")


def convert(source: Path, label: str, target: Path, *, ties_embeddings: bool) -> list[str]:
    """Returns the tensors that were left out because loading ties them again."""
    tensors, dropped = _load(source, label), []
    head = tensors.get(OUTPUT_EMBEDDING)
    if ties_embeddings and head is not None and sum(map(head.is_set_to, tensors.values())) > 1:
        dropped.append(OUTPUT_EMBEDDING)
    # safetensors cannot share memory, so any other tensor that does gets its own copy.
    separate, storages = {}, set()
    for name in sorted(tensors.keys() - dropped):
        tensor = tensors[name].detach()
        storage = tensor.untyped_storage().data_ptr()
        separate[name] = (tensor.clone() if storage in storages else tensor).contiguous()
        storages.add(storage)
    save_file(separate, target, metadata={"format": "pt"})
    return dropped


def _is_from_before_zip_files(source: Path) -> bool:
    with source.open("rb") as file:
        return torch.serialization.MAGIC_NUMBER.to_bytes(10, "little") in file.read(32)


def _load(source: Path, label: str) -> dict[str, torch.Tensor]:
    try:
        content = torch.load(source, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(source))
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        if forbidden := _FORBIDDEN_GLOBAL.search(str(error)):
            raise InputError(
                f"{label} holds more than weights: loading it would run {forbidden[1]}, so it is refused. "
                "If you trust it, load it yourself and save it as safetensors"
            ) from None
        if _is_from_before_zip_files(source):
            raise InputError(
                f"{label} has the format from before PyTorch 1.6, which can no longer be read safely. "
                "If you trust it, load it yourself and save it as safetensors"
            ) from None
        raise InputError(
            f"{label} is cut short, damaged, or not plain PyTorch weights. Copy or download it again"
        ) from None
    if not isinstance(content, dict) or not all(
        isinstance(name, str) and isinstance(tensor, torch.Tensor) for name, tensor in content.items()
    ):
        raise InputError(f"{label} is not a plain mapping of names to tensors. Save it with save_pretrained")
    return content
