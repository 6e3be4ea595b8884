"""Whether a model was trained on the problems that it is evaluated on."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mathmill.api.source import ResolvedSource
from mathmill.api.step import Artifact, Provenance, TrainingData
from mathmill.store import artifacts
from mathmill.store.artifacts import DamagedArtifactError
from mathmill_workloads.evaluation.wording import QuestionFinder, normalised, words_in
from mathmill_workloads.problems import Problem
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.runtime.journals import rows_in
from mathmill_workloads.sources.pins import COMMIT
from mathmill_workloads.sources.resolve import SOURCE_FILE

# Documents that take more than this are not searched, even if they share a file with a benchmark.
MOST_DOCUMENT_BYTES = 256 << 20


def trained_on(
    context: StepContext, benchmarks: Mapping[str, Sequence[Problem]], *, of_reward_model: bool = False
) -> dict[str, dict[str, int]]:
    """For each benchmark that overlaps: how many of its problems each training data set holds, by label."""
    provenance = context.description.provenance or Provenance(trained_on=[])
    if not (data_sets := provenance.reward_model_trained_on if of_reward_model else provenance.trained_on):
        return {}
    model = "the reward model" if of_reward_model else "the model"
    doubt = f"so {'best@K and weighted@K' if of_reward_model else 'the scores'} may overstate it"
    finder = QuestionFinder(problem.question for problems in benchmarks.values() for problem in problems)
    questions = {
        name: [normalised(words_in(problem.question)) for problem in problems]
        for name, problems in benchmarks.items()
    }
    files = {name: _files(context, provenance.benchmark_sources.get(name)) for name in benchmarks}
    counts: dict[str, dict[str, int]] = {}
    for data in data_sets:
        its_files = _files(context, data.source)
        same_file = [name for name in benchmarks if files[name] & its_files]
        if data.type == "documents" and not same_file:
            continue
        found = _search(context, data, finder)
        if found is None and not same_file:
            context.warn(
                f"unchecked {data.label}",
                f"{data.label}, which {model} was trained on, is gone from the store or damaged, "
                "so it was not checked for the benchmarks' problems",
            )
        for name in benchmarks:
            if count := sum(question in (found or ()) for question in questions[name]):
                counts.setdefault(name, {})[data.label] = count
            elif name in same_file and (found is None or data.is_whole_source):
                context.warn(
                    f"same file {name} {data.label}",
                    f"{model} was pretrained on {data.label}, which was imported from {name}'s own file, "
                    + doubt,
                )
    for name, by_label in counts.items():
        total = len(benchmarks[name])
        shares = ", ".join(f"{count:,} of {total:,} in {label}" for label, count in by_label.items())
        context.warn(
            f"overlap {name} {model}", f"{model} was trained on problems of {name} ({shares}), {doubt}"
        )
    return counts


def _search(context: StepContext, data: TrainingData, finder: QuestionFinder) -> set[str] | None:
    """None if it cannot be searched. A lost data set is not made again for this."""
    if data.artifact is None:
        return None
    with suppress(DamagedArtifactError):
        size = sum(file.size for file in artifacts.listed_files(context.store, data.artifact).values())
        if data.type != "documents" or size <= MOST_DOCUMENT_BYTES:
            with _fetched(context, data.artifact) as folder:
                return finder.found_in(_texts(context, data, folder))
    return None


def _texts(context: StepContext, data: TrainingData, folder: Path) -> Iterator[str]:
    for count, text in enumerate(_documents(folder) if data.type == "documents" else _questions(folder)):
        if count % 1000 == 0:
            context.raise_if_stopping()
            context.report_activity(f"looking for the benchmarks in {data.label}: {count:,} rows")
        yield text


def _questions(folder: Path) -> Iterator[str]:
    for file in folder.glob("*.jsonl"):
        for row in rows_in(file):
            if "messages" in row:
                yield from (turn["content"] for turn in row["messages"] if turn["role"] == "user")
            else:
                yield row["question"]


def _documents(folder: Path) -> Iterator[str]:
    import pyarrow.parquet  # Slow to load, and seldom needed.

    for file in folder.rglob("*.parquet"):
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(1024, columns=["text"]):
            yield from batch["text"].to_pylist()


def _files(context: StepContext, source: Artifact | None) -> set[str]:
    """Each file's address and hash. A commit is no such hash, as it names a whole repository."""
    if source is None:
        return set()
    with suppress(DamagedArtifactError), _fetched(context, source) as folder:
        resolved = ResolvedSource.model_validate_json((folder / SOURCE_FILE).read_bytes())
        addresses = {resolved.uri + file.name for file in resolved.files} if resolved.uri else set()
        return addresses | {file.pin for file in resolved.files if not file.pin.startswith(COMMIT)}
    return set()


@contextmanager
def _fetched(context: StepContext, artifact: Artifact) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=context.scratch) as folder:
        artifacts.expose(context.store, artifact, Path(folder))
        yield Path(folder)
