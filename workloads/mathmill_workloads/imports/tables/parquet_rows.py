import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import IO

import pyarrow
import pyarrow.parquet

from mathmill.api.errors import InputError
from mathmill_workloads.imports.tables.file import DataFile
from mathmill_workloads.imports.tables.row import Row, positions

BATCH_ROWS = 256
BUFFER_BYTES = 1 << 20


def read(file: DataFile, wanted: Sequence[str]) -> Iterator[Row]:
    with file.open() as stream, tempfile.TemporaryFile(dir=file.scratch) as unpacked:
        is_plain = isinstance(stream, io.BufferedReader)
        if not is_plain:  # Parquet is read from its end.
            shutil.copyfileobj(stream, unpacked)
        try:
            yield from _rows(stream if is_plain else unpacked, file.label, wanted)
        except pyarrow.ArrowException as error:
            raise file.damaged(error) from error
        except UnicodeDecodeError:
            raise InputError(f"{file.label} holds text that is not UTF-8. Write it again as UTF-8") from None


def _rows(stream: IO[bytes], label: str, wanted: Sequence[str]) -> Iterator[Row]:
    """Only the wanted columns are decoded, since others may hold images. The rest read as empty."""
    parquet = pyarrow.parquet.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False)
    columns = tuple(parquet.schema_arrow.names)
    needed = sorted({columns[index] for name in wanted for index in positions(columns, name)})
    number = 0
    for batch in parquet.iter_batches(BATCH_ROWS, columns=needed or columns[:1], use_threads=False):
        decoded = dict(zip(batch.schema.names, map(_cells, batch.columns), strict=True))
        for cells in zip(*(decoded.get(name, [None] * len(batch)) for name in columns), strict=True):
            number += 1
            yield Row(f"{label}, row {number}", columns, cells)


def _cells(column: pyarrow.Array) -> list[object]:
    if pyarrow.types.is_floating(column.type):
        # Through text, or a 32-bit 0.1 would become 0.10000000149.
        return [text and Decimal(text) for text in column.cast(pyarrow.string()).to_pylist()]
    cells: list[object] = column.to_pylist()
    return [cell.decode() if isinstance(cell, bytes) else cell for cell in cells]
