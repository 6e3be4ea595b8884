"""lm-evaluation-harness's side of `evaluation.py`. It builds the prompts and scores the outputs itself."""

import json
import os
import sys
from pathlib import Path

folder, (shots, max_tokens, batch_size) = Path(sys.argv[1]), map(int, sys.argv[2:])
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_DATASETS_CACHE=str(folder / "cache"))


def main() -> None:
    import lm_eval
    import torch

    examples = map(json.loads, (folder / "data" / "solutions.jsonl").read_text().splitlines())
    task = {
        "task": "gsm8k_sample",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "data" / "problems.jsonl")}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "Question: {{question}}\nAnswer:",
        "doc_to_target": "{{answer}}",
        "num_fewshot": shots,
        "fewshot_config": {
            "sampler": "first_n",
            "samples": [{"question": one["question"], "answer": one["solution"]} for one in examples],
        },
        "generation_kwargs": {"until": ["\nQuestion:"], "do_sample": False, "max_gen_toks": max_tokens},
        "filter_list": [
            {
                "name": "boxed",
                "filter": [
                    {"function": "regex", "regex_pattern": r"\\boxed\{([^}]*)\}", "group_select": -1},
                    {"function": "take_first"},
                ],
            }
        ],
        "metric_list": [
            {
                "metric": "exact_match",
                "aggregation": "mean",
                "higher_is_better": True,
                "regexes_to_ignore": [",", r"\$"],
            }
        ],
    }
    results = lm_eval.simple_evaluate(
        "hf",
        {"pretrained": str(folder / "model"), "dtype": "float32"},
        tasks=[task],
        batch_size=batch_size,
        device="cuda" if torch.cuda.is_available() else "cpu",
    )
    samples = sorted(results["samples"]["gsm8k_sample"], key=lambda sample: sample["doc_id"])
    rows = ({"response": one["resps"][0][0], "correct": float(one["exact_match"])} for one in samples)
    (folder / "peer.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
