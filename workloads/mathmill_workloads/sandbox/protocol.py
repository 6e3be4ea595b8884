"""What the step, a server and a program's process say to each other.

Texts travel in unnamed files, of which a server sees only the descriptors. So its memory, which every
program inherits, holds nothing of any other program.
"""

import os
from typing import NamedTuple

MOST_FILE_BYTES = 1 << 20
MESSAGE_BYTES = 4096
RECEIPT_VARIABLE = "__receipt__"
"""The last statement of the tests sets this to a secret, which the report must repeat."""

# A report's first character. The rest is the answer or the receipt, or else the error.
FINISHED, FAILED = "=", "!"


class Request(NamedTuple):
    seconds: float
    memory_mib: int
    has_tests: bool = False

    @property
    def most_wall_seconds(self) -> float:
        """Ends a program that neither computes nor sleeps, as on a hung disk."""
        return 60 + 20 * self.seconds


class Files(NamedTuple):
    program: int
    tests: int
    output: int
    report: int


class Reply(NamedTuple):
    exit_code: int
    timed_out: bool


def read_bytes(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def read_text(descriptor: int) -> str:
    return read_bytes(descriptor).decode(errors="replace")
