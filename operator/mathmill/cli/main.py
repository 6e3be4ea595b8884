"""The commands and their options. Each imports its own work, so that `--help` is quick."""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mathmill.api.errors import InputError, MathmillError, disk_full_message, is_disk_full
from mathmill.cli.options import Context, Namespace, OnCluster, OutputName, Paths, Target, Version

if TYPE_CHECKING:
    from mathmill.cli.places import Place

EXIT_FAILED, EXIT_BAD_INPUT = 1, 2

app = typer.Typer(
    help="Train and evaluate maths models from manifests, with lineage. State is kept in $MATHMILL_HOME.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write the quickstart manifests and data."""
    from mathmill.cli.quickstart import write_quickstart

    write_quickstart(folder)


@app.command()
def run(paths: Paths, namespace: Namespace = None) -> None:
    """Run manifests on this machine.

    Exits with 0 when done, 1 if a run failed, 2 for bad input, and 130 after Ctrl-C.
    """
    from mathmill.cli.running import run_manifests

    raise typer.Exit(run_manifests(paths, namespace or "default"))


@app.command()
def plan(
    paths: Paths,
    estimates: Annotated[
        bool, typer.Option("--estimates", help="Show GPU memory and disk space even for small runs.")
    ] = False,
    gpu_memory: Annotated[str, typer.Option(metavar="SIZE", help="The memory of each GPU.")] = "80Gi",
    model_config: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="The config.json of a Model that is not imported yet."),
    ] = None,
    namespace: Namespace = None,
    cluster: OnCluster = False,
    context: Context = None,
) -> None:
    """Check manifests, and show what a run would do and whether it would fit."""
    from mathmill.cli.estimates import parse_options
    from mathmill.cli.places import Where
    from mathmill.cli.planning import show_plan

    asked = parse_options(estimates, gpu_memory, model_config or [])
    show_plan(paths, Where(namespace, cluster, context), asked)


@app.command()
def push(paths: Paths, namespace: Namespace = None, context: Context = None) -> None:
    """Upload local sources to a cluster's store, and print the manifests to apply."""
    from mathmill.cli.places import Where
    from mathmill.cli.pushing import push_manifests

    push_manifests(paths, Where(namespace, True, context))


@app.command()
def get(
    target: Annotated[str | None, typer.Argument(metavar="[KIND[/NAME]]")] = None,
    form: Annotated[Literal["table", "json", "yaml"], typer.Option("--format", "-o")] = "table",
    namespace: Namespace = None,
    cluster: OnCluster = False,
    context: Context = None,
) -> None:
    """Show resources with their status."""
    from mathmill.cli.resources import show_resources

    with _place(namespace, cluster, context) as place:
        show_resources(target, form, place)


@app.command()
def logs(
    target: Target, namespace: Namespace = None, cluster: OnCluster = False, context: Context = None
) -> None:
    """Print the logs of a resource's steps."""
    from mathmill.cli.results import show_logs

    with _place(namespace, cluster, context) as place:
        show_logs(target, place)


@app.command()
def pull(
    target: Target,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    output: OutputName = None,
    version: Version = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files in DIR that differ.")] = False,
    namespace: Namespace = None,
    cluster: OnCluster = False,
    context: Context = None,
) -> None:
    """Copy an output's files into a folder."""
    from mathmill.cli.results import pull_output

    with _place(namespace, cluster, context) as place:
        pull_output(target, folder, output, version, place, force=force)


@app.command()
def lineage(
    target: Target,
    downstream: Annotated[bool, typer.Option("--downstream", help="Show what it went into.")] = False,
    form: Annotated[Literal["tree", "json", "mermaid"], typer.Option("--format", "-o")] = "tree",
    output: OutputName = None,
    version: Version = None,
    namespace: Namespace = None,
    cluster: OnCluster = False,
    context: Context = None,
) -> None:
    """Show what a result was made from."""
    from mathmill.cli.results import show_lineage

    with _place(namespace, cluster, context) as place:
        show_lineage(target, form, output, version, place, downstream=downstream)


@app.command()
def compare(
    targets: Annotated[list[str], typer.Argument(metavar="EvalRun/NAME[:step-N][@vN]...")],
    form: Annotated[Literal["table", "json"], typer.Option("--format", "-o")] = "table",
    namespace: Namespace = None,
    cluster: OnCluster = False,
    context: Context = None,
) -> None:
    """Show evaluations side by side, with paired differences from the first."""
    from mathmill.cli.comparing import show_comparison

    with _place(namespace, cluster, context) as place:
        show_comparison(targets, form, place)


@app.command()
def grade(
    file: Annotated[
        Path, typer.Argument(help="JSON Lines with `answer` and `response`; - is standard input.")
    ],
    strict: Annotated[
        bool, typer.Option("--strict", help="Accept only a boxed answer, as rewards do.")
    ] = False,
) -> None:
    """Grade responses: a line of {correct, extracted} for each."""
    from mathmill.cli.grading import grade_file

    grade_file(file, strict=strict)


@app.command()
def extract(
    archives: Annotated[
        list[Path],
        typer.Argument(metavar="WARC...", help="WARC or WET files, plain or gzipped; - is standard input."),
    ],
) -> None:
    """Preview text extraction: a line of {url, text} for each page."""
    from mathmill.cli.extracting import extract_archives

    extract_archives(archives)


def _place(namespace: str | None, cluster: bool, context: str | None) -> "AbstractContextManager[Place]":
    from mathmill.cli.places import Where, opened

    return opened(Where(namespace, cluster, context))


def main() -> None:
    try:
        app(prog_name="mathmill")
    except (MathmillError, OSError) as error:
        print(f"error: {_message(error)}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED)


def _message(error: MathmillError | OSError) -> str:
    file = getattr(error, "filename", None)
    if is_disk_full(error):
        return disk_full_message(file or os.environ.get("MATHMILL_HOME") or "~/.mathmill")
    return f"{file}: {error.strerror}" if isinstance(error, OSError) and file else str(error)
