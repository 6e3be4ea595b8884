"""hf://[datasets/]org/name[@revision][/path], pinned to a commit and read through the standard cache."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from huggingface_hub import HfApi, constants
from huggingface_hub.utils.tqdm import disable_progress_bars

from mathmill.api.errors import InputError
from mathmill.api.source import ResolvedSource, SourceFile
from mathmill_workloads.sources.hub_errors import explaining
from mathmill_workloads.sources.listing import list_path
from mathmill_workloads.sources.pins import COMMIT

TIMEOUT_SECONDS = 60
_URI = re.compile(
    r"hf://(?P<datasets>datasets/)?+(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(?P<path>.*))?"
)

constants.HF_HUB_DISABLE_TELEMETRY = True
# Mirrors advise a limit of decades, which overflows in the HTTP client.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # Its retry warnings hold signed addresses.
disable_progress_bars()


@dataclass(frozen=True)
class HubPath:
    repository: str
    is_dataset: bool
    revision: str | None
    path: str

    @classmethod
    def parse(cls, uri: str) -> "HubPath":
        if not (parts := _URI.fullmatch(uri)):
            raise InputError(
                f"{uri} names no repository. Write spec.source.uri as hf://org/name[@revision] "
                "or hf://datasets/org/name[@revision]/path"
            )
        revision = parts["revision"] and unquote(parts["revision"])
        return cls(parts["repository"], bool(parts["datasets"]), revision, parts["path"] or "")

    @property
    def type(self) -> str:
        return "dataset" if self.is_dataset else "model"

    @property
    def page(self) -> str:
        """The repository's place, both on the hub's site and after `hf://`."""
        return f"datasets/{self.repository}" if self.is_dataset else self.repository


def resolve(kind: str, uri: str) -> ResolvedSource:
    place, hub = HubPath.parse(uri), HfApi()
    hint = " A data set's address starts with hf://datasets/." if kind != "Model" else ""
    with explaining(place.page, place.revision, "" if place.is_dataset else hint):
        describe = hub.dataset_info if place.is_dataset else hub.model_info
        info = describe(place.repository, revision=place.revision, timeout=TIMEOUT_SECONDS)
        if info.gated:  # Anyone may list it, and a download that is cached asks nobody.
            hub.auth_check(place.repository, repo_type=place.type)
    listing = list_path(place.path, {file.rfilename for file in info.siblings or []})
    files = [SourceFile(name=name, pin=f"{COMMIT}{info.sha}") for name in listing.wanted(kind, uri)]
    return ResolvedSource(uri=f"hf://{place.page}/{listing.root}", files=files)


def download(uri: str, pin: str, cache: Path | None = None) -> Path:
    place, commit = HubPath.parse(uri), pin.removeprefix(COMMIT)
    with explaining(place.page, commit):
        return Path(
            HfApi().hf_hub_download(
                place.repository, place.path, repo_type=place.type, revision=commit, cache_dir=cache
            )
        )
