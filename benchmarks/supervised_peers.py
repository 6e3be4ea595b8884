"""The peers' side of `supervised.py`: the same model, data and batch size, from a folder that it made."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pyarrow.parquet
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainerCallback, TrainingArguments

# A padded row is as long as the longest of a few samples.
PADDED_ROW_TOKENS, SAMPLE_TOKENS = 256, 190


class Meter(TrainerCallback):
    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.rows.append({"tokens": 0, "seconds": -time.perf_counter()})

    def counting(self, training_step: Any, mask: str = "attention_mask") -> Any:
        def counted(model: Any, inputs: Any, *others: Any) -> Any:
            is_real = inputs.get(mask, torch.ones_like(inputs["input_ids"]))
            self.rows[-1]["tokens"] += int(is_real.sum())
            return training_step(model, inputs, *others)

        return counted

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
            self.rows[-1]["peakGpuBytes"] = torch.cuda.max_memory_allocated()
        self.rows[-1]["seconds"] += time.perf_counter()


def pretrainer(
    folder: Path, model: Any, spec: dict[str, Any], micro_tokens: int, shared: dict[str, Any]
) -> Any:
    length, tokenizer = spec["contextLength"], AutoTokenizer.from_pretrained(folder / "model")
    texts = pyarrow.parquet.read_table(folder / "data")["text"].to_pylist()
    stream = torch.tensor(
        [token for ids in tokenizer(texts).input_ids for token in (*ids, tokenizer.eos_token_id)]
    )
    tokens = stream.repeat(spec["tokens"] // len(stream) + 1)[: spec["tokens"]]
    rows = [{"input_ids": row, "labels": row} for row in tokens.view(-1, length)]
    size = max(1, micro_tokens // length)
    sizes = {
        "per_device_train_batch_size": size,
        "gradient_accumulation_steps": spec["batchTokens"] // length // size,
    }
    return Trainer(model, TrainingArguments(**shared, **sizes), train_dataset=rows)


def tuner(
    folder: Path, model: Any, spec: dict[str, Any], micro_tokens: int, shared: dict[str, Any], packs: bool
) -> Any:
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    rows = [
        {
            "prompt": [{"role": "user", "content": row["question"]}],
            "completion": [{"role": "assistant", "content": row["solution"]}],
        }
        for row in map(json.loads, (folder / "data" / "solutions.jsonl").read_text().splitlines())
    ]
    size = 1 if packs else max(1, micro_tokens // PADDED_ROW_TOKENS)
    config = SFTConfig(
        **shared,
        packing=packs,
        max_length=micro_tokens if packs else spec["contextLength"],
        per_device_train_batch_size=size,
        gradient_accumulation_steps=round(
            spec["batchTokens"] / (micro_tokens if packs else size * SAMPLE_TOKENS)
        ),
    )
    tokenizer = AutoTokenizer.from_pretrained(folder / "model")
    return SFTTrainer(model, config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)


def main(folder: Path, peer: str, micro_tokens: int) -> None:
    spec = json.loads((folder / "spec.json").read_text())
    model = AutoModelForCausalLM.from_pretrained(folder / "model", dtype=torch.float32)
    shared = {
        "output_dir": str(folder / "peer"),
        "num_train_epochs": 1,
        "optim": "adamw_torch_fused",
        "bf16": spec["precision"] == "bf16",
        "gradient_checkpointing": False,
        "use_cpu": not torch.cuda.is_available(),
        "save_strategy": "no",
        "report_to": "none",
    }
    if peer == "Trainer":
        trainer = pretrainer(folder, model, spec, micro_tokens, shared)
    else:
        trainer = tuner(folder, model, spec, micro_tokens, shared, packs=peer == "packed")
    trainer.add_callback(meter := Meter())
    trainer.training_step = meter.counting(trainer.training_step)
    trainer.train()
    trainer.save_model()
    (folder / "peer.jsonl").write_text("".join(json.dumps(row) + "\n" for row in meter.rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
