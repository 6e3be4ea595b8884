"""Makes sure that loading an imported model runs no code but transformers' and its own trusted files."""

import importlib.util
from pathlib import Path

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill_workloads.sources.names import CONFIG, TOKENIZER_CONFIG
from mathmill_workloads.sources.pinned import PinnedFiles

# Each sends transformers to code or files that the import does not hold.
_REDIRECTS = ("custom_pipelines", "configuration_files", "fast_tokenizer_files", "transformers_weights")


def self_contained(configs: dict[str, Json], files: PinnedFiles, is_trusted: bool) -> dict[str, Json]:
    """The configs, by file name, without anything that points outside the imported folder."""
    _check_model_class(configs[CONFIG], files, is_trusted)
    if not is_trusted:
        _check_tokenizer_class(configs.get(TOKENIZER_CONFIG, {}), files)
    return {name: _cleaned(config, name, files, is_trusted) for name, config in configs.items()}


def _cleaned(config: Json, name: str, files: PinnedFiles, is_trusted: bool) -> Json:
    cleaned = {}
    for key, value in config.items():
        names_hub_kernel = key.endswith(("_implementation", "_implementation_internal")) and "/" in str(value)
        if key == "auto_map":
            if is_trusted:
                cleaned[key] = _localised(value, name, files)
        elif key not in _REDIRECTS and not names_hub_kernel:
            cleaned[key] = _cleaned(value, name, files, is_trusted) if isinstance(value, dict) else value
    return cleaned


def _localised(entry: object, name: str, files: PinnedFiles) -> object:
    """Points `org/repository--module.Class` at the folder's own, pinned, `module.py`."""
    if isinstance(entry, dict):
        return {key: _localised(value, name, files) for key, value in entry.items()}
    if isinstance(entry, list):
        return [_localised(value, name, files) for value in entry]
    if not isinstance(entry, str):
        return entry
    repository, _, reference = entry.rpartition("--")
    module = reference.rpartition(".")[0] + ".py"
    if module not in files.names:
        origin = f" from the repository {repository}, which is not pinned" if repository else ""
        raise InputError(
            f"{files.label(name)}: auto_map needs {module}{origin}. "
            "Put that file, and those that it imports, in the model's own folder"
        )
    return reference


def _check_model_class(config: Json, files: PinnedFiles, is_trusted: bool) -> None:
    model_type, has_code = config.get("model_type"), bool(config.get("auto_map"))
    if (has_code and is_trusted) or (isinstance(model_type, str) and _is_built_in(model_type)):
        return
    if has_code:
        raise _needs_trust(files, f"model type {model_type!r}")
    if not model_type:
        raise InputError(f"{files.label(CONFIG)} has no model_type, so this is not a transformers model")
    raise InputError(
        f"{files.label(CONFIG)}: transformers does not know the model_type {model_type!r}. "
        "Correct it, or upgrade transformers"
    )


def _check_tokenizer_class(config: Json, files: PinnedFiles) -> None:
    if config.get("auto_map"):
        from transformers.models.auto.tokenization_auto import tokenizer_class_from_name

        name = str(config.get("tokenizer_class"))
        if tokenizer_class_from_name(name) is None:
            raise _needs_trust(files, f"tokenizer {name!r}")


def _is_built_in(model_type: str) -> bool:
    # Importing transformers takes seconds, and most types have a folder of their name in it.
    package = importlib.util.find_spec("transformers")
    if package and package.origin and model_type.isidentifier():
        module = Path(package.origin).parent / "models" / model_type / f"modeling_{model_type}.py"
        if module.is_file():
            return True
    from transformers.models.auto.configuration_auto import CONFIG_MAPPING

    return model_type in CONFIG_MAPPING


def _needs_trust(files: PinnedFiles, part: str) -> InputError:
    return InputError(
        f"{files.root} needs its own Python code, because transformers does not know the {part}. "
        "Read that code, and if you trust it set spec.trustRemoteCode: true"
    )
