"""One file at an https:// address, pinned to a strong ETag or else to its hash."""

import hashlib
import ssl
import string
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, IncompleteRead, InvalidURL
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from mathmill.api.errors import InputError, MathmillError, TransientError
from mathmill.api.source import ResolvedSource, SourceFile
from mathmill_workloads.sources.pins import ETAG, SHA256, changed

TIMEOUT_SECONDS = 60
CHUNK_BYTES = 1 << 20


def resolve(kind: str, uri: str) -> ResolvedSource:
    if kind == "Model":
        raise InputError(
            f"{public(uri)} is one file, and a model is a folder. "
            "Set spec.source.uri to hf://org/name, s3://bucket/folder or a local folder"
        )
    with _get(uri) as response:
        pin = _etag_pin(response) or _hash_pin(_chunks(response, uri))
    folder, _, name = public(uri).rpartition("/")
    return ResolvedSource(uri=folder + "/", files=[SourceFile(name=unquote(name), pin=pin)])


def download(uri: str, pin: str, target: Path) -> None:
    with _get(uri) as response, target.open("wb") as output:

        def saved() -> Iterator[bytes]:
            for chunk in _chunks(response, uri):
                output.write(chunk)
                yield chunk

        if pin not in (_hash_pin(saved()), _etag_pin(response)):
            raise changed(public(uri))


def public(uri: str) -> str:
    """The address without its query, which may be a signature."""
    parts = urlsplit(uri)
    return f"https://{parts.netloc}{parts.path or '/'}"


def is_transient(status: int) -> bool:
    return status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def _etag_pin(response: HTTPResponse) -> str | None:
    etag = response.headers.get("ETag")
    return ETAG + etag.strip('"') if etag and not etag.startswith("W/") else None


def _hash_pin(chunks: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return SHA256 + digest.hexdigest()


def _get(uri: str) -> HTTPResponse:
    # With no handler or proxy for any other scheme, a redirect cannot leave TLS.
    proxies = {scheme: proxy for scheme, proxy in urllib.request.getproxies().items() if scheme == "https"}
    opener = urllib.request.OpenerDirector()
    opener.addheaders = [("User-Agent", "mathmill")]
    for handler in (
        urllib.request.ProxyHandler(proxies),
        urllib.request.UnknownHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
    ):
        opener.add_handler(handler)
    with _explaining(uri):
        response: HTTPResponse = opener.open(quote(uri, safe=string.punctuation), timeout=TIMEOUT_SECONDS)
        return response


def _chunks(response: HTTPResponse, uri: str) -> Iterator[bytes]:
    with _explaining(uri):
        while chunk := response.read(CHUNK_BYTES):
            yield chunk
        if response.length:
            raise IncompleteRead(b"")


@contextmanager
def _explaining(uri: str) -> Iterator[None]:
    """Quotes no text of the server's or of urllib's, since either may repeat the query."""
    label = public(uri)
    try:
        yield
    except HTTPError as error:
        error.close()
        if is_transient(error.code):
            raise TransientError(f"{label} answered with status {error.code}") from None
        fix = "It needs a public address, or a signed one that has not expired"
        fix = fix if error.code in (401, 403) else "Check spec.source.uri"
        raise InputError(f"{label} answered with status {error.code}. {fix}") from None
    except (InvalidURL, UnicodeError):
        raise InputError(f"{label} is not a valid address. Check spec.source.uri") from None
    except (OSError, HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise MathmillError(
                f"{label} has a certificate that is not trusted ({cause.verify_message}). "
                "For a private authority, set SSL_CERT_FILE"
            ) from None
        if isinstance(cause, str):
            raise InputError(f"{label} does not lead to an https:// address ({cause})") from None
        reason = getattr(cause, "strerror", None) or type(cause).__name__
        raise TransientError(f"{label} cannot be downloaded: {reason}") from None
