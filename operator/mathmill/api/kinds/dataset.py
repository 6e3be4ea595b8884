from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from mathmill.api.base import Schema, Text, cluster_rules
from mathmill.api.resource import Needs, Reference
from mathmill.api.source import ImportSpec

Preset = Literal[
    "gsm8k",
    "math",
    "cmath",
    "ocw",
    "sat",
    "mmlu",
    "mgsm",
    "gaokao-mathcloze",
    "gaokao-mathqa",
    "bbh",
    "humaneval",
    "mbpp",
    "minif2f",
    "svamp",
    "asdiv",
    "mawps",
]

_ONLY_FOR_QUESTIONS = (
    "!(self.type in ['documents', 'crawl']) || !has(self.preset) && !self.?select.?seed.hasValue()",
    "preset and select.seed are only for type: problems, solutions or labels",
)
_PRESET_OF_LABELS = (
    "!has(self.preset) || (self.preset == 'processbench') == (self.type == 'labels')",
    "preset: processbench is only for type: labels, which takes no other preset",
)
_NOT_FOR_CRAWLS = (
    "self.type != 'crawl' || size(self.?decontaminate.orValue([])) == 0",
    "decontaminate is not for type: crawl. Set it on the CorpusIteration that mines the crawl",
)


class Fields(Schema):
    """The file's name for each of our columns. Unset ones take the preset's name, or our own."""

    question: Text | None = None
    """The column with the question."""
    context: Text | None = None
    """A column with text that goes before the question."""
    options: Text | None = None
    """A column with multiple-choice options, which go after the question."""
    answer: Text | None = None
    """The column with the final answer. In `solutions`, it is boxed at the end of those that have no box."""
    solution: Text | None = None
    """The column with a worked solution, which is optional in `problems`."""
    messages: Text | None = None
    """In `solutions`: the column with a conversation, in place of a question and a solution."""
    steps: Text | None = None
    """In `labels`: the column with a solution as a list of steps, in place of `solution`."""
    labels: Text | None = None
    """In `labels`: the column with a list that says whether each step is good."""
    first_error: Text | None = None
    """In `labels`: the column with the first wrong step, counted from 0, or -1 if there is none."""
    correct: Text | None = None
    """In `labels`: the column that says whether the final answer is right."""
    text: Text | None = None
    """The column with a document's or a page's text."""
    url: Text | None = None
    """The column with its address, which only a crawl must have."""


class Select(Schema):
    """A slice of the rows or, of a crawl, the files."""

    seed: NonNegativeInt | None = None
    """Counts distinct questions instead of rows, in a seeded order, so that slices never overlap."""
    skip: NonNegativeInt = 0
    """Rows to pass over."""
    take: PositiveInt | None = None
    """Rows to keep; by default, all that remain."""


class DatasetSettings(Schema):
    """The settings of the `import` step."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_ONLY_FOR_QUESTIONS, _PRESET_OF_LABELS))

    type: Literal["problems", "solutions", "labels", "documents", "crawl"]
    """`problems` have final answers, `solutions` worked ones, `labels` marked ones. A `crawl` is archives."""
    preset: Literal[Preset, "processbench"] | None = None
    """Reads a published data set's files as they are."""
    fields: Fields = Fields()
    """Maps our columns to the file's."""
    select: Select = Select()
    """Keeps a slice of the rows."""
    format: Literal["jsonl", "json", "csv", "parquet"] | None = None
    """The files' format, where their names do not say."""
    skip_incomplete: bool = False
    """Leaves out rows with no question, answer, solution, label or text, with a warning, and goes on."""
    decimal_comma: bool | None = None
    """Whether the answer `3,5` means 3.5. If unset, it does only in a CSV file with semicolons."""
    paths_root: Annotated[str, Field(pattern=r"^(https|s3)://[^@?]+$")] | None = None
    """For a crawl: the `https://` or `s3://` address that the lines of its `.paths` files start from."""

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        if self.type in ("documents", "crawl") and (self.preset or self.select.seed is not None):
            raise ValueError(_ONLY_FOR_QUESTIONS[1])
        if self.preset and (self.preset == "processbench") != (self.type == "labels"):
            raise ValueError(_PRESET_OF_LABELS[1])
        return self


class DecontaminateSettings(Schema):
    """The settings of the `decontaminate` step."""

    type: Literal["problems", "solutions", "labels", "documents"]
    strict: bool = False
    names: list[str]
    """The benchmarks' names, which `removed` holds and the fingerprint must therefore hash."""


class DatasetSpec(DatasetSettings, ImportSpec):
    """Imports problems, solutions, labels or documents from JSON, Parquet or CSV files, or lists a crawl."""

    model_config = ConfigDict(
        json_schema_extra=cluster_rules(_ONLY_FOR_QUESTIONS, _PRESET_OF_LABELS, _NOT_FOR_CRAWLS)
    )

    kind = "Dataset"
    outputs = ("dataset", "removed")

    decontaminate: Annotated[list[Reference], Needs("dataset", "problems")] = []
    """Benchmarks. Rows that hold their questions or solutions go to the output `removed` instead."""
    strict: bool = False
    """Also removes rows that share only a stock phrase or a run of bare numbers with a benchmark."""

    @model_validator(mode="after")
    def _can_be_decontaminated(self) -> Self:
        if self.type == "crawl" and self.decontaminate:
            raise ValueError(_NOT_FOR_CRAWLS[1])
        return self

    @property
    def source_kind(self) -> str:
        return "Crawl" if self.type == "crawl" else self.kind
