"""A round is four steps, so that a change to `keep`, say, neither trains nor scores again."""

from mathmill.api.base import Json, Schema
from mathmill.api.kinds.corpus import CorpusSpec, SelectSettings, TrainSettings
from mathmill.api.validation import Fault, InvalidManifestError
from mathmill.plan.planning import Planning, Recipe
from mathmill.plan.steps import Product, StepType

_RAY = "mathmill_workloads.corpus.ray_nodes:join"
PREPARE = StepType("prepare-pages", "mathmill_workloads.corpus.prepare:run", ("pages",), follower=_RAY)
TRAIN = StepType("train-classifier", "mathmill_workloads.corpus.train:run", ("classifier",), follower=_RAY)
SCORE = StepType("score-pages", "mathmill_workloads.corpus.score:run", ("scores",), follower=_RAY)
SELECT = StepType(
    "select-corpus",
    "mathmill_workloads.corpus.selection:run",
    ("corpus", "domains", "removed"),
    follower=_RAY,
)


def plan(spec: CorpusSpec, planning: Planning) -> dict[str, Product]:
    previous = [planning.input(spec.previous, "corpus")] if spec.previous else []
    selected = planning.recipe(previous[0]) if previous else Recipe()
    trained = planning.recipe(planning.recipe(selected.input("scores")).input("classifier"))
    pages = _pages(spec, planning, selected.input("pages"))
    after = [("previous", corpus) for corpus in previous]

    before = TrainSettings.model_validate(trained.settings)
    paths = sorted({*before.paths, *spec.positives.paths})
    seed = spec.seed if "seed" in spec.model_fields_set else before.seed
    training = TrainSettings(classifier=_over(before.classifier, spec.classifier), paths=paths, seed=seed)
    datasets = trained.inputs_as("seed") + [planning.input(one, "dataset") for one in spec.positives.datasets]
    distinct = {dataset.made[0].digest if dataset.made else dataset.label: dataset for dataset in datasets}
    inputs = [("pages", pages), *(("seed", dataset) for dataset in distinct.values()), *after]
    classifier = planning.step("train", TRAIN, training.stated(), inputs)["classifier"]
    scores = planning.step("score", SCORE, {}, [("pages", pages), ("classifier", classifier)])["scores"]

    earlier = SelectSettings.model_validate(selected.settings)
    benchmarks = dict(zip(earlier.names, selected.inputs_as("benchmark"), strict=True))
    benchmarks |= {one.name: planning.input(one, "dataset") for one in spec.decontaminate}
    selection = SelectSettings(
        keep=spec.keep if "keep" in spec.model_fields_set else earlier.keep,
        strict=spec.strict if "strict" in spec.model_fields_set else earlier.strict,
        discovery=_over(earlier.discovery, spec.discovery),
        paths=paths,
        names=list(benchmarks),
    )
    tokenizer = planning.input(spec.tokenizer, "model") if spec.tokenizer else selected.input("tokenizer")
    inputs = [("pages", pages), ("scores", scores), ("tokenizer", tokenizer), *after]
    inputs += [("benchmark", benchmark) for benchmark in benchmarks.values()]
    made = planning.step("select", SELECT, selection.stated(), inputs) | {
        "pages": pages,
        "classifier": classifier,
    }
    return {name: made[name] for name in spec.outputs}


def _pages(spec: CorpusSpec, planning: Planning, inherited: Product) -> Product:
    if not (spec.crawl or spec.deduplication.model_fields_set):
        return inherited
    prepared = planning.recipe(inherited)
    crawl = planning.input(spec.crawl, "dataset") if spec.crawl else prepared.input("crawl")
    settings: Json = _over(
        type(spec.deduplication).model_validate(prepared.settings), spec.deduplication
    ).stated()
    if crawl.made and not (spec.crawl or crawl.step):
        raise InvalidManifestError(
            [Fault(("spec", "deduplication"), "needs spec.crawl too, since previous is pinned")]
        )
    # A crawl is only listed, so this step opens the source itself.
    place = (crawl.step.location, crawl.step.secret) if crawl.step else (None, None)
    return planning.step("prepare", PREPARE, settings, [("crawl", crawl)], *place)["pages"]


def _over[SchemaT: Schema](inherited: SchemaT, stated: SchemaT) -> SchemaT:
    return inherited.model_copy(update=stated.model_dump(exclude_unset=True, by_alias=False))
