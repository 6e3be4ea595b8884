"""Writes each kind's CustomResourceDefinition from its schema: `python -m mathmill.kube.definitions DIR`."""

import inspect
import json
import sys
from functools import reduce
from pathlib import Path

import yaml

from mathmill.api.base import Json, Schema
from mathmill.api.kinds import makers, specs
from mathmill.api.resource import KEPT_SUFFIX, Needs, Spec, reference_fields
from mathmill.api.status import Status
from mathmill.api.training import KEPT_OUTPUTS
from mathmill.kube.names import GROUP, VERSION, plural

_COLUMNS = [
    {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
    {"name": "Step", "type": "integer", "jsonPath": ".status.progress.step"},
    {"name": "Total", "type": "integer", "jsonPath": ".status.progress.total"},
    {"name": "ETA", "type": "integer", "jsonPath": ".status.progress.etaSeconds", "priority": 1},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Message", "type": "string", "jsonPath": ".status.message"},
]


def definitions() -> dict[str, str]:
    """YAML, by file name."""
    header = "# Written by `make generate` from the schemas.\n"
    return {
        f"{plural(kind)}.yaml": header
        + yaml.safe_dump(_definition(spec), sort_keys=False, allow_unicode=True)
        for kind, spec in specs().items()
    }


def _definition(spec: type[Spec]) -> Json:
    spec_schema, status_schema = _structural(spec), _structural(Status)
    del status_schema["required"]
    for path, needs in reference_fields(spec):
        field = reduce(lambda node, name: node.get("items", node)["properties"][name], path, spec_schema)
        _narrow_reference(field, needs, spec.kind)
    root = {
        "description": f"{inspect.getdoc(spec)} Outputs: {', '.join(spec.outputs)}.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec_schema,
            # Helm and Flux would read an empty status as ready.
            "status": status_schema | {"default": {"observedGeneration": -1}},
        },
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _COLUMNS,
        "schema": {"openAPIV3Schema": root},
    }
    names = {"kind": spec.kind, "plural": plural(spec.kind), "categories": ["mathmill"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(spec.kind)}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def _narrow_reference(field: Json, needs: Needs, for_kind: str) -> None:
    properties = field.get("items", field)["properties"]
    kinds = makers(needs.output, for_kind) + ([needs.alternative[0]] if needs.alternative else [])
    properties["kind"]["enum"] = kinds
    if needs.output in (*KEPT_OUTPUTS, "reward-model"):
        properties["output"]["pattern"] = f"^{needs.output}({KEPT_SUFFIX})?$"
    else:
        properties["output"]["enum"] = sorted(set(map(needs.output_of, kinds)))


def _structural(schema: type[Schema]) -> Json:
    whole = schema.model_json_schema()
    return _converted(whole, whole.pop("$defs", {}))


def _converted(node: Json, named: Json) -> Json:
    """From JSON Schema to the subset of OpenAPI 3.0 that the API server takes."""
    node = dict(node)
    if choices := node.pop("anyOf", None):
        (node_type,) = (choice for choice in choices if choice != {"type": "null"})
        node = node_type | node
    if reference := node.pop("$ref", None):
        node = named[reference.rpartition("/")[2]] | node
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for bound in ("Minimum", "Maximum"):
        if f"exclusive{bound}" in node:
            node |= {bound.lower(): node[f"exclusive{bound}"], f"exclusive{bound}": True}
    if patterns := node.pop("patternProperties", None):
        (node["additionalProperties"],) = patterns.values()
    if node.get("x-kubernetes-int-or-string") or node.get("x-kubernetes-preserve-unknown-fields"):
        del node["type"]
    # Only described. A stored default would count as stated, and override `compute` in `compute.steps`.
    if (default := node.pop("default", None)) not in (None, "", []) and not isinstance(default, dict):
        node["description"] = f"{node.get('description', '')} Default: {json.dumps(default)}.".lstrip()
    node.pop("title", None)
    for name in ("items", "additionalProperties"):
        if inner := node.pop(name, None):
            node[name] = _converted(inner, named)
    if "properties" in node:
        node["properties"] = {name: _converted(inner, named) for name, inner in node["properties"].items()}
    return dict(json.loads(json.dumps(node, sort_keys=False)))  # Unshared, so that the YAML has no aliases.


if __name__ == "__main__":
    for file_name, text in definitions().items():
        Path(sys.argv[1], file_name).write_text(text)
