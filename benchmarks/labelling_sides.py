"""The two sides of `labelling.py`, from a folder that it made. Each gives its labels, tokens and seconds."""

import json
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from mathmill.api.compute import StepCompute
from mathmill.api.kinds.reward_model import LabelSettings
from mathmill.api.step import StepDescription, StepInput
from mathmill.plan.reward_models import LABEL
from mathmill.store import artifacts, open_store
from mathmill_workloads.grading import Grader
from mathmill_workloads.imports.labels import LABELS_FILE
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.rewards import label
from mathmill_workloads.rewards.steps import aligned_steps
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.runtime.journals import rows_in
from mathmill_workloads.solving import Solver

Measured = tuple[list[bool], int, float]


def ours(folder: Path, settings: LabelSettings) -> Measured:
    """Also leaves its solutions for the peer."""
    store, solve = open_store(str(folder / "store")), Solver.solve
    inputs = []
    for role in ("policy", "problems"):
        links = shutil.copytree(folder / role, folder / "links" / role, copy_function=os.link)
        inputs.append(StepInput(role=role, label=role, artifact=artifacts.publish(store, role, links)))
    description = StepDescription(
        workload=LABEL.workload,
        settings=settings.stated(),
        outputs=list(LABEL.outputs),
        inputs=inputs,
        compute=StepCompute(gpus=0),
        fingerprint="labelling",
        attempt=1,
    )
    context = StepContext(description, store, folder)
    solutions, tokens, began, untimed = list[Any](), 0, 0.0, 0.0

    def metered(solver: Solver, problems: Any, seeds: Any, temperature: float, openings: Any = ()) -> Any:
        nonlocal tokens, began, untimed
        called = time.perf_counter()
        began = began or called
        groups = solve(solver, problems, seeds, temperature, openings=openings)
        for opening, group in zip(openings, groups, strict=False):
            tokens += sum(len(one.output.tokens) - opening.length for one in group)
        if not openings:
            untimed += time.perf_counter() - called
            for problem, group in zip(problems, groups, strict=True):
                solutions.extend(
                    (problem.answer, one.output.prompt, one.output.tokens, one.verdict.correct)
                    for one in group
                )
        return groups

    with patch.object(Solver, "solve", metered):
        label.run(context)
    seconds = time.perf_counter() - began - untimed
    (folder / "solutions.json").write_text(json.dumps(solutions))
    return (
        [one for row in rows_in(context.output("labels") / LABELS_FILE) for one in row["labels"]],
        tokens,
        seconds,
    )


def is_full(limits: torch.Tensor, so_far: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
    return limits <= so_far.shape[1]


def peer(folder: Path, settings: LabelSettings, batch_size: int) -> Measured:
    """Here too a solution is one of its steps' continuations. All the others are drawn."""
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_pretrained(folder / "policy", dtype=torch.float32)
    padder = AutoTokenizer.from_pretrained(folder / "policy", padding_side="left")
    tokenizer, limit = Tokenizer(folder / "policy"), settings.sampling.max_tokens
    began, labels, orders, tokens = time.perf_counter(), list[bool](), [], 0
    for answer, prompt, written, is_right in json.loads((folder / "solutions.json").read_text()):
        for end in aligned_steps(tokenizer, written, settings.step_separators)[1]:
            if end + 1 < len(written):
                orders += [(written[: end + 1], prompt, answer, len(labels))] * (settings.continuations - 1)
            labels.append(is_right)
    # Openings of like length go together, so that little is padding and their limits are alike.
    orders.sort(key=lambda order: len(order[0]))
    finished = []
    for start in range(0, len(orders), batch_size):
        batch = orders[start : start + batch_size]
        inputs = padder.pad(
            {"input_ids": [prompt + opening for opening, prompt, *_ in batch]}, return_tensors="pt"
        )
        rooms = torch.tensor([limit - len(opening) for opening, *_ in batch])
        rows = network.generate(
            **inputs,
            do_sample=True,
            top_k=0,
            use_cache=True,
            max_new_tokens=limit,
            stopping_criteria=[partial(is_full, inputs.input_ids.shape[1] + rooms)],
        )
        for (opening, _, answer, step), row in zip(batch, rows[:, inputs.input_ids.shape[1] :], strict=True):
            rest = row[: limit - len(opening)].tolist()
            stop = next((at for at, token in enumerate(rest, 1) if token in tokenizer.stop_tokens), None)
            tokens += len(rest[:stop])
            if stop:
                finished.append((step, (answer, tokenizer.decode([opening + rest[:stop]])[0])))
    with Grader() as grader:
        verdicts = grader.grade([pair for _, pair in finished], settings.answer_format)
    for (step, _), verdict in zip(finished, verdicts, strict=True):
        labels[step] |= verdict.correct
    return labels, tokens, time.perf_counter() - began


def main(folder: Path, side: str, batch_size: str = "") -> None:
    settings = LabelSettings.model_validate_json((folder / "settings.json").read_bytes())
    measured = ours(folder, settings) if side == "ours" else peer(folder, settings, int(batch_size))
    (folder / "measure.json").write_text(json.dumps(measured))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
