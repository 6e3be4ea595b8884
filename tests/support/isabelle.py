"""A fake `isabelle` program on PATH. Import the fixture `isabelle` into a test module to use it."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

SERVER = Path(__file__).parents[1] / "proofs" / "fake_server.py"


@dataclass
class FakeIsabelle:
    """Every claim is true and every method proves it, unless a word in the claim says otherwise.

    The words are listed in `fake_server.py`. `False` is the claim that nothing proves.
    """

    folder: Path

    def fail_to_start(self, how):
        """From now on a server does this: `exit`, `hang`, or `refuse` its session."""
        (self.folder / "start").write_text(how)

    def events(self, kind):
        log = self.folder / "events.jsonl"
        rows = map(json.loads, log.read_text().splitlines() if log.exists() else [])
        return [body for name, body in rows if name == kind]

    @property
    def theories(self):
        """The text of every theory that reached a server."""
        return self.events("theory")


@pytest.fixture
def isabelle(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("fake-isabelle")
    command = shlex.join([sys.executable, "-I", "-S", str(SERVER), str(folder)])
    (folder / "isabelle").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "isabelle").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return FakeIsabelle(folder)
