"""Tokenising depends on a tokenizer and not on a model, so every model that has that tokenizer reuses it."""

from mathmill.api.tokens import SolutionSettings, TokenizerSettings
from mathmill.plan.kinds.corpus import PREPARE
from mathmill.plan.planning import Planning
from mathmill.plan.steps import Product, StepType

TOKENIZER = StepType("extract-tokenizer", "mathmill_workloads.tokens.extract:run", ("tokenizer",))
DOCUMENTS = StepType(
    "tokenize-documents", "mathmill_workloads.tokens.documents:run", ("tokens",), follower=PREPARE.follower
)
SOLUTIONS = StepType("tokenize-solutions", "mathmill_workloads.tokens.solutions:run", ("samples",))


def plan_tokenizer(planning: Planning, model: Product, *, for_chat: bool) -> Product:
    settings = TokenizerSettings(for_chat=for_chat).stated()
    return planning.step("tokenizer", TOKENIZER, settings, [("model", model)])["tokenizer"]


def plan_documents(planning: Planning, name: str, tokenizer: Product, source: Product) -> Product:
    return planning.step(name, DOCUMENTS, {}, [("tokenizer", tokenizer), ("documents", source)])["tokens"]


def plan_solutions(
    planning: Planning, name: str, tokenizer: Product, dataset: Product, prompt: str | None
) -> Product:
    inputs = [("tokenizer", tokenizer), ("solutions", dataset)]
    return planning.step(name, SOLUTIONS, SolutionSettings(prompt=prompt).stated(), inputs)["samples"]
