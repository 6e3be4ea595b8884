"""TRL's side of `gpu.py`. It writes no result if its micro-batch does not fit."""

import json
import os
import sys
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1")

import torch
from datasets import Dataset
from transformers import PreTrainedTokenizerFast, StoppingCriteriaList, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from gpu_case import Case, now, rewards, word_for
from harness import TRL_SETTINGS
from mathmill.api.sampler import SHARED_MEMORY


class Meter(TrainerCallback):
    """The update is all of a step that follows sampling and the reference's scores."""

    def __init__(self, case: Case) -> None:
        self.rows: list[dict[str, float]] = []
        self._case, self._began, self._updating = case, 0.0, 0.0

    def attach(self, trainer: GRPOTrainer) -> None:
        prepare = trainer._generate_and_score_completions
        sampler = trainer.vllm_generation.llm if self._case.uses_vllm else trainer.model
        generate = sampler.generate

        def prepared(inputs: Any) -> Any:
            batch = prepare(inputs)
            self._updating = now()
            return batch

        def by_vllm(prompts: Any, sampling_params: Any, **options: Any) -> Any:
            each = [copy(sampling_params) for _ in prompts]
            for one, length in zip(each, self._lengths(), strict=True):
                one.max_tokens, one.ignore_eos = length, True
            return generate(prompts, sampling_params=each, **options)

        def by_transformers(input_ids: torch.Tensor, **options: Any) -> Any:
            # A row that has stopped is padded with EOS, which TRL takes as its last token.
            ends = input_ids.shape[1] + input_ids.new_tensor(self._lengths()) - 1
            stops = StoppingCriteriaList([lambda so_far, *_, **__: so_far.shape[1] >= ends])
            return generate(input_ids=input_ids, stopping_criteria=stops, **options)

        trainer._generate_and_score_completions = prepared
        sampler.generate = by_vllm if self._case.uses_vllm else by_transformers
        trainer.add_callback(self)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.rows.append({})
        self._began = now()

    def reward(self, completion_ids: list[Any], **_: Any) -> list[float]:
        self.rows[-1]["tokens"] = sum(map(len, completion_ids))
        return rewards(len(completion_ids))

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.rows[-1] |= {"seconds": (ended := now()) - self._began, "updateSeconds": ended - self._updating}

    def _lengths(self) -> list[int]:
        return [length for group in self._case.lengths[len(self.rows) - 1] for length in group]


def main(folder: Path) -> None:
    case = Case.read(folder)
    questions, group_size = len(case.lengths[0]), len(case.lengths[0][0])
    config = GRPOConfig(
        output_dir=str(folder / "trl"),
        model_init_kwargs={"dtype": torch.float32},
        max_steps=len(case.prompts),
        num_generations=group_size,
        per_device_train_batch_size=case.trl_micro_batch,
        gradient_accumulation_steps=questions * group_size // case.trl_micro_batch,
        max_completion_length=case.max_tokens,
        shuffle_dataset=False,
        bf16=True,
        use_cpu=not torch.cuda.is_available(),
        use_vllm=case.uses_vllm,
        vllm_mode="colocate",
        vllm_enable_sleep_mode=torch.cuda.is_available(),
        vllm_gpu_memory_utilization=SHARED_MEMORY,
        vllm_max_model_length=case.longest,
        **TRL_SETTINGS,
    )
    rows = [{"prompt": " ".join(map(word_for, prompt))} for prompts in case.prompts for prompt in prompts]
    meter = Meter(case)
    trainer = GRPOTrainer(
        str(folder / "model"),
        meter.reward,
        args=config,
        train_dataset=Dataset.from_list(rows),
        processing_class=PreTrainedTokenizerFast.from_pretrained(folder / "model"),
    )
    meter.attach(trainer)
    with suppress(*[torch.OutOfMemoryError] * (case.trl_micro_batch > 1)):
        trainer.train()
        (folder / "trl.json").write_text(json.dumps({"steps": meter.rows}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
