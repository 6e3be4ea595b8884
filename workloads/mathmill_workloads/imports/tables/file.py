"""A data file's bytes and text, whatever it is compressed with."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from mathmill.api.errors import InputError
from mathmill_workloads.imports.lfs import refuse_pointer
from mathmill_workloads.imports.tables.row import MAX_ROW_CHARACTERS, too_long
from mathmill_workloads.sources import names
from mathmill_workloads.sources.listing import shown

_ZIP = b"PK\x03\x04"
_BZIP2 = re.compile(rb"BZh\d(?:1AY&SY|\x17rE8P)")
_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)
# Bytes that were not UTF-8, and the zero bytes of UTF-16.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class DataFile:
    path: Path
    label: str
    scratch: Path

    def place(self, line: int) -> str:
        return f"{self.label}, line {line}"

    def format(self) -> str | None:
        """The format that the file's name, or that of a zip's one file, stands for."""
        if not self._head().startswith(_ZIP):
            return names.data_format(self.label)
        with self._decompressing(), zipfile.ZipFile(self.path) as archive:
            return names.data_format(self._only_member(archive))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Goes by content, because browsers and web servers unpack files without renaming them."""
        refuse_pointer(self.path, self.label)
        head = self._head()
        if _WEB_PAGE.match(head):
            raise InputError(f"{self.label} is a web page. Use the address of the raw file")
        with self._decompressing(), ExitStack() as stack:
            stream: object
            if head.startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(self.path))
            elif _BZIP2.match(head):
                stream = stack.enter_context(bz2.open(self.path))
            elif head.startswith(b"\xfd7zXZ\0"):
                stream = stack.enter_context(lzma.open(self.path))
            elif head.startswith(b"\x28\xb5\x2f\xfd"):
                import pyarrow

                stream = stack.enter_context(pyarrow.input_stream(self.path, compression="zstd"))
            elif head.startswith(_ZIP):
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                stream = stack.enter_context(archive.open(self._only_member(archive)))
            else:
                stream = stack.enter_context(self.path.open("rb"))
            yield cast(IO[bytes], stream)

    def pieces(self) -> Iterator[tuple[int, str]]:
        """Numbered lines, with any kind of line end as `\\n`. A line past the limit comes in pieces."""
        # Escaped rather than raised, since only then is the line of a bad byte known.
        with self.open() as stream, io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as text:
            number = 1
            while piece := text.readline(MAX_ROW_CHARACTERS + 1):
                if found := _NOT_TEXT.search(piece):
                    byte = ord(found[0]) & 0xFF
                    raise InputError(
                        f"{self.place(number)}: this is not UTF-8 text (it holds the byte {byte:#04x}). "
                        'Save the file as UTF-8 (in Excel, "CSV UTF-8")'
                    )
                yield number, piece
                number += piece.endswith("\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        for number, line in self.pieces():
            if len(line.removesuffix("\n")) > MAX_ROW_CHARACTERS:
                raise too_long(self.place(number))
            # Files that were joined end to end each bring their byte-order mark.
            yield number, line.removeprefix("\ufeff")

    def _head(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(256)

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        members = [name for name in archive.namelist() if not names.is_hidden(name)]
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise InputError(f'{self.label} is a spreadsheet or document. Save it as "CSV UTF-8"')
        data = [name for name in members if names.is_data(name)]
        if len(data) != 1:
            raise InputError(f"{self.label} must hold one data file, but holds: {shown(members)}. Unzip it")
        if archive.getinfo(data[0]).flag_bits & 1:
            raise InputError(f"{self.label} is locked with a password. Unzip it")
        return data[0]

    @contextmanager
    def _decompressing(self) -> Iterator[None]:
        try:
            yield
        except (
            OSError,
            EOFError,
            NotImplementedError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        ) as error:
            raise self.damaged(error) from error

    def damaged(self, error: Exception) -> InputError:
        reason = str(error).partition("\n")[0]
        return InputError(f"{self.label} is damaged or cut short ({reason}). Copy or download it again")
