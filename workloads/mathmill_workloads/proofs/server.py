"""An `isabelle server` process on loopback, and requests to it that cannot hang."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mathmill.api.base import Json
from mathmill.api.errors import MathmillError, missing_extra
from mathmill_workloads.proofs.errors import Fault

if TYPE_CHECKING:
    from isabelle_client import IsabelleClient

Check = Callable[[], None]

_POLL_SECONDS = 0.02
_NOT_INSTALLED = (
    "proofs are checked by Isabelle, and there is no `isabelle` on PATH. Install it from "
    "https://isabelle.in.tum.de, or on a cluster set compute.image to an image built from "
    "images/Containerfile.isabelle. See docs/proofs.md"
)


class Refusal(Fault):
    """The server is working, and would not do what was asked."""


class Server:
    def __init__(self, home: Path) -> None:
        program = shutil.which("isabelle")
        if program is None:
            raise MathmillError(_NOT_INSTALLED)
        try:
            from isabelle_client import get_isabelle_client
        except ModuleNotFoundError as error:
            raise missing_extra(error.name, "proofs") from None
        self._client_for = get_isabelle_client
        self._client: IsabelleClient | None = None
        self._log = home / "server.log"
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        with self._log.open("wb") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("keeper.py"), program, "server"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=home,
                env=_environment(home),
                start_new_session=True,  # It must outlive a signal to the step's group.
            )

    def connect(self, seconds: float, check: Check) -> None:
        """Waits for the line in which the server gives its port and password."""
        deadline = time.monotonic() + seconds
        while not (found := [line for line in self._output() if line.startswith('server "') and ")" in line]):
            self._watch(deadline, check)
            time.sleep(_POLL_SECONDS)
        try:
            self._client = self._client_for(found[0])
        except ValueError:
            raise Fault("Isabelle's server did not give its address in the known form") from None

    def request(self, command: str, arguments: Json, seconds: float, check: Check) -> Json:
        """The result of an asynchronous command."""
        return asyncio.run(self._request(f"{command} {json.dumps(arguments)}", seconds, check))

    def stop(self) -> None:
        self._keeper.communicate()

    async def _request(self, line: str, seconds: float, check: Check) -> Json:
        assert self._client is not None
        deadline = time.monotonic() + seconds
        # The library's methods for each command can be neither timed out nor abandoned; this one can.
        exchange = asyncio.create_task(self._client.execute_command(line))
        while not (await asyncio.wait([exchange], timeout=_POLL_SECONDS))[0]:
            self._watch(deadline, check)
        try:
            reply = exchange.result()[-1]
        except (OSError, EOFError, ValueError) as error:
            raise Fault(f"the connection to Isabelle's server broke ({type(error).__name__})") from None
        body = reply.response_body
        if reply.response_type.value != "FINISHED" or not isinstance(body, dict):
            message = body.get("message", body) if isinstance(body, dict) else body
            raise Refusal(f"Isabelle's server failed at {line.partition(' ')[0]}: {message}")
        return body

    def _watch(self, deadline: float, check: Check) -> None:
        check()
        if self._keeper.poll() is not None:
            last_words = [line for line in self._output() if "(password" not in line][-3:]
            raise Fault(": ".join(["Isabelle's server died", *last_words]))
        if time.monotonic() > deadline:
            raise Fault("Isabelle's server did not answer in time")

    def _output(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()


def _environment(home: Path) -> dict[str, str]:
    """Nothing else is passed on, so no credentials are."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(home),
        "USER_HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "USER": "mathmill",
        "LANG": "C.UTF-8",
    }
