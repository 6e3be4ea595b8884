"""What a model was trained on, as far back as lineage goes."""

from collections.abc import Iterator
from itertools import compress

from mathmill.api.step import Artifact, DataType, Provenance, TrainingData
from mathmill.plan.history import History, RecordedStep
from mathmill.plan.steps import Made, Step

# The roles through which earlier training reaches a model's weights. A corpus has a `previous` too, but
# none of these leads to a corpus.
_WEIGHTS = ("model", "policy", "reference", "checkpoint", "rollouts", "reward-model", "previous", "labels")


def provenance_of(step: Step, history: History) -> Provenance:
    benchmarks = [given for role, given in step.inputs if role == "benchmark"]
    labels = _labels(history, last={benchmark.label for benchmark in benchmarks})
    sources = (_source(benchmark.made[0], history) for benchmark in benchmarks)

    def behind(role: str) -> dict[str, TrainingData]:
        return {
            dataset.digest: _described(
                data_type, dataset, labels.get(dataset.digest, dataset.digest), history
            )
            for its_role, model in step.inputs
            if its_role == role
            for trained in _training_steps(model.made[0], history)
            for data_type, dataset in _data_of(trained, history)
        }

    data = behind("model")
    further = [one for digest, one in behind("reward-model").items() if digest not in data]
    return Provenance(
        trained_on=list(data.values()),
        reward_model_trained_on=further or None,
        benchmark_sources={
            name: source for name, source in zip(step.settings["names"], sources, strict=True) if source
        },
    )


def _training_steps(model: Made, history: History) -> Iterator[RecordedStep]:
    fingerprints = [model.by]
    for fingerprint in fingerprints:
        yield (step := history.steps[fingerprint])
        earlier = dict.fromkeys(made.by for made in _inputs(step, *_WEIGHTS))
        fingerprints += [one for one in earlier if one not in fingerprints]


def _data_of(step: RecordedStep, history: History) -> Iterator[tuple[DataType, Made]]:
    for problems in _inputs(step, "problems"):
        yield "problems", problems
    for labels in _inputs(step, "labels"):
        # Labels that were sampled or merged lead on to their own problems and labels.
        if _inputs(history.steps[labels.by], "source", "dataset"):
            yield "labels", labels
    for samples in _inputs(step, "samples"):
        yield from (("solutions", one) for one in _inputs(history.steps[samples.by], "solutions"))
    for tokens in compress(_inputs(step, "tokens"), _sources_drawn_on(step)):
        yield from (("documents", one) for one in _inputs(history.steps[tokens.by], "documents"))


def _sources_drawn_on(step: RecordedStep) -> list[bool]:
    """A source of pretraining may have no weight, or only in a stage after the kept checkpoint."""
    begun, start = [], 0
    for stage in step.settings.get("stages", ()):
        if start < step.settings.get("until", start + 1):
            begun.append(stage["weights"])
        start += stage["steps"]
    return [any(weights) for weights in zip(*begun, strict=True)]


def _described(data_type: DataType, dataset: Made, label: str, history: History) -> TrainingData:
    data = TrainingData(label=label, type=data_type, artifact=_held(dataset, history))
    if data_type != "documents":
        return data
    maker = history.steps[dataset.by]
    is_whole = bool(_inputs(maker, "source")) and "select" not in maker.settings
    return data.model_copy(update={"source": _source(dataset, history), "is_whole_source": is_whole})


def _source(dataset: Made, history: History) -> Artifact | None:
    """A mined corpus has none."""
    maker = history.steps[dataset.by]
    for before_decontamination in _inputs(maker, "dataset"):
        return _source(before_decontamination, history)
    return next((_held(source, history) for source in _inputs(maker, "source")), None)


def _labels(history: History, last: set[str]) -> dict[str, str]:
    """By digest. Where Datasets hold the same rows, those in `last` are the least likely to be meant."""
    ranked = []
    for (key, output), digests in history.versions.items():
        for number, digest in enumerate(digests if output in ("dataset", "corpus") else (), 1):
            is_old = history.revisions[key].outputs.get(output) != digest
            ranked.append((is_old, str(key) in last, f"{key} v{number}" if is_old else str(key), digest))
    return {digest: label for *_, label, digest in sorted(ranked, reverse=True)}


def _inputs(step: RecordedStep, *roles: str) -> list[Made]:
    return [Made(digest, by) for role, digest, by in step.inputs if role in roles]


def _held(made: Made, history: History) -> Artifact | None:
    if not history.holds(made.digest):
        return None
    return Artifact(digest=made.digest, key=history.artifacts[made.digest].key)
