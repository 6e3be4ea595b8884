"""Where each published data set keeps the parts of a problem."""

from dataclasses import dataclass, field, replace

from mathmill.api.kinds.dataset import DatasetSettings


@dataclass(frozen=True)
class Layout:
    question: str = "question"
    context: str | None = None
    options: str | None = None
    answer: str = "answer"
    answer_follows: str | None = None
    """The answer column holds a solution, then this mark, then the answer."""
    boxed_in: str | None = None
    """The column whose last box is the answer, in files with no answer column."""
    extras: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Optional parts, and the names that the set's various copies give their columns."""
    has_empty_answers: bool = False
    has_calculator_notes: bool = False

    @property
    def answer_columns(self) -> list[str]:
        return [self.answer, self.boxed_in] if self.boxed_in else [self.answer]

    @property
    def columns(self) -> list[str]:
        return [
            self.question,
            *filter(None, (self.context, self.options)),
            *self.answer_columns,
            *(name for names in self.extras.values() for name in names),
        ]


PRESETS = {
    "gsm8k": Layout(answer_follows="####", has_calculator_notes=True),
    "math": Layout(
        question="problem",
        boxed_in="solution",
        extras={"solution": ("solution",), "level": ("level", "difficulty"), "subject": ("subject", "type")},
        has_empty_answers=True,
    ),
    "cmath": Layout(answer="golden"),
}


def layout_of(settings: DatasetSettings) -> Layout:
    layout = PRESETS[settings.preset] if settings.preset else Layout(extras={"solution": ("solution",)})
    if settings.fields.solution:
        layout = replace(layout, extras=layout.extras | {"solution": (settings.fields.solution,)})
    if settings.fields.question:
        layout = replace(layout, question=settings.fields.question)
    if settings.fields.answer:
        layout = replace(layout, answer=settings.fields.answer, boxed_in=None)
    return replace(layout, context=settings.fields.context, options=settings.fields.options)
