"""s3://bucket/key, pinned to ETags."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mathmill.api.errors import InputError, MathmillError, TransientError
from mathmill.api.source import ResolvedSource, SourceFile
from mathmill.store.s3_client import explaining, s3_client
from mathmill_workloads.sources.listing import WILDCARD, list_path
from mathmill_workloads.sources.pins import ETAG, changed


def resolve(kind: str, uri: str) -> ResolvedSource:
    bucket, path = _split(uri)
    etags = _one_object(uri) or _objects_near(uri)
    listing = list_path(path, etags)
    files = [
        SourceFile(name=name, pin=_pin(etags[listing.root + name])) for name in listing.wanted(kind, uri)
    ]
    return ResolvedSource(uri=f"s3://{bucket}/{listing.root}", files=files)


def download(uri: str, pin: str, target: Path) -> None:
    with target.open("wb") as output:
        try:
            with _explaining(uri), s3_client().get_object(*_split(uri)) as response:
                if _pin(response.headers.get("ETag")) != pin:
                    raise changed(uri)
                shutil.copyfileobj(response, output)
        except FileNotFoundError:
            raise changed(uri) from None


def _one_object(uri: str) -> dict[str, str | None]:
    """Tried before a listing, because a public object's bucket often may not be listed."""
    bucket, key = _split(uri)
    if not key or key.endswith("/"):
        return {}
    try:
        with _explaining(uri):
            return {key: s3_client().stat_object(bucket, key).etag}
    except (FileNotFoundError, InputError):  # The listing gives the better explanation.
        return {}


def _objects_near(uri: str) -> dict[str, str | None]:
    bucket, path = _split(uri)
    prefix = WILDCARD.split(path)[0]
    if path and prefix == path:
        prefix = path.rstrip("/") + "/"
    with _explaining(uri):
        objects = s3_client().list_objects(bucket, prefix, recursive=True)
        return {found.object_name: found.etag for found in objects if not found.is_dir}


def _split(uri: str) -> tuple[str, str]:
    # Not urlsplit: `?` and `#` are ordinary characters here.
    bucket, _, path = uri.partition("://")[2].partition("/")
    return bucket, path


def _pin(etag: str | None) -> str:
    return ETAG + (etag or "").strip('"')


@contextmanager
def _explaining(uri: str) -> Iterator[None]:
    try:
        with explaining(uri):
            yield
    except (TransientError, InputError):
        raise
    except MathmillError as error:
        raise InputError(
            f"{error}. Check spec.source.uri, and the source's AWS_ENDPOINT_URL, "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from error
    except ValueError as error:
        raise InputError(f"{uri}: {error}. Check spec.source.uri") from error
