"""TRL's side of `grpo.py`: the same model, problems, objective and reward, from a folder that it made."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from harness import TRL_SETTINGS
from mathmill_workloads.grading import Grader


class Meter(TrainerCallback):
    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []
        self._grader = Grader()

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.rows.append({"tokens": 0, "seconds": -time.perf_counter()})

    def reward(
        self, completions: list[Any], completion_ids: list[Any], answer: list[str], **_: Any
    ) -> list[float]:
        self.rows[-1]["tokens"] += sum(map(len, completion_ids))
        pairs = [(gold, turns[0]["content"]) for gold, turns in zip(answer, completions, strict=True)]
        return [float(verdict.correct) for verdict in self._grader.grade(pairs, "lastNumber")]

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
            self.rows[-1]["peakGpuBytes"] = torch.cuda.max_memory_allocated()
        self.rows[-1]["seconds"] += time.perf_counter()


def main(folder: Path) -> None:
    spec = json.loads((folder / "spec.json").read_text())
    problems = map(json.loads, (folder / "dataset" / "problems.jsonl").read_text().splitlines())
    rows = [
        {
            "prompt": [{"role": "user", "content": spec["prompt"].replace("{question}", one["question"])}],
            "answer": one["answer"],
        }
        for one in problems
    ]
    config = GRPOConfig(
        output_dir=str(folder / "trl"),
        model_init_kwargs={"dtype": torch.float32},
        max_steps=spec["steps"],
        num_generations=spec["groupSize"],
        per_device_train_batch_size=spec["microBatch"],
        gradient_accumulation_steps=spec["questionsPerStep"] * spec["groupSize"] // spec["microBatch"],
        max_completion_length=spec["sampling"]["maxTokens"],
        bf16=spec["precision"] == "bf16",
        use_cpu=not torch.cuda.is_available(),
        seed=spec["seed"],
        **TRL_SETTINGS,
    )
    meter = Meter()
    trainer = GRPOTrainer(
        str(folder / "model"),
        meter.reward,
        args=config,
        train_dataset=Dataset.from_list(rows),
        callbacks=[meter],
    )
    trainer.train()
    trainer.save_model()
    (folder / "trl.jsonl").write_text("".join(json.dumps(row) + "\n" for row in meter.rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
