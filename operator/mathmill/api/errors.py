"""Failures whose message is all that a user needs. Anything else is a bug, and keeps its traceback."""

import errno

MEMORY_ADVICE = "lower spec.compute.microBatchTokens or samplingBatchTokens, or use a smaller model"


class MathmillError(Exception):
    """A failure with a known cause, which another try would meet again."""


class InputError(MathmillError):
    """A manifest, data file or model is wrong. The message names the place."""


class TransientError(MathmillError):
    """A service could not be reached; another try may work."""


def missing_extra(module: str | None, extra: str) -> MathmillError:
    return MathmillError(f'{module} is not installed. Install it with: pip install "mathmill[{extra}]"')


def is_disk_full(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        # safetensors and SQLite report it in words alone.
        if "No space left on device" in str(error) or "disk is full" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False


def disk_full_message(place: object) -> str:
    return f"the disk that holds {place} is full. Free some space and run again; finished work is kept"
