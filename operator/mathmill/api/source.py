"""Where an import reads from, and what that was at one moment."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.resource import Spec
from mathmill.api.tracking import SecretRef

REMOTE_SCHEMES = ("hf", "s3", "https", "pvc")
# Names the folder in which a pod finds each `pvc://` claim.
CLAIMS_VARIABLE = "MATHMILL_CLAIMS"
_NO_CREDENTIALS = "must not hold credentials, because lineage records it"
_URI_RULES = cluster_rules(
    (
        f"self.matches('^(?i)({'|'.join(REMOTE_SCHEMES)})://')",
        "must start with hf://, s3://, https:// or pvc://. `mathmill push` uploads local files",
    ),
    ("!self.matches('^(?i)(s3|https|pvc)://[^/?#]*@')", _NO_CREDENTIALS),
)


def claim_of(uri: str) -> str | None:
    """The PersistentVolumeClaim in `pvc://claim/path`."""
    scheme, _, rest = uri.partition("://")
    return rest.partition("/")[0] if scheme.lower() == "pvc" else None


class Source(Schema):
    """Files to import."""

    uri: str = Field(min_length=1, max_length=8192, json_schema_extra=_URI_RULES)
    """`hf://`, `s3://`, `https://`, `pvc://` or, locally, a path relative to the manifest. Globs work."""
    secret_ref: SecretRef | None = None
    """Cluster only: credentials for the source. Locally they come from the usual variables."""

    @field_validator("uri")
    @classmethod
    def _is_supported(cls, uri: str) -> str:
        if "\0" in uri:
            raise ValueError("holds a null character")
        if "://" not in uri:
            return uri
        parts = urlsplit(uri)
        if parts.scheme not in REMOTE_SCHEMES:
            raise ValueError("must be a path, or start with hf://, s3://, https:// or pvc://")
        if parts.scheme != "hf" and "@" in parts.netloc:
            raise ValueError(_NO_CREDENTIALS)
        return uri

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri


class ImportSpec(Spec):
    """The fields of the kinds that bring files in."""

    source: Source
    """The files to import."""

    @property
    def source_kind(self) -> str:
        """Decides which of a folder's files matter."""
        return self.kind


class SourceFile(Schema):
    name: str
    """Relative to the source's root."""
    pin: str
    """`sha256:…`, `etag:…` or `commit:…`. A read that no longer matches it fails."""


class ResolvedSource(Schema):
    """The content of a `source` artifact, in `source.json`."""

    uri: str | None = None
    """Unset for local files, which their hashes identify wherever they are moved."""
    files: list[SourceFile]


class ResolveSettings(Schema):
    """The settings of the step that makes a `source` artifact."""

    kind: str
    """The importing kind, which decides the files that matter."""
    remote: Source | None = None
    name: str | None = None
    """The resource's name, so that a new resource looks at a remote source afresh."""
    local: ResolvedSource | None = None
    """A local source, which the local runner hashes on every run."""
