from mathmill.api.kinds.dataset import DatasetSettings, DatasetSpec, DecontaminateSettings
from mathmill.plan.imports import plan_import
from mathmill.plan.kinds.corpus import SELECT
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

_IMPORTS = {
    "problems": StepType("import-dataset", "mathmill_workloads.imports.dataset:run", ("dataset",)),
    "solutions": StepType("import-solutions", "mathmill_workloads.imports.dataset:run", ("dataset",)),
    "labels": StepType("import-labels", "mathmill_workloads.imports.dataset:run", ("dataset",)),
    "documents": StepType("import-documents", "mathmill_workloads.imports.documents:run", ("dataset",)),
    "crawl": StepType("list-crawl", "mathmill_workloads.imports.crawl:run", ("dataset",)),
}
CLEAN_ROWS = StepType("decontaminate-rows", "mathmill_workloads.corpus.clean_rows:run", DatasetSpec.outputs)
CLEAN_DOCUMENTS = StepType(
    "decontaminate-documents",
    "mathmill_workloads.corpus.clean_documents:run",
    DatasetSpec.outputs,
    follower=SELECT.follower,
)


def plan(spec: DatasetSpec, planning: Planning) -> dict[str, Product]:
    imported = plan_import(spec, planning, _IMPORTS[spec.type], planning.settings(DatasetSettings))
    if spec.type == "crawl" or not spec.decontaminate:
        return imported
    benchmarks = list(dict.fromkeys(spec.decontaminate))
    settings = DecontaminateSettings(
        type=spec.type, strict=spec.strict, names=[one.name for one in benchmarks]
    )
    inputs = [("dataset", imported["dataset"])]
    inputs += [("benchmark", planning.input(one, "dataset")) for one in benchmarks]
    step_type = CLEAN_DOCUMENTS if spec.type == "documents" else CLEAN_ROWS
    return planning.step("decontaminate", step_type, settings.stated(), inputs)
