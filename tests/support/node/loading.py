"""Loads the built images into a node's containerd, sending only the layers that it lacks."""

import io
import json
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

from support.node.images import HOST, LAYOUT

BUILT_NAME = "org.opencontainers.image.ref.name"
LOADED_NAME = "io.containerd.image.name"
CONTENT_STORE = "containerd/io.containerd.content.v1.content"


def load_images(folder):
    ctr = ["ctr", f"--address={folder}/containerd.sock", "--namespace=k8s.io"]
    index = json.loads((LAYOUT / "index.json").read_text())
    # A replaced image stays in the index, without its name.
    index["manifests"] = [entry for entry in index["manifests"] if BUILT_NAME in entry.get("annotations", {})]
    needed = set()
    for entry in index["manifests"]:
        entry["annotations"] = {LOADED_NAME: f"{HOST}/{entry['annotations'][BUILT_NAME]}"}
        manifest = json.loads((LAYOUT / _path(entry["digest"])).read_text())
        needed.update(blob["digest"] for blob in [entry, manifest["config"], *manifest["layers"]])
    for digest in _lacking(ctr, needed):
        _link(ctr, Path(folder, CONTENT_STORE), digest)
    lacking = _lacking(ctr, needed)

    command = [*ctr, "images", "import", "-"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as importer,
        tarfile.open(fileobj=importer.stdin, mode="w|", bufsize=2**20, copybufsize=2**20) as archive,
    ):
        for path in ["oci-layout", *map(_path, lacking)]:
            archive.add(LAYOUT / path, path)
        content, header = json.dumps(index).encode(), tarfile.TarInfo("index.json")
        header.size = len(content)
        archive.addfile(header, io.BytesIO(content))
    if importer.returncode != 0:
        raise RuntimeError("containerd refused the images")


def _lacking(ctr, digests):
    return digests.difference(
        subprocess.check_output([*ctr, "content", "list", "--quiet"], text=True).split()
    )


def _link(ctr, store, digest):
    """containerd adopts a file that is in its store already. On another file system, it is sent later."""
    source, link = LAYOUT / _path(digest), store / _path(digest)
    with suppress(OSError), source.open("rb") as content:
        link.hardlink_to(source)
        expected = [f"--expected-digest={digest}", f"--expected-size={source.stat().st_size}"]
        subprocess.run([*ctr, "content", "ingest", *expected, digest], stdin=content, check=True)
        # Or it could be collected before an image refers to it.
        keep = [*ctr, "content", "label", digest, "containerd.io/gc.root=kept"]
        subprocess.run(keep, stdout=subprocess.DEVNULL, check=False)


def _path(digest):
    return "blobs/" + digest.replace(":", "/")
