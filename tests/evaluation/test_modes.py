"""Programs, tools, code, choices and examples, on a model that really writes them."""

import json

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from mathmill_workloads.policies import grpo
from mathmill_workloads.tokens.samples import Samples
from support import tiny
from support.isabelle import isabelle  # noqa: F401
from support.tutor import ANSWERS, PICK, call

GREEDY = {"samples": 1, "answerFormat": "boxed", "sampling": {"maxTokens": 200}, "programs": {"seconds": 1}}


@pytest.fixture
def taught(runs, tutor):
    runs.model = runs.steps.artifact(tutor)
    return runs


def evaluate(runs, answers, **settings):
    rows = [row if isinstance(row, dict) else {"question": row[0], "answer": row[1]} for row in answers]
    runs.problems = runs.store_problems(rows)
    result = runs.evaluate(GREEDY | settings)
    report = json.loads((runs.steps.path(result, "report") / "report.json").read_text())
    return [row["greedy"] for row in runs.rows(result, "samples")], report


def test_a_programs_result_is_its_answer_and_an_endless_one_leaves_the_run_going(taught):
    problems = [("endless", "1"), ("program", "32"), ("program", "3200"), (PICK, "2")]
    outputs, report = evaluate(taught, problems, mode="pot")
    assert [(one["correct"], one["extracted"], one["toolCalls"], one["toolErrors"]) for one in outputs] == [
        (False, None, 1, 1),
        (True, "32", 1, 0),
        (False, "32", 1, 0),
        (False, None, 0, 0),
    ]
    assert (report["benchmarks"]["sums"]["accuracy"], report["protocol"]["mode"]) == (0.25, "pot")


def test_tools_take_turns_with_the_model(taught):
    outputs, _ = evaluate(taught, [("tool", "42"), ("retry", "5")], mode="tools")
    # The model never learned the output blocks, so they can only have come from the sandbox.
    assert [one["response"].strip() for one in outputs] == [ANSWERS["tool"], ANSWERS["retry"]]
    assert [(one["correct"], one["toolCalls"], one["toolErrors"]) for one in outputs] == [
        (True, 1, 0),
        (True, 2, 1),
    ]


@pytest.mark.parametrize("limit", [{"programs": {"rounds": 1}}, {"sampling": {"maxTokens": 90}}])
def test_an_output_that_runs_out_of_calls_or_room_is_cut_off(taught, limit):
    (first, second), _ = evaluate(taught, [("tool", "42"), ("retry", "5")], mode="tools", **limit)
    assert (first["correct"], second["correct"], second["cutOff"], second["toolCalls"]) == (
        True,
        False,
        True,
        1,
    )


def test_code_is_judged_by_its_tests_and_a_choice_by_its_letter(taught):
    code = {"question": "function", "answer": "-", "answerType": "code"}
    choice = {"question": PICK, "answerType": "choice"}
    problems = [code | {"tests": f"assert f(1) == {n}"} for n in (2, 3)] + [
        choice | {"answer": one} for one in "BA"
    ]
    outputs, _ = evaluate(taught, problems, answerFormat="lenient")
    assert [one["correct"] for one in outputs] == [True, False, True, False]
    assert "AssertionError" in outputs[1]["error"]


def test_a_proof_is_judged_by_the_checker_which_must_be_there_before_any_sampling(taught, request):
    proof = {
        "question": "show",
        "answer": "-",
        "answerType": "proof",
        "header": "theory t imports Main begin",
    }
    problems = [proof | {"starter": f'theorem t: "{claim}"'} for claim in ("x = x", "False")]
    taught.problems = taught.store_problems(problems)
    refused = taught.evaluate(GREEDY)
    assert (refused.outcome, refused.progress, "Isabelle" in refused.message) == ("failed", None, True)
    request.getfixturevalue("isabelle")
    outputs, report = evaluate(taught, problems)
    assert [(one["correct"], "error" in one) for one in outputs] == [(True, False), (False, True)]
    assert "maj@1" not in report["benchmarks"]["sums"]


def test_a_stop_string_ends_an_output_which_is_then_not_cut_off(taught):
    (output,), _ = evaluate(taught, [("tool", "42")], sampling={"maxTokens": 30, "stop": ["6*7", "never"]})
    assert (output["response"], output["cutOff"], output["tokens"]) == (" ```python\nprint(", False, 20)


