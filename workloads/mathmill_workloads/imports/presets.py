"""The layout of each published data set."""

from dataclasses import replace

from mathmill.api.kinds.dataset import DatasetSettings, Preset
from mathmill_workloads.imports import published, published_code
from mathmill_workloads.imports.layout import Layout

_SOLUTION, _SUBJECT = {"solution": ("solution",)}, {"subject": ("subject",)}

PRESETS: dict[Preset, Layout] = {
    "gsm8k": Layout(answer_follows="####", has_calculator_notes=True),
    "math": Layout(
        question="problem",
        boxed_in="solution",
        extras={**_SOLUTION, "level": ("level", "difficulty"), "subject": ("subject", "type")},
        has_empty_answers=True,
    ),
    "cmath": Layout(answer="golden"),
    "ocw": Layout(question="problem", extras=_SOLUTION, rewrite=published.ocw, fixed={"tolerance": "0.01"}),
    "sat": Layout(options="options", rewrite=published.sat),
    "mmlu": Layout(
        options="options",
        extras={"subject": ("subject", "topic")},
        rewrite=published.mmlu,
        rewrite_reads=("choices",),
    ),
    "mgsm": Layout(rewrite=published.mgsm, rewrite_reads=("messages", "answer_number")),
    "gaokao-mathcloze": Layout(
        rewrite=published.gaokao_cloze, verbatim=("blanks",), fixed={"language": "zh"}
    ),
    "gaokao-mathqa": Layout(
        options="options", answer="label", rewrite=published.gaokao_choice, fixed={"language": "zh"}
    ),
    "bbh": Layout(
        question="input",
        answer="target",
        extras=_SUBJECT,
        rewrite=published.bbh,
        verbatim=("answerType",),
        subject_in_name_after="bbh_",
    ),
    "humaneval": Layout(
        question="prompt",
        extras=_SOLUTION,
        rewrite=published_code.humaneval,
        rewrite_reads=("canonical_solution", "test", "entry_point"),
        verbatim=("starter", "tests"),
        fixed={"answerType": "code", "language": "en"},
    ),
    "mbpp": Layout(
        extras=_SOLUTION,
        rewrite=published_code.mbpp_test,
        rewrite_reads=("task_id", "text", "prompt", "code", "test_list", "test_setup_code", "test_imports"),
        needs="a task_id from 11 to 510, which is MBPP's test split",
        verbatim=("tests",),
        fixed={"answerType": "code", "language": "en"},
    ),
    "minif2f": Layout(
        extras=_SUBJECT,
        rewrite=published_code.minif2f,
        rewrite_reads=("problem_name", "informal_statement", "informal_proof", "formal_statement", "header"),
        verbatim=("starter", "header"),
        fixed={"answerType": "proof", "language": "en"},
    ),
    "svamp": Layout(context="Body", extras={"subject": ("Type",)}),
    "asdiv": Layout(
        context="body",
        extras={"level": ("grade",), "subject": ("solution_type",)},
        rewrite=published.asdiv,
        verbatim=("answerType",),
    ),
    "mawps": Layout(question="input", answer="target", extras=_SUBJECT, subject_in_name_after="mawps_"),
}
_PROCESSBENCH = Layout(
    question="problem", extras={"firstError": ("label",), "correct": ("final_answer_correct",)}
)


def layout_of(settings: DatasetSettings) -> Layout:
    layout, fields = Layout(extras=_SOLUTION), settings.fields
    if settings.preset:
        layout = _PROCESSBENCH if settings.preset == "processbench" else PRESETS[settings.preset]
    if (settings.preset, settings.type) == ("mbpp", "solutions"):
        outside = "a task_id outside 11 to 510, which is MBPP's test split"
        layout = replace(layout, rewrite=published_code.mbpp_training, needs=outside)
    if fields.solution:
        layout = replace(layout, extras={**layout.extras, "solution": (fields.solution,)})
    if fields.question:
        layout = replace(layout, question=fields.question)
    if fields.answer:
        layout = replace(layout, answer=fields.answer, boxed_in=None)
    return replace(layout, context=fields.context or layout.context, options=fields.options or layout.options)
