"""Lineage as a tree, as JSON or as a Mermaid chart."""

from collections import defaultdict

from rich.tree import Tree

from mathmill.cli.text import console
from mathmill.lineage.graph import Graph, Node


def print_graph(graph: Graph, roots: list[str], form: str, *, downstream: bool) -> None:
    if form == "json":
        print(graph.model_dump_json(indent=2))
    elif form == "mermaid":
        names = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}
        print("flowchart LR")
        for node in graph.nodes:
            print(f'  {names[node.id]}["{_title(node)}"]')
        for edge in graph.edges:
            print(f"  {names[edge.source]} -->|{edge.role}| {names[edge.target]}")
    else:
        for root in roots:
            console().print(_tree(graph, root, downstream=downstream))


def _title(node: Node) -> str:
    return f"{node.kind}/{node.name} {node.output}" + (f" v{node.version}" if node.version else "")


def _tree(graph: Graph, root: str, *, downstream: bool) -> Tree:
    nodes = {node.id: node for node in graph.nodes}
    roles: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for edge in graph.edges:
        near, far = (edge.source, edge.target) if downstream else (edge.target, edge.source)
        roles[near][far].append(edge.role)

    def label(digest: str) -> str:
        node = nodes[digest]
        notes = [
            digest[:19],
            node.location if node.output == "source" else None,
            "(lost)" if node.lost else None,
        ]
        return "  ".join([_title(node), *filter(None, notes)])

    top = Tree(label(root))
    pending = [(root, top)]
    while pending:
        digest, branch = pending.pop()
        # Popped, so that an artifact that is reached twice is opened once.
        for far, names in roles.pop(digest, {}).items():
            pending.append((far, branch.add(f"{'as ' * downstream}{', '.join(names)}: {label(far)}")))
    return top
