import json
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mathmill.api.kinds.reward_model import RewardModelSettings
from mathmill_workloads.models.backbone import Backbone
from mathmill_workloads.rewards.label_sets import LabelIndex, is_held_out, targets_of
from mathmill_workloads.rewards.report import Scored, figures_of
from mathmill_workloads.rewards.train import Order
from support.reward_models import Oracle, labelled, train_reward_model
from support.runs import untimed

PROCESS = {"supervision": "process"}
ONE_BATCH = {"batchSize": 1000, "heldOut": 0}


def report_of(runs, result):
    return json.loads((runs.steps.path(result, "report") / "report.json").read_text())


def weights_of(runs, result):
    return load_file(runs.steps.path(result, "reward-model") / "model.safetensors")


def steps_of(row, supervision):
    return row["steps"] if supervision == "process" else ["".join(row["steps"])]


def test_a_question_is_held_out_however_it_is_spelled_and_stays_so_as_the_share_grows():
    questions = [f"What is {number} + 1?" for number in range(2000)]
    held = {one for one in questions if is_held_out(one, 0.1)}
    assert 170 < len(held) < 230
    assert all(is_held_out(one.upper().replace(" + ", "＋"), 0.1) and is_held_out(one, 0.2) for one in held)
    assert not any(is_held_out(one, 0) for one in questions)


@pytest.mark.parametrize(
    ("labels", "correct", "outcome"),
    [
        ([], True, [True]),
        ([True, False], True, [True]),
        ([False], None, [False]),
        ([True, True], None, [True]),
        ([True], None, []),
    ],
)
def test_an_outcome_is_the_verdict_or_else_what_the_steps_imply(labels, correct, outcome):
    row = {"steps": ["a", "b"], "labels": labels, "correct": correct}
    assert targets_of(row, "outcome") == outcome
    assert targets_of(row, "process") == labels


def test_an_index_numbers_the_rows_of_all_its_files(tmp_path):
    files = [tmp_path / name for name in "abc"]
    for file, text in zip(files, ['"一"\n"二\u2028"\n', "", '"3"'], strict=True):
        file.write_text(text)
    assert len(index := LabelIndex(files)) == 3
    assert list(index.rows([2, 0, 1])) == ["3", "一", "二\u2028"]


@pytest.mark.parametrize("supervision", ["outcome", "process"])
@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_the_loss_and_its_gradient_are_those_of_transformers(runs, supervision, architecture):
    runs.model, settings = runs.store_model(architecture), ONE_BATCH | {"supervision": supervision}
    rows = labelled(3)
    rows[0]["cutOff"] = True
    first = train_reward_model(runs, settings, rows=rows)
    assert runs.rows(first, "metrics")[0]["loss"] == pytest.approx(np.log(2))

    oracle, logits, targets = Oracle(runs.steps.path(first, "reward-model")), [], []
    for row in rows:
        targets += (own := targets_of(row, supervision))
        logits += oracle.logits(row["question"], steps_of(row, supervision), "cutOff" in row)[: len(own)]
    loss = torch.nn.BCEWithLogitsLoss()(torch.stack(logits), torch.tensor(targets).float())
    loss.backward()
    norm = torch.nn.utils.get_total_norm([weight.grad for weight in oracle.network.parameters()])
    for compute in ({}, {"microBatchTokens": 15}):
        second = train_reward_model(runs, settings, compute, rows, first.outputs["reward-model"])
        (row,) = runs.rows(second, "metrics")
        assert (row["loss"], row["gradientNorm"]) == pytest.approx((loss.item(), norm.item()), rel=1e-4)
        assert row["labels"] == len(targets)


@pytest.mark.parametrize("supervision", ["outcome", "process"])
def test_it_learns_and_reports_the_saved_model_on_held_out_questions(runs, supervision):
    rows = labelled(80)
    result = train_reward_model(runs, {"supervision": supervision, "epochs": 5}, rows=rows)
    folder, report = runs.steps.path(result, "reward-model"), report_of(runs, result)
    assert json.loads((folder / "reward.json").read_text()) == {
        "supervision": supervision,
        "stepSeparators": [" "],
    }
    oracle, questions = Oracle(folder), {}
    for row in (row for row in rows if is_held_out(row["question"], 0.25)):
        chances = oracle.chances(row["question"], steps_of(row, supervision))
        scored = Scored(chances, targets_of(row, supervision), row["correct"])
        questions.setdefault(row["question"], []).append(scored)
    expected, figures = figures_of(questions.values(), supervision), report["heldOut"]
    assert figures["calibration"]["brier"] == pytest.approx(expected["calibration"]["brier"], rel=1e-3)
    for name in ("questions", "solutions", "labels", "accuracy", "firstError"):
        assert figures.get(name) == expected.get(name)
    assert len(questions) > 16, "they should not all be scored at once"
    assert report["training"]["questions"] == 80 - len(questions)
    assert result.metrics["accuracy"] > result.metrics["majorityAccuracy"] + 0.1
    assert result.metrics["auc"] > 0.9
    assert result.metrics["best@N"] > result.metrics["pass@1"]
    assert not result.warnings


