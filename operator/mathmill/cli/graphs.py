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
    """What is made only on the way, such as a `source`, may serve several resources and takes no name."""
    title = f"{node.kind}/{node.name} {node.output} v{node.version}" if node.version else node.output
    return title if node.share is None else f"{title} ({node.share * 100:.2g}%)"


def _origin(node: Node) -> str | None:
    if node.output != "source":
        return None
    files = node.settings.get("local", {}).get("files", ())
    return f"{node.location}/{files[0]['name']}" if len(files) == 1 else node.location


def _tree(graph: Graph, root: str, *, downstream: bool) -> Tree:
    nodes = {node.id: node for node in graph.nodes}
    roles: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for edge in graph.edges:
        near, far = (edge.source, edge.target) if downstream else (edge.target, edge.source)
        roles[near][far].append(edge.role)

    def label(digest: str) -> str:
        node = nodes[digest]
        title = _title(node) if node.version else _origin(node) or node.output
        return f"{title}  {digest[:19]}" + "  (lost)" * node.lost

    top = Tree(label(root))
    pending = [(root, top)]
    while pending:
        digest, branch = pending.pop()
        # Popped, so that an artifact that is reached twice is opened once.
        for far, names in roles.pop(digest, {}).items():
            pending.append((far, branch.add(f"{'as ' * downstream}{', '.join(names)}: {label(far)}")))
    return top
