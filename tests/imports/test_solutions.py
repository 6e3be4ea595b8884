import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from mathmill_workloads.grading import last_boxed
from mathmill_workloads.imports.endings import with_boxed_answer

USER, REPLY = {"role": "user", "content": "What's 1+1?"}, {"role": "assistant", "content": "2"}
REFT = {"solution": "answer_cot", "answer": "answer_value"}
TAL = REFT | {"question": "problem", "options": "answer_option_list", "solution": "answer_analysis"}


@pytest.fixture
def imported(importer):
    return lambda uri, **settings: importer.dataset(uri, type="solutions", **settings)


@pytest.fixture
def read(importer, imported):
    return lambda uri, **settings: importer.solutions(imported(uri, **settings))


def in_parts(turn):
    text = turn["content"]
    return turn | {"content": [{"type": "text", "text": part} for part in (text[:7], text[7:])]}


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [USER, REPLY | {"tool_calls": None, "weight": 1}], "images": []},
        {"conversations": [{"from": "human", "value": USER["content"]}, {"from": "gpt", "value": 2}]},
        {"Messages": [{"Role": "System", "content": ""}, USER | {"role": "USER"}, REPLY]},
        {"messages": [in_parts(USER), in_parts(REPLY)]},
        {"messages": {"role": ["user", "assistant"], "content": [USER["content"], "2"]}},
    ],
)
def test_conversations_read_alike_however_they_were_saved(importer, read, row):
    assert read(importer.jsonl(row)) == [{"messages": [USER, REPLY]}]


def test_conversations_in_other_formats(importer, read):
    text, turns = io.StringIO(), [USER, REPLY]
    csv.writer(text).writerows([["id", "chat"], [1, json.dumps(turns)], [2, repr(turns)]])
    importer.write("data/a.csv", text.getvalue())
    importer.write("data/b.json", json.dumps({"chat": turns}))
    table = pyarrow.table({"chat": [[USER | {"name": "me"}, REPLY]]})
    pyarrow.parquet.write_table(table, importer.folder / "data/c.parquet")
    assert read("data", fields={"messages": "chat"}) == [{"messages": turns}] * 4


def test_a_file_may_mix_rows_and_keeps_system_and_tool_turns(importer, read):
    turns, plain = [USER, REPLY, {"role": "tool", "content": "2"}, REPLY], {"question": "q", "solution": "s"}
    name = importer.jsonl({"system": "Be brief.", "messages": turns}, plain | {"messages": None, "answer": 1})
    assert read(name) == [{"messages": [{"role": "system", "content": "Be brief."}, *turns]}, plain]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"messages": [USER]}, "no assistant turn"),
        ({"messages": [REPLY, USER]}, "no user turn"),
        ({"messages": [USER, REPLY | {"content": " "}]}, "turn 2 of column 'messages', the assistant's"),
        ({"messages": [USER, REPLY | {"content": None, "tool_calls": [{"id": 1}]}]}, "has tool_calls"),
        ({"messages": [USER, {"from": "function_call", "value": "{}"}, REPLY]}, "is a function_call"),
        ({"messages": [USER, REPLY | {"reasoning_content": "Hmm."}]}, "has reasoning_content"),
        ({"messages": [USER, REPLY | {"weight": 0}]}, "marked as not for training"),
        ({"messages": [USER | {"content": [{"type": "image_url"}]}, REPLY]}, "part of type 'image_url'"),
        ({"question": "q", "solution": "s", "image": "a.png"}, "column 'image' is not empty"),
        ({"question": "q", "solution": ""}, "column 'solution' has no solution"),
        ({"solution": "s"}, "column 'question' has no question"),
    ],
)
def test_what_cannot_be_trained_on_is_refused_or_counted(importer, imported, row, words):
    name = importer.jsonl({"messages": [USER, REPLY]}, row)
    message = importer.refusal(imported(name))
    assert words in message and "line 2" in message and "spec.skipIncomplete" in message
    result = imported(name, skipIncomplete=True)
    assert result.metrics == {"rows": 1, "skipped": 1} and "line 2" in result.warnings[0]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"messages": '[{"role": "user", "content": "\\sqrt'}, "must hold a list of turns"),
        ({"messages": ["hello"]}, "turn 1 of column 'messages' must be an object"),
        ({"messages": [USER, REPLY | {"role": "teacher"}]}, "has the role 'teacher'"),
        ({"question": "q", "response": "s"}, "no column 'solution'. The columns are 'question', 'response'"),
    ],
)
def test_a_malformed_row_is_never_skipped(importer, imported, row, words):
    assert words in importer.refusal(imported(importer.jsonl(row), skipIncomplete=True))


