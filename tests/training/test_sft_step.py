from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer

from mathmill_workloads.tokens.samples import Samples
from mathmill_workloads.training.packing import Packing
from support import tiny
from support.runs import untimed

TURNS = [
    ("user", "1+1?"),
    ("assistant", "2+0"),
    ("tool", "22"),
    ("assistant", "3"),
    ("user", "0?"),
    ("assistant", "1"),
]
CONVERSATION = {"messages": [{"role": role, "content": content} for role, content in TURNS]}


def test_a_packed_batch_gives_the_loss_of_transformers_on_padded_samples(runs):
    runs.samples = [runs.store_samples(tiny.solutions()), runs.store_samples([CONVERSATION])]
    (row,) = runs.rows(runs.fine_tune({"steps": None, "epochs": 1, "batchTokens": 9999}), "metrics")

    sets = [Samples(runs.steps.folder / "store" / one.key) for one in runs.samples]
    pairs = [tuple(map(torch.tensor, one[at])) for one in sets for at in range(len(one))]
    pad = torch.nn.utils.rnn.pad_sequence
    tokens, is_real = pad([ids for ids, _ in pairs], True), pad([ids * 0 + 1 for ids, _ in pairs], True)
    labels = pad([ids.where(trained, -100) for ids, trained in pairs], True, -100)
    plain = tiny.network(initializer_range=0.02)
    (loss := plain(input_ids=tokens, attention_mask=is_real, labels=labels).loss).backward()
    norm = torch.nn.utils.clip_grad_norm_(plain.parameters(), 1)
    assert (row["loss"], row["gradientNorm"]) == pytest.approx((loss.item(), norm.item()), rel=1e-4)
    assert (row["samples"], row["tokens"], row["trainedTokens"]) == (16, is_real.sum(), (labels >= 0).sum())


@pytest.mark.parametrize("gpus", [0, pytest.param(1, marks=pytest.mark.gpu)])
def test_a_base_model_gets_a_template_then_answers_in_the_trained_form_and_stops(runs, gpus):
    runs.samples = [runs.store_samples([row | {"solution": "2+1 3"} for row in tiny.solutions()])]
    result = runs.fine_tune({"steps": 40}, compute={"gpus": gpus})
    folder = runs.steps.path(result, "model")
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": "0+0?"}], add_generation_prompt=True, return_tensors="pt"
    )
    written = model.generate(**prompt, max_new_tokens=20, do_sample=False)[0, prompt["input_ids"].shape[1] :]
    assert tokenizer.decode(written).strip() == "2+1 3</s>"
    runs.model = result.outputs["model"]
    scores = runs.evaluate({"samples": 1, "sampling": {"maxTokens": 9}}).metrics
    assert (scores["accuracy"], scores["cutOffRate"]) == (1, 0)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=40), st.integers(30, 500), st.integers(1, 3))
def test_batches_are_full_and_each_pass_holds_every_sample_once(lengths, budget, epochs):
    packing, batches = Packing(lengths := np.array(lengths), budget, 5, epochs), []
    for _ in range(packing.count_batches(0)):
        batches.append(packing.batch_from(sum(map(len, batches))))
    assert Counter(np.concatenate(batches)) == dict.fromkeys(range(len(lengths)), epochs)
    assert all(lengths[batch].sum() <= budget for batch in batches)
    assert all(lengths[one].sum() + lengths[after[0]] > budget for one, after in pairwise(batches))


def test_samples_that_do_not_fit_are_left_out_whole(runs):
    lengths = Samples(runs.steps.folder / "store" / runs.samples[0].key).lengths
    limit = int(np.median(lengths))
    result = runs.fine_tune({"steps": None, "epochs": 1, "contextLength": limit})
    assert sum(row["tokens"] for row in runs.rows(result, "metrics")) == lengths[lengths <= limit].sum()
    assert result.warnings[0].startswith(f"{(lengths > limit).sum()} of 15 samples are longer")
    assert (
        "every sample is longer than spec.contextLength (3)" in runs.fine_tune({"contextLength": 3}).message
    )


def test_stopped_and_extended_it_equals_one_run(runs):
    compute = {"microBatchTokens": 30}
    unbroken = runs.fine_tune(compute=compute)
    assert runs.fine_tune(compute=compute, fingerprint="f", stop_after_step=2).outcome == "stopped"
    resumed = runs.fine_tune(compute=compute, fingerprint="f", attempt=2)
    assert untimed(runs.rows(resumed, "metrics")) == untimed(runs.rows(unbroken, "metrics"))
    checkpoint = [("checkpoint", runs.fine_tune({"steps": 4}, compute=compute).outputs["checkpoint"])]
    extended = runs.fine_tune(None, checkpoint, compute=compute)
    assert len({result.outputs["model"].digest for result in (unbroken, resumed, extended)}) == 1


def test_a_branch_ends_at_its_epochs_whatever_its_batches_or_data(runs):
    def last_row(epochs, *more_inputs, **settings):
        result = runs.fine_tune({"steps": None, "epochs": epochs} | settings, more_inputs)
        return result, runs.rows(result, "metrics")[-1]

    checkpoint = "checkpoint", last_row(3, batchTokens=200)[0].outputs["checkpoint"]
    assert [last_row(6, checkpoint, batchTokens=size)[1]["epochs"] for size in (100, 200, 300)] == [6, 6, 6]
    assert "spec.epochs must be more" in runs.fine_tune({"steps": None, "epochs": 3}, [checkpoint]).message
    runs.samples = [runs.store_samples(tiny.solutions()[:7])]
    assert last_row(2, checkpoint)[1]["epochs"] == 2
