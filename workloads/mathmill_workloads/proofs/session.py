"""An Isabelle session that checks theories, and that is started afresh whenever it cannot be trusted."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mathmill.api.base import Json
from mathmill.api.proofs import Isabelle
from mathmill_workloads.proofs.errors import Fault
from mathmill_workloads.proofs.server import Check, Server
from mathmill_workloads.proofs.theory import Theory

# Isabelle's prover keeps every theory that it has checked, even a purged one.
THEORIES_A_SESSION = 500
# For the server to report a timeout of its own.
GRACE_SECONDS = 30.0
_CHECK_DELAY = 0.1
_OPTIONS = ["quick_and_dirty=false", "skip_proofs=false", "headless_consolidate_delay=0.1"]
_LISTED_COMMAND = re.compile(r"^\s*(\S+):", re.MULTILINE)


class CannotStart(Fault):
    """There is no session."""


class BadProblem(Fault):
    """Isabelle does not accept the problem's own header or statement."""


@dataclass(frozen=True, slots=True)
class Message:
    step: int
    """The index of the proof's line that it is about. It is out of range for the rest of the theory."""
    text: str


@dataclass(frozen=True, slots=True)
class Pass:
    """What one pass over a theory showed."""

    finished: bool
    errors: list[Message]
    output: list[Message]
    seconds: float


class Session:
    def __init__(self, settings: Isabelle, home: Path) -> None:
        self._settings = settings
        self._home = home
        self._server: Server | None = None
        self._id = ""
        self._theories = 0
        self._commands: dict[Theory, frozenset[str]] = {}

    def start(self, check: Check) -> Server:
        if self._server is not None:
            return self._server
        settings = self._settings
        arguments = {
            "session": settings.session,
            "include_sessions": settings.include_sessions,
            "dirs": settings.directories,
            "options": _OPTIONS,
        }
        self._server = server = Server(self._home)
        try:
            server.connect(settings.start_seconds, check)
            self._id = server.request("session_start", arguments, settings.start_seconds, check)["session_id"]
        except BaseException as error:
            self.stop()
            if isinstance(error, Fault):
                raise CannotStart(f"the session {settings.session} did not start: {error}") from None
            raise
        return server

    def stop(self) -> None:
        if self._server is not None:
            self._server.stop()
        self._server, self._theories, self._commands = None, 0, {}

    def load(self, theory: Theory, check: Check) -> frozenset[str]:
        """Loads the problem's imports, and returns every word that is a command with them."""
        if self._theories >= THEORIES_A_SESSION:
            self.stop()
        if theory not in self._commands:
            result = self._use(theory, ["print_commands", "oops"], self._settings.start_seconds, check)
            if result.errors or not result.finished:
                why = result.errors[0].text if result.errors else "it took too long"
                raise BadProblem(f"Isabelle cannot load the problem: {why}")
            commands = frozenset(_LISTED_COMMAND.findall("\n".join(line.text for line in result.output)))
            if not commands >= {"ML", "ML_val", "axiomatization", "end", "theorem"}:
                raise Fault("Isabelle did not list its commands, so no sketch can be vetted")
            self._commands[theory] = commands
        return self._commands[theory]

    def run(self, theory: Theory, proof: Sequence[str], seconds: float, check: Check) -> Pass:
        self.load(theory, check)
        return self._use(theory, proof, seconds, check)

    def _use(self, theory: Theory, proof: Sequence[str], seconds: float, check: Check) -> Pass:
        check()
        server = self.start(check)
        self._theories += 1
        # A name is used once, so that no result can be that of an earlier text.
        file = self._home / f"Attempt_{self._theories}.thy"
        file.write_text(theory.source(file.stem, proof), encoding="utf-8")
        arguments = {
            "session_id": self._id,
            "theories": [file.stem],
            "master_dir": str(self._home),
            "pretty_margin": 100_000,
            "check_delay": _CHECK_DELAY,
            "check_limit": math.ceil(seconds / _CHECK_DELAY),
            "watchdog_timeout": 0,
        }
        began, settled = time.monotonic(), False
        try:
            reply = server.request("use_theories", arguments, seconds + GRACE_SECONDS, check)
            result = _read(reply, file.stem, theory.first_proof_line, time.monotonic() - began)
            settled = result.finished
        except (KeyError, TypeError) as error:
            raise Fault(f"Isabelle's server sent an unknown form of result ({error!r})") from None
        finally:
            file.unlink()
            if not settled:
                self.stop()  # A tactic may still be running, and would slow every later proof.
        return result


def _read(reply: Json, name: str, first_line: int, seconds: float) -> Pass:
    node = {node["theory_name"].rpartition(".")[2]: node for node in reply["nodes"]}[name]

    def located(message: Json) -> Message:
        line = message.get("pos", {}).get("line", 0)
        return Message(line - first_line, message["message"].replace(r"\<^here>", ""))

    errors = [located(message) for message in node["messages"] if message["kind"] == "error"]
    output = [located(message) for message in node["messages"] if message["kind"] != "error"]
    status = node["status"]
    # `ok` only says that nothing has failed yet: it is also true of a theory that ran out of time.
    finished = status["consolidated"] and not (status["canceled"] or status["running"])
    if not errors and not (status["running"] or status["canceled"]):
        if not (reply["ok"] and status["ok"]):
            why = reply["errors"][0]["message"] if reply["errors"] else "no message"
            raise Fault(f"Isabelle failed outside the proof: {why}")
        if not finished:
            raise Fault("Isabelle's prover stopped working")
    return Pass(finished, sorted(errors, key=lambda error: error.step), output, seconds)