@pytest.mark.parametrize(
    ("solution", "ending"),
    [
        ("x = 1 + 1", "\nThe answer is $\\boxed{2}$."),
        ("import duty is 1 + 1", "\nThe answer is $\\boxed{2}$."),
        ("```python\nprint(2)\n```\n```output\n2\n```", "\nThe answer is $\\boxed{2}$."),
        ("So \\boxed {2}.", ""),
        ("def solution():\n    return 2", ""),
        ("Add them:\n```python\nprint(1 + 1)\n```", ""),
    ],
)
def test_only_prose_with_no_box_gains_one(solution, ending):
    assert with_boxed_answer(solution, "$2$", "1+1?") == solution + ending


def test_a_conversation_is_ended_in_its_own_language(importer, read):
    name = importer.jsonl({"messages": [USER | {"content": "一加一？"}, REPLY], "gt": 2.0})
    assert read(name, fields={"answer": "gt"})[0]["messages"][1]["content"] == "2\n答案是 $\\boxed{2}$。"


@pytest.mark.parametrize(
    "options",
    [
        ["x", 4],
        ["A. x", "B. 4"],
        "A. x\nB. 4",
        '["x", "4"]',
        {"A": "x", "B": 4},
        {"label": ["A", "B"], "text": ["x", "4"]},
        [[{"aoVal": "A", "content": "x "}], [{"aoVal": "B", "content": "4"}]],
    ],
)
def test_context_and_options_join_the_question(importer, read, options):
    name = importer.jsonl({"body": "b", "question": "q", "choices": options, "solution": "s", "answer": "A"})
    fields = {"context": "body", "options": "choices"}
    (problem,), (solution,) = (
        importer.problems(importer.dataset(name, fields=fields)),
        read(name, fields=fields),
    )
    assert problem["question"] == solution["question"] == "b\nq\nA. x\nB. 4"


def test_a_seeded_slice_keeps_every_solution_and_meets_the_problems_exactly(importer, read):
    ways = {number: ("", "one", "two", "two")[: 1 + number % 4] for number in range(40)}
    rows = [{"question": f"q{at}", "solution": way, "answer": at} for at in ways for way in ways[at]]
    name, settings = importer.jsonl(*rows), {"skipIncomplete": True, "select": {"seed": 3, "take": 25}}
    later = {
        one["question"] for one in importer.problems(importer.dataset(name, select={"seed": 3, "skip": 25}))
    }
    solutions = read(name, **settings)
    expected = {
        (row["question"], row["solution"]) for row in rows if row["solution"] and row["question"] not in later
    }
    assert sorted((one["question"], one["solution"]) for one in solutions) == sorted(expected)
    assert read(importer.jsonl(*rows[::-1]), **settings) == solutions


@pytest.mark.parametrize(
    ("name", "settings", "rows", "first_ends"),
    [
        ("sft/cot_en_reft", {"fields": REFT}, 3076, "\nThe answer is $\\boxed{203}$."),
        ("sft/pot_en_reft", {"fields": REFT}, 3043, "return result"),
        ("sft/cot_en_tal_scq5k", {"fields": TAL}, 3000, "\nThe answer is $\\boxed{A}$."),
        ("sft/cot_zh_tal_scq5k", {"fields": TAL}, 3000, "\n答案是 $\\boxed{B}$。"),
        ("sft/tir_tora_examples", {}, 30, "```output\n2\n```\nThe answer is $\\boxed{2}$."),
        ("benchmarks/gsm8k_train", {"preset": "gsm8k"}, 7473, "April and May.\nThe answer is $\\boxed{72}$."),
        ("benchmarks/math_test", {"preset": "math"}, 5000, "$\\boxed{2}$ vertical asymptotes."),
    ],
)
def test_published_sets_read_as_they_are(read, data_dir, name, settings, rows, first_ends):
    found = read(data_dir / f"{name}.jsonl.gz", **settings)
    texts = [row.get("solution") or row["messages"][-1]["content"] for row in found]
    assert len(texts) == rows and texts[0].endswith(first_ends)
    assert all(bool(last_boxed(text)) != ("pot" in name) for text in texts)
    assert "gsm8k" not in name or not any("<<" in text or "####" in text for text in texts)
    assert "tal" not in name or all("\nA. " in row["question"] for row in found)
