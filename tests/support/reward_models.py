"""Tiny reward models, and transformers' own scores of them."""

import json
import random

import torch
from transformers import AutoModelForSequenceClassification, PreTrainedTokenizerFast

from mathmill.plan.reward_models import TRAIN
from mathmill_workloads.imports.labels import LABELS_FILE

SETTINGS = {"batchSize": 16, "heldOut": 0.25, "optimizer": {"learningRate": 0.003}}


def labelled(questions=24, samples=4, seed=0):
    """A step that holds a 0 is wrong."""
    chance, rows = random.Random(seed), []
    for number in range(questions):
        question = "+".join(str(number // 4**place % 4) for place in range(4)) + "?"
        for _ in range(samples):
            steps = ["".join(chance.choices("0112233", k=2)) + " " for _ in range(chance.randint(1, 4))]
            good = next((at for at, step in enumerate(steps) if "0" in step), len(steps))
            labels = ([True] * good + [False])[: len(steps)]
            rows.append({"question": question, "steps": steps, "labels": labels, "correct": all(labels)})
    return rows


def store_labels(runs, rows):
    return runs.folder_with(LABELS_FILE, "".join(json.dumps(row) + "\n" for row in rows).encode())


def train_reward_model(runs, settings=None, compute=None, rows=None, previous=None, replay=None, **fields):
    inputs = [("previous", previous) if previous else ("model", runs.model)]
    inputs.append(("labels", store_labels(runs, labelled() if rows is None else rows)))
    inputs += [("replay", store_labels(runs, replay))] if replay is not None else []
    settings = SETTINGS | {"stepSeparators": [" "]} | (settings or {})
    return runs.run(TRAIN.workload, settings, TRAIN.outputs, inputs, compute=compute, **fields)


class Oracle:
    """Scores each step by a pass of its own, as a user of the folder would."""

    def __init__(self, folder):
        self.network = AutoModelForSequenceClassification.from_pretrained(folder)
        self._tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)

    def logits(self, question, steps, cut_off=False):
        tokens, logits = self._tokenizer.encode(question + "\n"), []
        for number, step in enumerate(steps, 1):
            tokens += self._tokenizer.encode(step, split_special_tokens=True)
            tokens += [self._tokenizer.eos_token_id] * (number == len(steps) and not cut_off)
            logits.append(self.network(torch.tensor([tokens]), use_cache=False).logits[0])
        return torch.cat(logits)

    @torch.no_grad()
    def chances(self, question, steps, cut_off=False):
        return self.logits(question, steps, cut_off).sigmoid().tolist()
