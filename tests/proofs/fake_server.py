"""`isabelle server`, as the Isabelle System Manual describes it, with a make-believe prover.

The prover goes by words in the latest claim:
  False    nothing proves it               hard     only Sledgehammer's `metis` does
  fraction only `field_simps` does         flaky    a proof is suggested, and then fails
  slow     `by auto` runs out of time      endless  so does anything but a search or `sorry`
  ill      the claim is an error           silent   the server never answers
  crash    the server dies                 once     it dies the first time only
  stalled  the prover does nothing         garbled  the reply is not the protocol's
"""

import json
import os
import re
import socketserver
import subprocess
import sys
import time
import uuid
from pathlib import Path

FOLDER = Path(sys.argv[1])
PASSWORD, SESSION = str(uuid.uuid4()), str(uuid.uuid4())
COMMANDS = """ML ML_val ML_prf ML_file ML_command setup oracle axiomatization declare end theorem lemma
    definition text sorry oops have show by proof qed sledgehammer value nitpick a_command_of_an_import"""
HAMMERED = "using assms by (metis (no_types) add.commute)"


def record(kind, body):
    with (FOLDER / "events.jsonl").open("a") as log:
        print(json.dumps([kind, body]), file=log)


def proves(line, claim):
    needs = {"hard": "metis", "fraction": "field_simps", "False": "a miracle", "flaky": "a miracle"}
    return all(method in line for word, method in needs.items() if word in claim)


def answer(line, claim):
    """The (kind, text) of each message about one line."""
    if line == "print_commands":
        listed = "".join(f"\n  {name}: what it does" for name in COMMANDS.split())
        yield "writeln", f'keywords: "!" "and"\ncommands:{listed}'
    elif line.startswith("try0"):
        method = "by (simp add: field_simps)" if "field_simps" in line else "by simp"
        found = proves(method, claim) or "flaky" in claim
        yield "writeln", f"Try this: {method}\n(simp: 1 ms; auto: 2 ms)" if found else "No proof found"
    elif line.startswith("sledgehammer ["):
        yield "writeln", "Sledgehammering..."
        if proves(HAMMERED, claim):
            yield "writeln", "z3: Try this: by (smt (z3) slowly) (> 1.0 s, timed out)"
            yield "writeln", "spass: Try this: apply blast (2 ms)"
            yield "writeln", "cvc5: Try this: by eval (2 ms)"
            yield "writeln", f"e: Try this: {HAMMERED} (0.4 ms)"
    elif re.match(r"by\b|\.", line) and not proves(line, claim):
        yield "error", f"Failed to finish proof\\<^here>:\ngoal (1 subgoal):\n 1. {claim}"
    elif re.search(r"\bill\b", line):
        yield "error", "Type unification failed"


def check(name, text):
    messages, claim, running, depth, gave_up = [], "", 0, 0, False
    for number, line in enumerate(text.splitlines(), 1):
        if re.match(r'(have|show|hence|thus|obtain)\b|.*(shows|theorem.*:)\s*"', line):
            claim = line
        said = list(answer(line, claim))
        depth += line.startswith("proof") - line.startswith("qed")
        gave_up |= line == "oops"
        if line == "end" and depth and not gave_up:
            said.append(("error", 'Bad context for command "end"'))
        running += ("slow" in claim and line == "by auto") or (
            "endless" in claim and line[:2] in ("by", "ap")
        )
        messages += [{"kind": kind, "message": words, "pos": {"line": number}} for kind, words in said]
    errors = [message for message in messages if message["kind"] == "error"]
    status = {
        "ok": not errors,
        "failed": len(errors),
        "running": running,
        "canceled": False,
        "consolidated": not running and "stalled" not in text,
    }
    node = {
        "node_name": f"{name}.thy",
        "theory_name": f"Draft.{name}",
        "status": status,
        "messages": messages,
    }
    return {"ok": not errors, "errors": errors, "nodes": [node | {"exports": []}]}


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def send(self, name, body):
        line = f"{name} {json.dumps(body)}\n".encode()
        self.wfile.write(b"%d\n%s" % (len(line), line) if len(line) > 100 else line)

    def handle(self):
        if self.rfile.readline().decode().strip() != PASSWORD:
            return
        self.send("OK", {"isabelle_id": "fake", "isabelle_name": "Fake"})
        for line in self.rfile:
            command, _, argument = line.decode().partition(" ")
            if command not in ("session_start", "use_theories"):
                self.send("ERROR", f"Bad command {command!r}")
                continue
            task = {"task": str(uuid.uuid4())}
            self.send("OK", task)
            self.send("NOTE", task | {"kind": "writeln", "message": "Working ..."})
            record(command, arguments := json.loads(argument))
            try:
                self.send("FINISHED", task | getattr(self, command)(**arguments))
            except LookupError as error:
                self.send("FAILED", task | {"kind": "error", "message": error.args[0]})

    def session_start(self, session, **_):
        if START == "refuse":
            raise LookupError(f'Undefined session(s): "{session}"')
        # Like Poly/ML, it is in a process group of its own.
        record("process", subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
        return {"session_id": SESSION, "tmp_dir": os.environ["TMPDIR"]}

    def use_theories(self, session_id, theories, master_dir, **_):
        (name,) = theories
        record("theory", text := Path(master_dir, f"{name}.thy").read_text())
        if session_id != SESSION or not text.startswith(f"theory {name}\n"):
            raise LookupError("Bad session or theory name")
        if "Missing." in text:
            raise LookupError("Bad theory import")
        if "crash" in text or ("once" in text and not (FOLDER / "died").exists()):
            (FOLDER / "died").touch()
            os._exit(1)
        if "garbled" in text:
            self.wfile.write(b"FINISHED {nonsense\n")
        if "silent" in text:
            time.sleep(60)
        return check(name, text)


START = (FOLDER / "start").read_text() if (FOLDER / "start").exists() else None
assert sys.argv[2:] == ["server"]
record("process", os.getpid())
record("environment", dict(os.environ))
if START == "exit":
    sys.exit("Unknown JAVA_HOME")
if START == "hang":
    time.sleep(60)
with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection) as server:
    print(f'server "isabelle" = 127.0.0.1:{server.server_address[1]} (password "{PASSWORD}")', flush=True)
    server.serve_forever()
