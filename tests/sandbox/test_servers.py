import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from mathmill.api.errors import TransientError
from mathmill.api.generation import Programs
from mathmill_workloads.sandbox import Sandbox

NAP = "import time\ntime.sleep(30)"
STEP = """
from mathmill.api.errors import MathmillError
from mathmill.api.generation import Programs
from mathmill_workloads.sandbox import Sandbox
try:
    with Sandbox(Programs(seconds=60), workers=1) as sandbox:
        print(sandbox.run([{program!r}]))
except MathmillError as error:
    print(error)
"""


class Abandoned(BaseException):
    pass


def step(program, before=""):
    return [sys.executable, "-c", before + STEP.format(program=program)]


def printed_by(command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def server_of(sandbox):
    return psutil.Process(int(sandbox.run(["import os\nos.getppid()"])[0].answer))


def test_servers_start_only_when_needed():
    before = psutil.Process().children()
    with Sandbox(Programs()) as sandbox:
        assert sandbox.run([]) == sandbox.passes([]) == []
        assert psutil.Process().children() == before


def test_a_killed_server_is_replaced_and_its_program_runs_again():
    with Sandbox(Programs(), workers=1) as sandbox:
        idle = server_of(sandbox)
        idle.kill()
        busy = server_of(sandbox)

        def kill_once():
            if not has_ended(busy):
                wait_until(busy.children)
                busy.kill()

        program = f"import os, time\nif os.getppid() == {busy.pid}: time.sleep(30)\nos.getppid()"
        last = psutil.Process(int(sandbox.run([program], kill_once)[0].answer))
        assert len({idle, busy, last}) == 3
    assert has_ended(last)


def test_servers_that_keep_dying_fail_the_step():
    others = set(psutil.Process().children())

    def kill_servers():
        for server in set(psutil.Process().children()) - others:
            with suppress(psutil.NoSuchProcess):
                server.kill()

    with Sandbox(Programs(), workers=1) as sandbox, pytest.raises(TransientError, match="keeps losing"):
        sandbox.run(["1"], kill_servers)


def test_abandoned_work_stops_and_the_sandbox_goes_on(sandbox):
    programs = []

    def abandon():
        programs.extend(one for server in servers for one in server.children())
        if programs:
            raise Abandoned

    sandbox.start()  # Or the first server to be ready would run both programs.
    servers = {psutil.Process(int(one.answer)) for one in sandbox.run(["import os\nos.getppid()"] * 2)}
    assert len(servers) == 2
    with pytest.raises(Abandoned):
        sandbox.run([NAP], abandon)
    wait_until(lambda: all(map(has_ended, programs)))
    assert sandbox.run(["2"])[0].answer == "2"


def test_servers_and_programs_die_with_the_step():
    def is_napping():
        family[:] = psutil.Process(process.pid).children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            return len(family) == 2 and all(one.status() == psutil.STATUS_SLEEPING for one in family)

    family = []
    with subprocess.Popen(step(NAP)) as process:
        try:
            wait_until(is_napping)
        finally:
            process.send_signal(signal.SIGKILL)
    start = time.monotonic()
    wait_until(lambda: all(map(has_ended, family)))
    assert time.monotonic() - start < 10


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("ERRNO(38), 'landlock_create_ruleset'", "Function not implemented"),
        # These claim success and do nothing, which only the self-check can notice.
        ("ERRNO(0), 'landlock_restrict_self'", "a program could read files"),
        ("ERRNO(0), 'prctl', Arg(0, EQ, 22)", "a program could open sockets, send signals, start processes"),
    ],
)
def test_it_refuses_where_the_kernel_does_not_isolate(rule, reason):
    kernel = f"from pyseccomp import *\nf = SyscallFilter(ALLOW)\nf.add_rule({rule})\nf.load()\n"
    message = printed_by(step("1", before=kernel))
    assert message.startswith("programs cannot be isolated here") and reason in message


def test_it_works_without_privileges(tmp_path):
    (secret := tmp_path / "secret").write_text("42")
    command = step(f"import os, sympy.crypto\nprint(os.getuid())\nopen({str(secret)!r})")
    user = os.getuid() or 65534
    if os.getuid() == 0:
        # The one capability lets `nobody` reach an interpreter in root's home.
        only_reading = [f"--{kind}-caps=-all,+dac_read_search" for kind in ("inh", "ambient")]
        command = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *only_reading, *command]
    assert f"output='{user}\\n', error=\"PermissionError" in printed_by(command)
