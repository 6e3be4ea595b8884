"""Problems, posed to a model as prompts."""

from collections.abc import Sequence

from mathmill.api.errors import InputError
from mathmill_workloads.imports.endings import HAN
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.problems import Problem, read_problems
from mathmill_workloads.runtime.context import Input

ENGLISH_PROMPT = "{question}\nReason step by step, and give the final answer in \\boxed{}."
CHINESE_PROMPT = "{question}\n请一步一步推理，并把最终答案写在 \\boxed{} 中。"
_CHECKED_AT_ONCE = 1024


class Prompter:
    def __init__(self, model: ModelFolder, prompt: str | None, max_tokens: int) -> None:
        self._model = model
        self._prompt = prompt
        self.tokenizer = model.tokenizer
        self.max_tokens = max_tokens
        # The longest prompt that has been checked, with its output.
        self.longest = 0

    def encode(self, problems: Sequence[Problem]) -> list[Tokens]:
        questions = [problem.question for problem in problems]
        prompts = [
            self._prompt or (CHINESE_PROMPT if HAN.search(one) else ENGLISH_PROMPT) for one in questions
        ]
        return self.tokenizer.encode_prompts(prompts, questions)

    def read(self, dataset: Input) -> list[Problem]:
        """A data set's problems, each checked to fit the model before any work starts."""
        problems, limit = read_problems(dataset), self._model.context_length
        for start in range(0, len(problems), _CHECKED_AT_ONCE):
            for index, prompt in enumerate(self.encode(problems[start : start + _CHECKED_AT_ONCE]), start):
                self.longest = max(self.longest, len(prompt) + self.max_tokens)
                if limit and self.longest > limit:
                    place = f"problem {index + 1} of {dataset.label} ({problems[index].question[:40]!r}…)"
                    raise InputError(
                        f"{place} is too long for {self._model.label}: a prompt of {len(prompt)} tokens plus "
                        f"spec.sampling.maxTokens ({self.max_tokens}) is more than its context of {limit}. "
                        "Shorten the prompt, or lower maxTokens"
                    )
        return problems
