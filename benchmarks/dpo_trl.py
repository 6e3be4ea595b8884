"""TRL's side of `dpo.py`: the same model, pairs and loss, from a folder that it made."""

import json
import sys
from pathlib import Path
from typing import Any

from supervised_peers import Meter  # isort: skip  (It turns telemetry off.)

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer


def main(folder: Path, micro_batch: int) -> None:
    spec, pairs = json.loads((folder / "spec.json").read_text()), []
    for row in map(json.loads, (folder / "rollouts.jsonl").read_text().splitlines()):
        asked = [{"role": "user", "content": spec["prompt"].replace("{question}", row["question"])}]
        right, wrong = (
            [
                [{"role": "assistant", "content": one["response"]}]
                for one in row["outputs"]
                if one["correct"] == side
            ]
            for side in (True, False)
        )
        pairs += [{"prompt": asked, "chosen": a, "rejected": b} for a, b in zip(right, wrong, strict=False)]
    config = DPOConfig(
        str(folder / "peer"),
        loss_type=["sigmoid_norm"],
        num_train_epochs=1,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=max(1, round(len(pairs) / spec["steps"] / micro_batch)),
        optim="adamw_torch_fused",
        bf16=False,
        gradient_checkpointing=False,
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
    )
    models: Any = [AutoModelForCausalLM.from_pretrained(folder / "model", dtype=torch.float32) for _ in "12"]
    tokenizer = AutoTokenizer.from_pretrained(folder / "model")
    trainer = DPOTrainer(*models, config, train_dataset=Dataset.from_list(pairs), processing_class=tokenizer)
    trainer.add_callback(meter := Meter())
    trainer.training_step = meter.counting(trainer.training_step, "completion_mask")
    trainer.train()
    (folder / "trl.jsonl").write_text("".join(json.dumps(row) + "\n" for row in meter.rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
