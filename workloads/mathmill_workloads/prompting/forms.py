"""How a kind of problem is put to a model: the wording, the examples, and where an answer ends."""

from dataclasses import dataclass, field

from mathmill.api.generation import QUESTION, Mode
from mathmill_workloads.models.tokenizer import Messages
from mathmill_workloads.problems import Problem
from mathmill_workloads.proofs import PROOF_PROMPT

Examples = list[tuple[str, str]]

ENGLISH_PROMPT = "{question}\nReason step by step, and give the final answer in \\boxed{}."
CHINESE_PROMPT = "{question}\n请一步一步推理，并把最终答案写在 \\boxed{} 中。"
_INSTRUCTIONS: dict[tuple[Mode, str], str] = {
    ("cot", "en"): ENGLISH_PROMPT,
    ("cot", "zh"): CHINESE_PROMPT,
    ("pot", "en"): "{question}\nWrite a Python program, in a ```python block, that prints only the answer.",
    ("pot", "zh"): "{question}\n请在 ```python 代码块中写一个只输出答案的 Python 程序。",
    ("tools", "en"): (
        "{question}\nReason step by step, with Python where it helps: end each ```python block, then open an "
        "```output block, and its result will appear. Give the final answer in \\boxed{}."
    ),
    ("tools", "zh"): (
        "{question}\n请一步一步推理，可以使用 Python：写完 ```python 代码块后写下 ```output，"
        "运行结果就会出现。请把最终答案写在 \\boxed{} 中。"
    ),
}
_CHOICE = {"en": " The answer is an option's letter.", "zh": "答案为选项的字母。"}
_CODE_PROMPT = "{question}\nWrite the whole Python function, in a ```python block."
# For a base model, which follows examples rather than instructions.
_EXERCISE = {"en": "Question: {question}\nAnswer:", "zh": "问题：{question}\n解答："}
_AFTER_A_FUNCTION = ("\ndef ", "\nclass ", "\nif ", "\nprint(", "\n#")


@dataclass(frozen=True)
class Form:
    prompt: str
    """Holds `{question}`."""
    preamble: str = ""
    """A base model's examples, which go before the prompt."""
    messages: Messages = field(default_factory=list)
    """A chat model's examples."""
    stops: tuple[str, ...] = ()


def form_for(problem: Problem, mode: Mode, prompt: str | None, examples: Examples, *, is_chat: bool) -> Form:
    if is_chat:
        prompt = prompt or _instruction(problem, mode)
        messages = []
        for asked, solved in examples:
            messages.append({"role": "user", "content": prompt.replace(QUESTION, asked)})
            messages.append({"role": "assistant", "content": solved})
        return Form(prompt, messages=messages)
    if examples:
        prompt = prompt or _EXERCISE[problem.language]
        preamble = "".join(_solved(prompt.replace(QUESTION, asked), solved) for asked, solved in examples)
        return Form(prompt, preamble, stops=_where_another_begins(prompt, examples))
    if problem.answer_type == "code" and problem.starter and not prompt:
        return Form(QUESTION, stops=_AFTER_A_FUNCTION)
    return Form(prompt or _instruction(problem, mode))


def _instruction(problem: Problem, mode: Mode) -> str:
    if problem.answer_type in ("code", "proof"):
        return _CODE_PROMPT if problem.answer_type == "code" else PROOF_PROMPT
    return _INSTRUCTIONS[mode, problem.language] + _CHOICE[problem.language] * (
        problem.answer_type == "choice"
    )


def _solved(posed: str, solution: str) -> str:
    gap = "" if posed[-1].isspace() else "\n" if solution.startswith("```") else " " * posed[-1].isascii()
    return f"{posed}{gap}{solution}\n\n"


def _where_another_begins(prompt: str, examples: Examples) -> tuple[str, ...]:
    if heading := prompt.partition(QUESTION)[0].strip():
        return (f"\n{heading.splitlines()[0]}",)
    if not any("\n\n" in solution for _, solution in examples):
        return ("\n\n",)
    # By then the model has made up a question, but no answer to it.
    ending = prompt.rpartition(QUESTION)[2].rstrip()
    return (ending,) if ending else ()
