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
    seconds = 0.0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.seconds -= time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.seconds += time.perf_counter()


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
    trainer.train()
    trainer.save_model()
    row = {"tokens": sum(len(row["input_ids"]) for row in trainer.train_dataset), "seconds": meter.seconds}
    row |= {"peakGpuBytes": torch.cuda.max_memory_allocated()} if torch.cuda.is_available() else {}
    (folder / "peer.jsonl").write_text(json.dumps(row) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