@pytest.mark.parametrize(
    ("template", "chosen", "is_chat"),
    [(None, None, False), ("own", None, True), ("own", False, False), ("another's", None, False)],
)
def test_the_report_holds_the_very_prompt_and_transformers_writes_the_same_from_it(
    runs, tutor, template, chosen, is_chat
):
    folder = runs.steps.folder / "copy"
    tokenizer, plain = AutoTokenizer.from_pretrained(tutor), tiny.network(vocab_size=258)
    tokenizer.chat_template = {
        "own": tokenizer.chat_template,
        "another's": "{{ messages[-1].content }}<s>",
    }.get(template)
    for part in (tokenizer, plain):
        part.save_pretrained(folder)
    runs.model, runs.problems = (
        runs.steps.artifact(folder),
        runs.store_problems([{"question": "2+2?", "answer": "4"}]),
    )
    rows = "".join(
        json.dumps({"question": f"{n}+1?", "solution": f"It is {n + 1}."}) + "\n" for n in range(3)
    )
    settings = GREEDY | {
        "prompt": None,
        "sampling": {"maxTokens": 12},
        "shots": {"sums": {"count": 2, "given": 0}},
    }
    settings["chatTemplate"] = chosen
    examples = [("examples", runs.folder_with("solutions.jsonl", rows.encode()))]
    result = runs.evaluate(settings, examples)

    report = json.loads((runs.steps.path(result, "report") / "report.json").read_text())
    protocol = report["protocol"]["benchmarks"]["sums"]
    prompt = protocol["prompts"]["math/en"].replace("{question}", "2+2?")
    if is_chat:
        assert prompt.count("Assistant: It is") == 2 and prompt.count("step by step") == 3
    else:
        assert (
            prompt == "Question: 0+1?\nAnswer: It is 1.\n\n"
            "Question: 1+1?\nAnswer: It is 2.\n\nQuestion: 2+2?\nAnswer:"
        )
    assert (protocol["shots"], protocol["stop"]) == (2, [] if is_chat else ["\nQuestion:"])
    tokens = tokenizer(prompt, return_tensors="pt").input_ids
    written = plain.generate(tokens, max_new_tokens=12, do_sample=False)[0, tokens.shape[1] :]
    assert runs.rows(result, "samples")[0]["greedy"]["response"] == tokenizer.decode(written).removesuffix(
        "</s>"
    )
    assert "must be programs" in runs.evaluate(settings | {"mode": "pot"}, examples).message
    settings["shots"]["sums"]["count"] = 4
    assert "has only 3 examples, not 4" in runs.evaluate(settings, examples).message


def test_our_own_examples_follow_the_problems_language(runs, tutor):
    plain = tiny.network(vocab_size=258, max_position_embeddings=9000)
    tokenizer = AutoTokenizer.from_pretrained(tutor)
    tokenizer.chat_template = None
    for part in (tokenizer, plain):
        part.save_pretrained(runs.steps.folder / "copy")
    runs.model = runs.steps.artifact(runs.steps.folder / "copy")
    settings = {"prompt": None, "sampling": {"maxTokens": 1}, "shots": {"sums": {"preset": "cmath"}}}
    protocol = evaluate(runs, [("一加一是几？", "2")], **settings)[1]["protocol"]["benchmarks"]["sums"]
    assert (protocol["shots"], protocol["examples"], protocol["prompts"]["math/zh"].count("问题：")) == (
        6,
        "mathmill",
        7,
    )


def test_grpo_trains_on_what_the_model_wrote_and_not_on_tool_output(taught, tutor, monkeypatch):
    seen, loss = [], grpo.grpo_loss
    monkeypatch.setattr(grpo, "grpo_loss", lambda *given: (seen.extend(given[2]), loss(*given))[1])
    taught.problems = taught.store_problems([{"question": "tool", "answer": "42"}])
    settings = {
        "mode": "tools",
        "reward": {},
        "steps": 1,
        "questionsPerStep": 1,
        "groupSize": 12,
        "klCoefficient": 0,
    }
    result = taught.train(settings | {"sampling": {"maxTokens": 80, "temperature": 1.7}})
    (row,) = taught.rows(result, "metrics")
    assert 0 < row["reward"] < 1 and row["toolCalls"] > 0 and row["samplerGap"] < 1e-3

    # A right rollout has the very tokens and mask of fine-tuning on the same text.
    stored = taught.store_samples(
        [{"question": "tool", "solution": call("print(6*7)", "42") + "\\boxed{42}"}]
    )
    tokens, trained = Samples(taught.steps.folder / "store" / stored.key)[0]
    right = next(one for one in seen if one.prompt + one.completion == tuple(tokens))
    assert [weight > 0 for weight in right.token_weights()] == trained[len(right.prompt) :].tolist()

    plain = AutoModelForCausalLM.from_pretrained(tutor)
    for rollout, log_probs in zip(seen, tiny.padded_log_probs(plain, seen, 1.7), strict=True):
        written = [at for at in range(len(log_probs)) if at not in rollout.from_tools]
        (-rollout.advantage * log_probs[written].mean() / len(seen)).backward(retain_graph=True)
    assert row["gradientNorm"] == pytest.approx(
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1).item(), rel=1e-3
    )
