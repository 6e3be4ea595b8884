"""The hub's refusals, each with its own fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import constants, errors, get_token

from mathmill.api.errors import InputError, MathmillError, TransientError, is_disk_full
from mathmill_workloads.sources.https import is_transient

SET_TOKEN = "Set HF_TOKEN (on a cluster, in the Secret that spec.source.secretRef names)"


@contextmanager
def explaining(page: str, revision: str | None, not_found_hint: str = "") -> Iterator[None]:
    label, token = f"hf://{page}", get_token()
    if token and not (token.isascii() and token.isprintable()):
        raise _bad_token(label)
    try:
        yield
    except errors.HFValidationError:
        raise InputError(f"{label} is not a valid repository name. Check spec.source.uri") from None
    except (httpx2.HTTPError, OSError) as error:
        if is_disk_full(error):
            raise OSError(getattr(error, "errno", None), str(error), constants.HF_HUB_CACHE) from error
        # A download reports most failures as a miss in the cache.
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        if isinstance(cause, errors.HfHubHTTPError):
            raise _refusal(cause, page, revision, bool(token), not_found_hint) from None
        if isinstance(cause, errors.OfflineModeIsEnabled):
            raise MathmillError(f"{label} cannot be read while HF_HUB_OFFLINE is set") from None
        if isinstance(cause, OSError) and cause.filename:
            raise MathmillError(
                f"{cause.filename}: {cause.strerror}. Set HF_HOME to another folder"
            ) from None
        raise TransientError(f"{label} cannot be reached: {type(cause or error).__name__}") from None


def _refusal(
    error: errors.HfHubHTTPError, page: str, revision: str | None, has_token: bool, not_found_hint: str
) -> MathmillError:
    label, status = f"hf://{page}", error.response.status_code
    accept = f"accept its licence at {constants.ENDPOINT}/{page}"
    if is_transient(status):
        return TransientError(f"{label}: the hub answered with status {status}")
    # The hub answers 401 to anyone whom it does not know, and 403 or 404 to those whom it does.
    if status == 401 and has_token:
        return _bad_token(label)
    if isinstance(error, errors.GatedRepoError):
        if not has_token:
            return InputError(f"{label} is gated, and no token was given. {SET_TOKEN}, and {accept}")
        return InputError(
            f"{label} is gated, and the token's account has not been granted access. "
            f"With that account, {accept}, and wait for approval if it needs one"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"{label} has no revision {revision}. Name a branch, tag or commit after the @")
    if isinstance(error, errors.RepositoryNotFoundError) or status == 401:
        fix = (
            "Check spec.source.uri and the token's access" if has_token else f"If it is private: {SET_TOKEN}"
        )
        return InputError(f"{label} does not exist, or is private.{not_found_hint} {fix}")
    reason = error.response.headers.get("X-Error-Message", "it gave no reason")
    return InputError(f"{label}: the hub refused with status {status}: {reason}")


def _bad_token(label: str) -> InputError:
    return InputError(f"{label}: the Hugging Face token is invalid or has expired. {SET_TOKEN} to a new one")