def test_held_out_labels_never_reach_the_weights(runs):
    rows = labelled()
    seen = [row for row in rows if not is_held_out(row["question"], 0.25)]
    whole, part = (train_reward_model(runs, rows=some) for some in (rows, seen))
    assert whole.outputs["reward-model"].digest == part.outputs["reward-model"].digest
    assert "no labelled question is held out" in part.warnings[0]
    assert report_of(runs, part)["heldOut"] == {"questions": 0, "solutions": 0, "labels": 0, "good": 0}


def test_a_question_is_computed_once_and_nothing_after_the_last_label(runs, monkeypatch):
    computed, tree_states = [], Backbone.tree_states
    monkeypatch.setattr(
        Backbone,
        "tree_states",
        lambda self, tree, attend: computed.append(len(tree.tokens)) or tree_states(self, tree, attend),
    )
    rows = [
        {"question": "1+2?", "steps": ["00 ", "1" * 600], "labels": [False], "correct": False},
        {"question": "1+2?", "steps": ["1 ", "3"], "labels": [True, True], "correct": True},
    ]
    assert train_reward_model(runs, PROCESS | ONE_BATCH, rows=rows).outcome == "succeeded"
    assert computed == [len("1+2?") + len("00 ") + len("1 3") + 1]


def test_each_pass_holds_every_solution_once_with_several_of_a_question_together():
    facts = np.array([(row, row % 50) for row in range(400)], [("row", "i8"), ("question", "u8")])
    order, other = (Order(facts, RewardModelSettings(batch_size=16, epochs=2.5), seed) for seed in (0, 1))
    batches = [order.batch(step) for step in range(order.steps)]
    rows = np.concatenate(batches)["row"].tolist()
    assert len(rows) == 1000
    assert sorted(rows[:400]) == sorted(rows[400:800]) == list(range(400))
    assert rows[:400] != rows[400:800]
    assert {count for batch in batches for count in Counter(batch["question"]).values()} == {4, 8}
    assert np.mean([len(set(batch["question"])) for batch in batches]) > 3.5
    assert order.batch(3).tolist() == batches[3].tolist() != other.batch(3).tolist()


def test_replayed_rows_are_shuffled_in_and_never_reported_on(runs):
    first = train_reward_model(runs)
    old = [row | {"steps": ["1" * 200]} for row in labelled(samples=1)]
    result = train_reward_model(runs, previous=first.outputs["reward-model"], replay=old)
    before, after = report_of(runs, first), report_of(runs, result)
    assert after["training"]["replayed"] == before["training"]["questions"]
    assert after["heldOut"]["solutions"] == before["heldOut"]["solutions"]
    assert sum(row["tokens"] > 400 for row in runs.rows(result, "metrics")) >= 4
    assert not result.warnings


def test_a_stopped_run_resumes_to_the_same_model_and_report(runs):
    train = partial(train_reward_model, runs, PROCESS | {"epochs": 1.5}, {"microBatchTokens": 40})
    unbroken = train()
    # The first stop comes while the held-out questions are scored.
    assert train(fingerprint="f", stop_at_check=runs.checks).outcome == "stopped"
    assert train(fingerprint="f", attempt=2, stop_after_step=3).outcome == "stopped"
    resumed = train(fingerprint="f", attempt=3)
    for output in ("reward-model", "report"):
        assert resumed.outputs[output].digest == unbroken.outputs[output].digest
    assert untimed(runs.rows(resumed, "metrics")) == untimed(runs.rows(unbroken, "metrics"))


def test_solutions_that_are_too_long_or_unlabelled_are_left_out(runs):
    rows = labelled()
    seen = next(row for row in rows if not is_held_out(row["question"], 0.25))
    useless = [seen | {"steps": ["1" * 600], "labels": [True]}, seen | {"labels": []}]
    clean, result = (train_reward_model(runs, PROCESS, rows=some) for some in (rows, rows + useless))
    assert result.outputs["reward-model"].digest == clean.outputs["reward-model"].digest
    assert result.warnings == [
        "1 of 98 solutions have no step labels, and were left out",
        "1 of 98 solutions are longer than the 512 tokens that Test/model reads, and were left out",
    ]


def test_a_held_out_outcome_alone_serves_a_process_model_for_best_of_n(runs):
    rows = labelled()
    whole = [
        row | {"steps": ["".join(row["steps"])], "labels": []} if is_held_out(row["question"], 0.25) else row
        for row in rows
    ]
    by_step, by_outcome = (
        report_of(runs, train_reward_model(runs, PROCESS, rows=some))["heldOut"] for some in (rows, whole)
    )
    assert by_outcome["bestOfN"] == by_step["bestOfN"]
    assert "accuracy" not in by_outcome


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        (PROCESS | ONE_BATCH, {"labels": []}, "with process supervision: 96 have no step labels"),
        ({}, {"steps": ["1" * 600]}, "96 are longer than the 512 tokens"),
        ({}, {"correct": False}, "training labels say bad"),
        (PROCESS, {"labels": [True]}, "training labels say good"),
        ({"optimizer": {"warmupSteps": 100}}, {}, "optimizer.warmupSteps is more than"),
    ],
)
def test_labels_that_cannot_train_a_model_are_refused(runs, settings, change, message):
    result = train_reward_model(runs, settings, rows=[row | change for row in labelled()])
    assert result.outcome == "rejected"
    assert message in result.message
