"""Reads and writes Hugging Face model folders."""

import logging
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    GenerationConfig,
    PreTrainedConfig,
)

from mathmill.api.errors import InputError
from mathmill.api.policies import Lora
from mathmill_workloads.models.backbone import Backbone
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.lora import ADAPTER_FOLDER, Adaptation
from mathmill_workloads.models.scoring_model import ScoringModel
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.runtime.context import Input, log

transformers.logging.disable_progress_bar()
# It lists a scorer's new head as a fault. `_read` reports the weights that are really missing.
logging.getLogger("transformers.modeling_utils").addFilter(
    lambda record: "score.weight" not in record.getMessage()
)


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

    def require_context(self, tokens: int) -> None:
        if (limit := self.context_length) and tokens > limit:
            raise InputError(f"{self.label} reads at most {limit} tokens. Lower spec.contextLength to that")

    def load(self, placement: Placement, longest: int, weights: torch.dtype = torch.float32) -> LanguageModel:
        """The model, for sequences of up to `longest` tokens."""
        return self._prepared(self._read(weights).to(placement.device), placement, longest)

    def load_to_train(
        self, placement: Placement, longest: int, random_seed: int | None = None
    ) -> LanguageModel:
        """With fp32 weights. Given a seed, a folder that has none gives random ones."""
        if random_seed is None or self._has_weights:
            network = self._read(torch.float32)
        else:
            torch.manual_seed(random_seed)
            network = AutoModelForCausalLM.from_config(
                self.config, dtype=torch.float32, trust_remote_code=self._trusted
            )
        return self._prepared(_placed_to_train(network, placement), placement, longest)

    def load_to_adapt(
        self, placement: Placement, longest: int, settings: Lora, seed: int
    ) -> tuple[LanguageModel, Adaptation]:
        """With frozen weights, and new adapters to train."""
        network = self._read(torch.float32)
        adaptation = Adaptation(network, settings, seed, placement.dtype)
        return self._prepared(_placed_to_train(network, placement), placement, longest), adaptation

    def load_scorer(self, placement: Placement, longest: int) -> ScoringModel:
        network = self._read_scorer(placement.dtype).to(placement.device)
        return self._logged(ScoringModel(network, placement, longest))

    def load_scorer_to_train(self, placement: Placement, longest: int) -> ScoringModel:
        """A language model gets a head of zeros."""
        network = _placed_to_train(self._read_scorer(torch.float32), placement)
        return self._logged(ScoringModel(network, placement, longest))

    def save(self, model: Backbone, target: Path, weights: dict[str, torch.Tensor] | None = None) -> None:
        """Writes a model's weights, with this folder's tokenizer and other files exactly as they are."""
        model.network.save_pretrained(target, state_dict=weights)
        if weights:  # The config took its type from the network's own.
            model.network.config.dtype = torch.float32
            model.network.config.save_pretrained(target)
        for file in self._folder.rglob("*"):
            name = file.relative_to(self._folder)
            is_of_old_weights = ".safetensors" in name.name or name.parts[0] in (
                "config.json",
                ADAPTER_FOLDER,
            )
            if file.is_file() and not is_of_old_weights:
                (target / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, target / name)

    @property
    def _has_weights(self) -> bool:
        return any(self._folder.glob("*.safetensors"))

    def _read(self, weights: torch.dtype, kind: Any = AutoModelForCausalLM, **settings: object) -> Any:
        if not self._has_weights:
            raise InputError(
                f"{self.label} has a config but no weights, so only a PretrainRun can start from it"
            )
        try:
            network, found = kind.from_pretrained(
                self._folder,
                dtype=weights,
                trust_remote_code=self._trusted,
                output_loading_info=True,
                **settings,
            )
        except ValueError as error:
            raise self._unusable(error, "scorer" if settings else "causal language model") from error
        missing = set(found["missing_keys"])
        for name in missing & {"score.weight", "score.bias"}:
            torch.nn.init.zeros_(network.get_parameter(name))
            missing.remove(name)
        if missing:
            raise InputError(f"{self.label} lacks {len(missing)} of its weights, such as {min(missing)}")
        return network

    def _read_scorer(self, weights: torch.dtype) -> Any:
        # With a padding token, transformers would read the score before an EOS that is that token too.
        return self._read(weights, AutoModelForSequenceClassification, num_labels=1, pad_token_id=None)

    def _prepared(self, network: Any, placement: Placement, longest: int) -> LanguageModel:
        # Drops the checkpoint's own sampling defaults.
        network.generation_config = GenerationConfig(eos_token_id=sorted(self.tokenizer.stop_tokens) or None)
        return self._logged(LanguageModel(network, placement, longest))

    def _logged[ModelT: Backbone](self, model: ModelT) -> ModelT:
        log.info(
            "%s takes the %s", self.label, f"plain path: {model.obstacle}" if model.obstacle else "fast path"
        )
        return model

    def _unusable(self, error: ValueError, wanted: str = "causal language model") -> InputError:
        return InputError(f"{self.label} cannot be loaded as a {wanted}: {str(error).splitlines()[0]}")


def _placed_to_train(network: Any, placement: Placement) -> Any:
    # DeepSpeed moves the weights itself, once it has rounded them.
    return network if placement.is_shared else network.to(placement.device)
