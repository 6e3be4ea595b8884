"""Problems, posed to a model as tokens."""

from collections.abc import Callable, Sequence
from itertools import groupby

from mathmill.api.base import Json
from mathmill.api.errors import InputError
from mathmill.api.generation import QUESTION, Mode
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.problems import Problem, read_problems
from mathmill_workloads.prompting.forms import Examples, Form, form_for
from mathmill_workloads.runtime.context import Input

_CHECKED_AT_ONCE = 1024


class Prompter:
    def __init__(
        self,
        model: ModelFolder,
        prompt: str | None,
        max_tokens: int,
        mode: Mode,
        examples_for: Callable[[Problem], Examples] = lambda _: [],
        stops: Sequence[str] = (),
        *,
        may_chat: bool = True,
    ) -> None:
        self._model, self._prompt, self._examples_for, self._stops = model, prompt, examples_for, stops
        self._forms: dict[str, Form] = {}
        self.tokenizer = model.tokenizer if may_chat else model.tokenizer.without_template()
        self.max_tokens, self.mode = max_tokens, mode
        # The longest prompt that has been checked, with its output.
        self.longest = 0

    @property
    def stops(self) -> tuple[str, ...]:
        """The strings that end an output, for the problems that have been read."""
        return tuple(
            dict.fromkeys([*self._stops, *(stop for form in self._forms.values() for stop in form.stops)])
        )

    def encode(self, problems: Sequence[Problem]) -> list[Tokens]:
        encoded = []
        for form, alike in groupby(problems, self._form):
            prompts = [form.preamble + form.prompt] * len(
                questions := [problem.question for problem in alike]
            )
            encoded += self.tokenizer.encode_prompts(prompts, questions, form.messages)
        return encoded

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
                        "Shorten the prompt or its examples, or lower maxTokens"
                    )
        return problems

    def protocol(self) -> Json:
        """The very text that each kind of problem is put in."""
        prompts = {
            kind: self.tokenizer.as_turns([form.preamble + form.prompt], form.messages)[0]
            for kind, form in self._forms.items()
        }
        return {"prompts": prompts, "stop": list(self.stops)}

    def _form(self, problem: Problem) -> Form:
        if (kind := f"{problem.answer_type}/{problem.language}") not in self._forms:
            examples = self._examples_for(problem)
            for text in (text for example in examples for text in example):
                if QUESTION in text or self.tokenizer.special.search(text):
                    raise InputError(f"an example spells out {QUESTION} or a special token: {text[:60]!r}…")
            form = form_for(problem, self.mode, self._prompt, examples, is_chat=self.tokenizer.is_chat)
            if form.preamble and not (form.stops or self._stops):
                raise InputError(
                    "nothing marks where an example ends. Add words to spec.prompt, or set sampling.stop"
                )
            self._forms[kind] = form
        return self._forms[kind]
