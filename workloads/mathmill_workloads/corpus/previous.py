"""What the round before collected. A corpus's shards are numbered as those of its pages are."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from mathmill.api.base import Json
from mathmill_workloads.corpus.engine import Engine
from mathmill_workloads.corpus.shards import SUMMARY_FILE
from mathmill_workloads.corpus.workspace import Blob, Workspace

# A corpus's folder of the addresses that it kept or removed.
RECALLED = "_recalled"


def pages_digest(engine: Engine) -> str:
    return engine.context.given("pages")[0].artifact.digest


class Previous(NamedTuple):
    summary: Json
    """Empty in a first round."""
    recalled: dict[int, Blob]
    """Its addresses, by shard; none if it mined other pages."""


def read_previous(engine: Engine) -> Previous:
    if not (rounds := engine.inputs("previous")):
        return Previous({}, {})
    summary = json.loads(engine.workspace.read(rounds[0][SUMMARY_FILE]))
    files = rounds[0].items() if summary["from"] == pages_digest(engine) else ()
    recalled = {int(name.partition("/")[2]): blob for name, blob in files if name.startswith(f"{RECALLED}/")}
    return Previous(summary, recalled)


def collected_before(
    workspace: Workspace, part: Blob | None, urls: pyarrow.ChunkedArray
) -> NDArray[np.bool_]:
    if part is None:
        return np.zeros(len(urls), bool)
    return np.asarray(pyarrow.compute.is_in(urls, workspace.table(part)["url"].combine_chunks()))
