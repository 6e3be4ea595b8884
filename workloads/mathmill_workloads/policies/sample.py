"""The `sample` step: a fixed model's judged outputs, for RFT and DPO."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from statistics import fmean

from mathmill.api.base import Json, Metrics
from mathmill.api.policies import SampleSettings
from mathmill_workloads.models.tokenizer import Tokenizer
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.solving import Solution
from mathmill_workloads.survey import Solved, Survey

SAMPLER_FILE = "sampler.json"


def run(context: StepContext) -> Metrics:
    with Survey(context, context.settings(SampleSettings), "rollouts") as survey:
        tokenizer = survey.prompter.tokenizer

        def rows_of(chunk: list[Solved]) -> Iterator[Json]:
            for problem, group in chunk:
                outputs = [_row(solution, tokenizer) for solution in group]
                yield {"question": problem.question, "answer": problem.answer, "outputs": outputs}

        rows = survey.run(survey.problems, rows_of)
    if not context.ranks.leads:
        return {}
    (context.output("rollouts") / SAMPLER_FILE).write_text(json.dumps({"vocabulary": tokenizer.vocabulary}))
    return {"accuracy": fmean(output["correct"] for row in rows for output in row["outputs"])}


def _row(solution: Solution, tokenizer: Tokenizer) -> Json:
    output = solution.output
    row = solution.row() | {"tokenIds": output.tokens}
    if not output.from_tools:
        return row
    # The model's turns and the tools', by turns, for a policy with another tokenizer.
    runs = groupby(zip(output.is_written, output.tokens, strict=True), itemgetter(0))
    pieces = tokenizer.decode([tuple(token for _, token in run) for _, run in runs])
    return row | {"fromTools": output.from_tools, "pieces": pieces}
