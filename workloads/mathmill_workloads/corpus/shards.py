"""How pages are stored: as numbered Parquet shards, each with its addresses again in a small file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow

from mathmill_workloads.corpus.workspace import Blob, arrow_bytes, parquet_bytes

SUMMARY_FILE = "_summary.json"
SHARD_CHARACTERS = 64 << 20
# A task on hashes or scores takes a bundle of shards with up to about this many pages.
BUNDLE_PAGES = 1_000_000
LEAST_BUNDLES = 4
PAGES = pyarrow.schema({"url": pyarrow.string(), "text": pyarrow.string()})


class Page(NamedTuple):
    url: str
    text: str

    @classmethod
    def of(cls, url: str, text: str) -> "Page":
        """From JSON, whose escapes can spell half a character."""
        return cls(*(part.encode(errors="replace").decode() for part in (url.strip(), text)))


class Shard(NamedTuple):
    number: int
    pages: Blob
    urls: Blob


def in_tables(pages: Iterable[Page]) -> Iterator[pyarrow.Table]:
    for batch in in_batches(pages):
        yield table_of(batch)


def in_batches(pages: Iterable[Page]) -> Iterator[list[Page]]:
    batch, characters = [], 0
    for page in pages:
        batch.append(page)
        if (characters := characters + len(page.text) + len(page.url)) >= SHARD_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def table_of(pages: Sequence[Page]) -> pyarrow.Table:
    return pyarrow.table(list(zip(*pages, strict=True)), schema=PAGES)


def page_files(number: int, table: pyarrow.Table) -> dict[str, bytes]:
    """Readers of a folder of Parquet files pass over names that start with `_`."""
    return {
        part_name(number): parquet_bytes(table),
        f"_urls/{number:06d}.arrow": arrow_bytes(table.select(["url"])),
    }


def part_name(number: int) -> str:
    return f"part-{number:06d}.parquet"


def shards_in(files: dict[str, Blob]) -> list[Shard]:
    numbers = sorted(int(name[6:-6]) for name in files if name.startswith("_urls/"))
    return [Shard(number, files[part_name(number)], files[f"_urls/{number:06d}.arrow"]) for number in numbers]


def bundled[ItemT](items: Sequence[ItemT], pages: int) -> list[list[ItemT]]:
    """Runs of shards, given how many pages they hold in all."""
    size = -(-len(items) // max(LEAST_BUNDLES, pages // BUNDLE_PAGES)) or 1
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def partitions_for(pages: int) -> int:
    """The number of tasks that an exchange regroups so many pages among."""
    return 1 + pages // BUNDLE_PAGES
