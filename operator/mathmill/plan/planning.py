"""What a kind's plan is written with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from mathmill.api.base import Json, Metrics, Schema
from mathmill.api.resource import Key, Reference, Resource
from mathmill.api.source import ResolvedSource
from mathmill.plan.history import History
from mathmill.plan.steps import Made, Product, Step, StepType


@dataclass(frozen=True)
class LocalSource:
    root: str
    resolved: ResolvedSource


@dataclass(frozen=True)
class Recipe:
    """What an artifact is made from."""

    settings: Json = field(default_factory=dict)
    inputs: Sequence[tuple[str, Product]] = ()
    unknown: Product = field(default=Product(""))
    """Stands for each input, until the recipe is known."""

    def inputs_as(self, role: str) -> list[Product]:
        return [given for its_role, given in self.inputs if its_role == role]

    def input(self, role: str) -> Product:
        return next(iter(self.inputs_as(role)), self.unknown)


@dataclass
class Planning:
    """A kind's `plan(spec, planning)` calls `step` for each of its steps, and returns its outputs."""

    resource: Resource
    history: History
    products: Mapping[tuple[Reference, str], Product]
    local_source: LocalSource | None
    outputs_of: Mapping[Key, Mapping[str, Product]]
    """Every output of each resource that it refers to, if that exists and is valid."""
    steps: list[Step] = field(default_factory=list)
    headline: Metrics = field(default_factory=dict)
    """For status to show when no step has figures of its own."""

    def input(self, reference: Reference, output: str) -> Product:
        return self.products[reference, output]

    def recipe(self, artifact: Product) -> Recipe:
        """From the current plan that makes it or, for an earlier one that is pinned, from lineage."""
        if artifact.step:
            return Recipe(artifact.step.settings, artifact.step.inputs)
        if not artifact.made:
            return Recipe(unknown=artifact)
        step = self.history.steps[artifact.made[0].by]
        inputs = [(role, Product(artifact.label, (Made(digest, by),))) for role, digest, by in step.inputs]
        return Recipe(step.settings, inputs)

    def progress_at(self, artifact: Product) -> int | None:
        """How far the step that made it had come. None until it is made."""
        for digest, by in artifact.made[:1]:
            for result in filter(None, (attempt.result for attempt in self.history.attempts[by])):
                if any(made.digest == digest for made in result.outputs.values()):
                    return result.progress.step if result.progress else 0
        return None

    def settings(self, schema: type[Schema]) -> Json:
        """The part of the spec that a settings class describes."""
        spec = self.resource.spec
        return spec.stated(exclude=set(type(spec).model_fields) - set(schema.model_fields))

    def step(
        self,
        name: str,
        step_type: StepType,
        settings: Json,
        inputs: Sequence[tuple[str, Product]] = (),
        location: str | None = None,
        secret: str | None = None,
    ) -> dict[str, Product]:
        spec, key = self.resource.spec, self.resource.key
        step = Step(
            owner=key,
            name=name,
            type=step_type,
            settings=settings,
            seed=spec.seed if step_type.runs_model else 0,
            revision=spec.revision,
            inputs=inputs,
            location=location,
            secret=secret,
            compute=spec.compute.for_step(name, runs_model=step_type.runs_model, is_heavy=step_type.is_heavy),
            retry=spec.retry,
        )
        self._find_results(step)
        self.steps.append(step)
        return {
            output: Product(
                label=str(key),
                made=tuple(
                    dict.fromkeys(Made(result.outputs[output].digest, by) for by, result in step.results)
                ),
                step=step,
                awaits=str(key),
            )
            for output in step_type.outputs
        }

    def _find_results(self, step: Step) -> None:
        choices = list(product(*([made.digest for made in given.made] for _, given in step.inputs)))
        fingerprints = [step.fingerprint_for(digests, step.type.results_version) for digests in choices]
        step.fingerprint = next(iter(fingerprints), None)
        standing = list(dict.fromkeys(fingerprints))
        if outdated := self._outdated_fingerprint(step, choices):
            # It leads, unless it was lost and has been made again.
            is_held = all(
                self.history.holds(one.digest) for one in self.history.results(outdated)[0].outputs.values()
            )
            standing.insert(0 if is_held else len(standing), outdated)
        step.considered = standing
        step.results = [(one, result) for one in standing for result in self.history.results(one)]
        step.outdated = outdated is not None and step.identity == outdated

    def _outdated_fingerprint(self, step: Step, choices: list[tuple[str, ...]]) -> str | None:
        """A result from before a fix stands only for the unedited resource that was already using it."""
        revision = self.history.revisions.get(self.resource.key)
        used = revision.steps.get(step.name, "") if revision else ""
        earlier = product(choices, range(1, step.type.results_version))
        if (
            revision
            and used in (step.fingerprint_for(*pair) for pair in earlier)
            and self.history.results(used)
        ):
            return used if revision.intent == self.resource.spec.intent() else None
        return None
