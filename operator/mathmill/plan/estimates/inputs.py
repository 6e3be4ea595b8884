"""What can be known of a step's inputs, which may not have been made yet."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mathmill.api.base import Json
from mathmill.plan.estimates.shapes import FAMILIES, Shape, shape_of
from mathmill.plan.history import History
from mathmill.plan.kinds.model import IMPORT
from mathmill.plan.steps import Product, Step

FP32 = 4
_START_ROLES = ("policy", "model", "previous")
_WEIGHT_FILES = (".safetensors", ".bin")


class Files(NamedTuple):
    sizes: Mapping[str, int]
    config: Json
    """Empty, unless they are a model's."""


class UnknownModelError(Exception):
    def __init__(self, label: str, *, has_config: bool) -> None:
        self.label, self.has_config = label, has_config


@dataclass(frozen=True)
class Model:
    shape: Shape
    parameters: int
    weight_bytes: int
    other_bytes: int
    """Of its tokenizer and config."""

    @property
    def stored_bytes(self) -> int:
        return self.weight_bytes + self.other_bytes

    def saved(self, *, as_scorer: bool = False) -> "Model":
        """As a run writes it. A scorer has no output layer."""
        head = self.shape.head_parameters
        drops_head = as_scorer and self.shape.other_parameters >= 2 * head
        shape = replace(self.shape, other_parameters=self.shape.other_parameters - head * drops_head)
        parameters = self.parameters - head * drops_head
        return Model(shape, parameters, FP32 * parameters, self.other_bytes)


@dataclass(frozen=True)
class Inputs:
    history: History
    files_of: Callable[[Product], Files | None]
    """Those in the store or, for a model that is not imported yet, those that it would import."""

    def start_of(self, step: Step) -> Model:
        """The model that a step trains or runs."""
        role, given = next((role, given) for role, given in step.inputs if role in _START_ROLES)
        return self.reward_model(given) if role == "previous" else self.model(given)

    def model(self, product: Product) -> Model:
        step = product.step
        if step and step.type is not IMPORT:
            return self.start_of(step).saved()
        files = self.files_of(product)
        if not (files and (shape := shape_of(files.config))):
            raise UnknownModelError(product.label, has_config=files is not None)
        weights = sum(size for name, size in files.sizes.items() if name.endswith(_WEIGHT_FILES))
        each = 2 if "16" in str(files.config.get("dtype") or files.config.get("torch_dtype")) else FP32
        is_countable = files.config.get("model_type") in FAMILIES or not weights
        counted = shape.parameters if is_countable else weights // each
        parameters = self._recorded(product, "parameters") or counted
        others = sum(files.sizes.values()) - weights
        is_bare = step is not None and step.settings.get("configOnly", False)
        return Model(shape, parameters, 0 if is_bare else weights or each * parameters, others)

    def reward_model(self, product: Product) -> Model:
        return self.model(product).saved(as_scorer=True)

    def stored_bytes(self, products: Iterable[Product]) -> int:
        """Of those that are made."""
        found = (self.files_of(product) for product in products if product.made)
        return sum(sum(files.sizes.values()) for files in found if files)

    def rows(self, datasets: Iterable[Product]) -> int | None:
        """At most. None if one is neither imported nor limited by `select.take`."""
        counts = [self._rows(dataset) for dataset in datasets]
        return sum(counts) if all(counts) else None

    def _rows(self, dataset: Product) -> int:
        if (recorded := self._recorded(dataset, "rows")) or not dataset.step:
            return recorded
        before = [self._rows(given) for role, given in dataset.step.inputs if role == "dataset"]
        return sum(before) or dataset.step.settings.get("select", {}).get("take", 0)

    def _recorded(self, product: Product, metric: str) -> int:
        results = (result for made in product.made for result in self.history.results(made.by))
        return int(next((result.metrics.get(metric, 0) for result in results), 0))
