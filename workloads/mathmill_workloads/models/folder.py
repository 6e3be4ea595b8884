"""Reads and writes Hugging Face model folders."""

import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig, PreTrainedConfig

from mathmill.api.errors import InputError
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.runtime.context import Input, log

transformers.logging.disable_progress_bar()


class ModelFolder:
    def __init__(self, given: Input) -> None:
        self.label, self.digest, self._folder = given.label, given.digest, given.folder
        # An import keeps Python files only when its manifest trusts them.
        self._trusted = any(self._folder.glob("*.py"))

    @cached_property
    def config(self) -> PreTrainedConfig:
        try:
            config: PreTrainedConfig = AutoConfig.from_pretrained(
                self._folder, trust_remote_code=self._trusted
            )
        except ValueError as error:
            raise self._unusable(error) from error
        return config

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder, self.config.get_text_config(), trust_remote_code=self._trusted)

    @property
    def context_length(self) -> int | None:
        return getattr(self.config.get_text_config(), "max_position_embeddings", None)

    def load(self, placement: Placement, longest: int, weights: torch.dtype = torch.float32) -> LanguageModel:
        """The model, for sequences of up to `longest` tokens."""
        try:
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                self._folder, dtype=weights, trust_remote_code=self._trusted, output_loading_info=True
            )
        except ValueError as error:
            raise self._unusable(error) from error
        network, found = loaded
        if missing := sorted(found["missing_keys"]):
            raise InputError(f"{self.label} lacks {len(missing)} of its weights, such as {missing[0]}")
        # Drops the checkpoint's own sampling defaults.
        network.generation_config = GenerationConfig(eos_token_id=sorted(self.tokenizer.stop_tokens) or None)
        model = LanguageModel(network.to(placement.device), placement, longest)
        log.info(
            "%s takes the %s", self.label, f"plain path: {model.obstacle}" if model.obstacle else "fast path"
        )
        return model

    def save(self, model: LanguageModel, target: Path) -> None:
        """Writes a model's weights, with this folder's tokenizer and other files exactly as they are."""
        model.network.save_pretrained(target)
        for file in self._folder.rglob("*"):
            name = file.relative_to(self._folder)
            if file.is_file() and ".safetensors" not in name.name and name != Path("config.json"):
                (target / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, target / name)

    def _unusable(self, error: ValueError) -> InputError:
        return InputError(
            f"{self.label} cannot be loaded as a causal language model: {str(error).splitlines()[0]}"
        )
