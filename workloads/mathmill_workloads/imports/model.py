"""The import step of a Model."""

from mathmill.api.base import Metrics
from mathmill.api.errors import InputError
from mathmill.api.kinds.model import ModelSettings
from mathmill_workloads.imports.model_files import fetch_checked, read_json, write_json
from mathmill_workloads.imports.remote_code import self_contained
from mathmill_workloads.imports.weights import Weights
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sources import names
from mathmill_workloads.sources.pinned import PinnedFiles


def run(context: StepContext) -> Metrics:
    settings = context.settings(ModelSettings)
    is_trusted = settings.trust_remote_code
    files, folder = PinnedFiles(context), context.output("model")

    # Everything small is checked before the weights are downloaded.
    if not settings.config_only:
        _check_adapter(context, files)
    if names.CONFIG not in files.names:
        raise InputError(
            f"{files.label(names.CONFIG)} is missing. Import a folder written by save_pretrained"
        )
    weights = None if settings.config_only else Weights(files)
    small = names.matching(files.names, *names.BESIDE_WEIGHTS, *(["*.py"] if is_trusted else []))
    for name in small:
        (read_json if name.endswith(".json") else fetch_checked)(files, name)
    configs = {
        name: read_json(files, name) for name in (names.CONFIG, names.TOKENIZER_CONFIG) if name in small
    }
    cleaned = self_contained(configs, files, is_trusted)
    _check_tokenizer(files, has_own_code="auto_map" in cleaned.get(names.TOKENIZER_CONFIG, {}))

    for name in small:
        if cleaned.get(name) == configs.get(name):
            files.place(name, folder)
        else:
            write_json(folder / name, cleaned[name])
    ties_embeddings = configs[names.CONFIG].get("tie_word_embeddings") is True
    metrics: Metrics = (
        {"parameters": weights.write(folder, ties_embeddings=ties_embeddings)} if weights else {}
    )
    files.confirm_unchanged()
    return metrics


def _check_adapter(context: StepContext, files: PinnedFiles) -> None:
    if names.ADAPTER_CONFIG not in files.names:
        return
    merge = "Merge it into its base model (PEFT's merge_and_unload), save that, and import it"
    if not names.weight_files(files.names):
        raise InputError(f"{files.root} holds only an adapter, not a whole model. {merge}")
    context.warn("adapter", f"{files.root} also holds an adapter, which was left out. To use it: {merge}")


def _check_tokenizer(files: PinnedFiles, has_own_code: bool) -> None:
    vocabularies = names.matching(files.names, *names.VOCABULARIES)
    lacks_half = vocabularies == ["merges.txt"] and "vocab.json" not in files.names
    if (lacks_half or not vocabularies) and not has_own_code:
        raise InputError(
            f"{files.root} has no tokenizer: it needs tokenizer.json, tokenizer.model, or vocab.json with "
            "merges.txt. Save the tokenizer there with save_pretrained"
        )
