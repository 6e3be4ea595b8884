"""What became of a program. All that its process wrote is untrusted."""

import re
import signal
from dataclasses import dataclass

from mathmill_workloads.sandbox.protocol import FAILED, FINISHED, MOST_FILE_BYTES, Reply, Request

_MOST_ERROR_CHARACTERS = 300
_MOST_ANSWER_CHARACTERS = 2000
_GAP = "..."
# An object's address, and the path that an ImportError names: both differ between runs or machines.
_INCIDENTAL = re.compile(r" at 0x[0-9a-fA-F]{6,16}\b| \(/[^\s()]{1,500}\.(?:py|so)\)")


@dataclass(frozen=True, slots=True)
class Outcome:
    output: str
    """What it printed and the value of a last expression. Too long an output loses its middle."""
    error: str | None = None
    """One line."""
    answer: str | None = None
    """Its result, written as it would be inside a box. None after an error, and for tests."""


def outcome_of(
    request: Request, reply: Reply, printed: bytes, report: str, receipt: str, most_characters: int
) -> Outcome:
    if reply.timed_out:  # How much it had printed depends on the machine's speed.
        return Outcome("", f"TimeoutError: the program ran for more than {request.seconds:g} s")
    output = _shortened(_tidy(printed.decode(errors="replace")), most_characters)
    kind, text = report[:1], _tidy(report[1:])
    if len(printed) >= MOST_FILE_BYTES:
        return Outcome(output, f"OutputError: the program printed more than {MOST_FILE_BYTES >> 20} MiB")
    if reply.exit_code < 0:
        return Outcome(
            output, f"Crash: the program was ended by a signal ({signal.strsignal(-reply.exit_code)})"
        )
    if kind == FAILED:
        return Outcome(output, _shortened(" ".join(text.split()), _MOST_ERROR_CHARACTERS) or "Exception")
    if request.has_tests:
        passed = kind == FINISHED and text == receipt
        return Outcome(output, None if passed else "SystemExit: the program left before its tests ended")
    if kind != FINISHED:
        return Outcome(output, f"SystemExit: the program left abruptly, with status {reply.exit_code}")
    return Outcome(output, answer=_shortened(text, _MOST_ANSWER_CHARACTERS) or None)


def _tidy(text: str) -> str:
    return _INCIDENTAL.sub("", text).replace("\0", "\ufffd")


def _shortened(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    end = (most - len(_GAP)) // 2
    return text[: most - len(_GAP) - end] + _GAP + text[-end:]
