"""An Isabelle session that checks theories, and that is started afresh whenever it cannot be trusted."""

import math
import re
import time
from collections.abc import Sequence
from pathlib import Path

from mathmill.api.proofs import Isabelle
from mathmill_workloads.proofs.errors import Fault
from mathmill_workloads.proofs.results import Pass, read_pass
from mathmill_workloads.proofs.server import Check, Refusal, Server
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


class Session:
    def __init__(self, settings: Isabelle, home: Path) -> None:
        self._settings = settings
        self._home = home
        self._server: Server | None = None
        self._id = ""
        self._theories = 0
        self._commands: dict[Theory, frozenset[str]] = {}
        self._unloadable: dict[Theory, str] = {}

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
        if theory not in self._commands and theory not in self._unloadable:
            try:
                self._commands[theory] = self._list_commands(theory, check)
            except Refusal as refusal:
                self._unloadable[theory] = str(refusal)
        if theory in self._unloadable:
            raise BadProblem(f"Isabelle cannot load the problem: {self._unloadable[theory]}")
        return self._commands[theory]

    def run(self, theory: Theory, proof: Sequence[str], seconds: float, check: Check) -> Pass:
        self.load(theory, check)
        return self._use(theory, proof, seconds, check)

    def _list_commands(self, theory: Theory, check: Check) -> frozenset[str]:
        result = self._use(theory, ["print_commands", "oops"], self._settings.start_seconds, check)
        if result.errors or not result.finished:
            raise Refusal(result.errors[0].text if result.errors else "it took too long")
        commands = frozenset(_LISTED_COMMAND.findall("\n".join(line.text for line in result.output)))
        if not commands >= {"ML", "ML_val", "axiomatization", "end", "theorem"}:
            raise Refusal("it did not list its commands, so no sketch can be vetted")
        return commands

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
            result = read_pass(reply, file.stem, theory.first_proof_line, time.monotonic() - began)
            settled = result.finished
        except (KeyError, TypeError) as error:
            raise Fault(f"Isabelle's server sent an unknown form of result ({error!r})") from None
        finally:
            file.unlink()
            if not settled:
                self.stop()  # A tactic may still be running, and would slow every later proof.
        return result
