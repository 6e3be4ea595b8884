"""Times tokenising, and the token stream at one size and at ten times it. Exits with 1 on a miss."""

import argparse
import gzip
import json
import os
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from mathmill.api.step import Artifact, StepDescription, StepInput
from mathmill.plan.steps import StepType
from mathmill.plan.tokens import DOCUMENTS, SOLUTIONS, TOKENIZER
from mathmill.store import artifacts
from mathmill.store.folder import FolderStore
from mathmill_workloads.corpus.shards import Page, in_tables, part_name
from mathmill_workloads.corpus.workspace import parquet_bytes
from mathmill_workloads.imports.solutions import SOLUTIONS_FILE
from mathmill_workloads.runtime.attempt import run_attempt
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.tokens.shards import INDEX_FILE, Index
from mathmill_workloads.tokens.stream import GROUP_SHARDS, TokenStream

DATA = Path(os.environ.get("MATHMILL_DATA", Path(__file__).parents[2] / "shared" / "data")).absolute()
SHARDS, CONTEXT, MOST_GROWTH = 3 * GROUP_SHARDS, 4096, 1.25


class CountingStore(FolderStore):
    bytes_read = 0

    def read(self, key: str, most_bytes: int | None = None) -> bytes | None:
        content = super().read(key, most_bytes)
        self.bytes_read += len(content or b"")
        return content


def apart(function, *arguments):
    """Calls it in a new process, whose memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_mib() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def real_rows(pattern: str) -> list[dict]:
    files = sorted(DATA.glob(f"{pattern}.jsonl.gz"))
    return [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]


def stored(store: FolderStore, files: dict[str, bytes]) -> Artifact:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return artifacts.publish(store, uuid.uuid4().hex, Path(folder))


def run_step(store: FolderStore, step: StepType, settings: dict, inputs: dict[str, Artifact]) -> Artifact:
    description = StepDescription(
        fingerprint=uuid.uuid4().hex,
        attempt=1,
        workload=step.workload,
        settings=settings,
        inputs=[StepInput(role=role, label=role, artifact=given) for role, given in inputs.items()],
        outputs=list(step.outputs),
    )
    began, cpu = time.perf_counter(), time.process_time()
    result = run_attempt(StepContext(description, store, Path(tempfile.mkdtemp())))
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    assert result.outcome == "succeeded", result.message
    tokens = result.metrics.get("tokens", 0)
    speed = f"; {tokens / 1e6:.1f}M tokens, {tokens / seconds / 1e6:.2f}M a second" if tokens else ""
    print(f"{step.name}: {seconds:.1f} s ({cpu:.1f} s of CPU), {peak_mib():.0f} MiB{speed}", flush=True)
    return result.outputs[step.outputs[0]]


def repeated(store: FolderStore, tokens: Artifact, count: int) -> Artifact:
    """An artifact of so many copies of the fullest shard, since the reader cannot tell them apart."""
    sizes = Index.model_validate_json(store.read(f"{tokens.key}/{INDEX_FILE}")).shards
    fullest, names = max(sizes, key=sizes.get), [f"shard-{number}.arrow" for number in range(count)]
    index = Index(shards=dict.fromkeys(names, sizes[fullest])).to_bytes()
    return stored(store, dict.fromkeys(names, store.read(f"{tokens.key}/{fullest}")) | {INDEX_FILE: index})


def read_epoch(folder: Path, tokens: Artifact) -> float:
    store, idle, began = CountingStore(folder), peak_mib(), time.perf_counter()
    stream = TokenStream(store, tokens, seed=0)
    opened, opening_bytes, late = time.perf_counter(), store.bytes_read, 7 * stream.size // 2
    stream.read(late, CONTEXT + 1)
    started, starting_bytes = time.perf_counter(), store.bytes_read
    for start in range(late + CONTEXT, late + stream.size, CONTEXT):
        stream.read(start, CONTEXT + 1)
    print(
        f"stream of {stream.size / 1e6:.0f}M tokens: opened in {1000 * (opened - began):.0f} ms "
        f"from {opening_bytes / 1024:.0f} KiB; a late first read took {started - opened:.2f} s and "
        f"{starting_bytes / 2**20:.0f} MiB; an epoch read {store.bytes_read / 2**20:.0f} MiB, at "
        f"{stream.size / (time.perf_counter() - started) / 1e6:.0f}M tokens a second; "
        f"peak {peak_mib():.0f} MiB, {idle:.0f} before it opened",
        flush=True,
    )
    return peak_mib()


def main() -> int:
    from huggingface_hub import snapshot_download

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=4, help="of the real text and solutions, to tokenise")
    copies = parser.parse_args().copies
    small_files = ["config.json", "tokenizer.json", "tokenizer_config.json"]
    model = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M", allow_patterns=small_files))
    texts, worked = [row["text"] for row in real_rows("text/*")], real_rows("sft/*_reft")
    pages = (Page("", f"{copy}\n{text}") for copy in range(copies) for text in texts)
    rows = "".join(
        json.dumps({"question": one["question"], "solution": one["answer_cot"]}) + "\n" for one in worked
    )
    with tempfile.TemporaryDirectory() as name:
        store = FolderStore(Path(name))
        inputs = {"model": stored(store, {file: (model / file).read_bytes() for file in small_files})}
        inputs = {"tokenizer": apart(run_step, store, TOKENIZER, {"forChat": True}, inputs)}
        for count in (copies, 10 * copies):
            solutions = stored(store, {SOLUTIONS_FILE: rows.encode() * count})
            apart(run_step, store, SOLUTIONS, {}, inputs | {"solutions": solutions})
        parts = {part_name(number): parquet_bytes(table) for number, table in enumerate(in_tables(pages))}
        tokens = apart(run_step, store, DOCUMENTS, {}, inputs | {"documents": stored(store, parts)})
        small, large = (
            apart(read_epoch, Path(name), repeated(store, tokens, n)) for n in (SHARDS, 10 * SHARDS)
        )
    print("Missed: memory" if (missed := large > MOST_GROWTH * small) else "Every target is met.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
