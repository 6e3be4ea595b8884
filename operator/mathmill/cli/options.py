"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Manifest files, or folders of them.")]
Target = Annotated[str, typer.Argument(metavar="KIND/NAME")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Used where a manifest names none.")]
OnCluster = Annotated[
    bool, typer.Option("--cluster/--local", envvar="MATHMILL_CLUSTER", help="Use kubectl's current cluster.")
]
Context = Annotated[str | None, typer.Option(help="Use the cluster of this kubectl context.")]
OutputName = Annotated[str | None, typer.Option("--output", help="Which output; by default, the first.")]
Version = Annotated[int | None, typer.Option(help="A numbered version; by default, the current one.")]
