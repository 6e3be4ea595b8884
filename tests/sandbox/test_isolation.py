"""Every attempt is aimed at a file, listener or process that the test made."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mathmill.api.generation import Programs
from mathmill_workloads.sandbox import Sandbox

SEARCH = """
import os, sys
texts = [str(os.environ), str(sys.argv)]
frame = sys._getframe()
while frame := frame.f_back:
    texts.append(str(frame.f_locals))
for descriptor in range(64):
    try:
        texts.append(str(os.pread(descriptor, 1 << 20, 0)))
    except OSError:
        pass
print(any("hidden-" + "treasure" in text for text in texts))
"""


def assert_refused(sandbox, attempts, opening=""):
    outcomes = sandbox.run([f"import os\n{opening}\n{attempt}" for attempt in attempts])
    errors = {attempt: str(outcome.error) for attempt, outcome in zip(attempts, outcomes, strict=True)}
    assert {attempt: error for attempt, error in errors.items() if "PermissionError" not in error} == {}


@pytest.fixture
def bystander():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


@pytest.mark.parametrize(
    ("family", "kind"),
    [("AF_INET", "SOCK_STREAM"), ("AF_INET", "SOCK_DGRAM"), ("AF_UNIX", "SOCK_STREAM")],
)
def test_no_network(sandbox, family, kind):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind(("127.0.0.1", 0) if family == "AF_INET" else "")  # An empty name gets a fresh one.
        if kind == "SOCK_STREAM":
            listener.listen()
        listener.setblocking(False)
        attempt = f"s = socket({family}, {kind})\ns.connect({listener.getsockname()!r})\ns.send(b'x')"
        assert_refused(sandbox, [attempt], "from socket import *")
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == "SOCK_STREAM" else listener.recv(1)


def test_no_files(sandbox, tmp_path):
    (answers := tmp_path / "answers").write_text("42")
    before = answers.stat()
    attempts = [
        "open(file).read()",
        "open(file, 'a')",
        "os.open(file, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(file, 0)",
        "os.remove(file)",
        "os.rename(file, file + '2')",
        "os.link(file, file + '2')",
        "os.symlink(file, file + '2')",
        "os.chmod(file, 0)",
        "os.utime(file, (0, 0))",
        "os.setxattr(file, 'user.note', b'x')",
        "os.listdir(folder)",
        "os.mkdir(folder + '/new')",
        "open(folder + '/new', 'w')",
        "os.open(folder, os.O_TMPFILE | os.O_RDWR)",
        "open(os.path.dirname(os.__file__) + '/..' * 20 + file)",
        f"open({pytest.__file__!r})",
    ]
    assert_refused(sandbox, attempts, f"folder, file = {str(tmp_path)!r}, {str(answers)!r}")
    assert list(tmp_path.iterdir()) == [answers] and answers.stat() == before


def test_no_other_processes(sandbox, bystander):
    opening = f"""
import ctypes, fcntl, resource
pid = {bystander.pid}
libc = ctypes.CDLL(None, use_errno=True)
def call(name, *arguments):
    if libc[name](*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)
"""
    attempts = [
        "os.kill(pid, 9)",
        "call('tgkill', pid, pid, 9)",
        "call('ptrace', 0x4206, pid, 0, 0)",
        "call('process_vm_readv', pid, None, 0, None, 0, 0)",
        "fcntl.fcntl(1, fcntl.F_SETOWN, pid)",
        "resource.prlimit(pid, resource.RLIMIT_CPU, (0, 0))",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
        "os.sched_setaffinity(pid, {0})",
        *(f"open(f'/proc/{{pid}}/{name}', 'rb')" for name in ("environ", "cmdline", "mem", "maps", "fd/0")),
        "os.readlink(f'/proc/{pid}/cwd')",
        "os.kill(os.getppid(), 9)",
        "open(f'/proc/{os.getppid()}/fd/1')",
    ]
    assert_refused(sandbox, attempts, opening)
    assert bystander.poll() is None


def test_guards_cannot_be_lifted(sandbox):
    raised = "import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))"
    outlived = "import ctypes\nctypes.CDLL(None).prctl(1, 0, 0, 0, 0)"
    limit, death_signal = sandbox.run([raised, outlived])
    assert limit.error and death_signal.answer == "-1"


def test_nothing_of_the_step_is_inherited(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hidden-treasure")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key").write_text("hidden-treasure")
    with (tmp_path / "key").open() as file, Sandbox(Programs(), workers=1) as sandbox:
        os.set_inheritable(file.fileno(), True)
        search, variables = sandbox.run([SEARCH, "import os\nlen(os.environ)"])
        assert (search.answer, variables.answer) == ("False", "0")
        assert_refused(sandbox, [f"open({str(tmp_path / 'key')!r})", "os.listdir()"])

        # A program is a copy of its server, so the server must hold no trace of the step or of programs.
        sandbox.passes([("print('hidden-treasure')", "assert 'hidden-treasure'")])
        server = sandbox.run(["import os\nos.getppid()"])[0].answer
        assert any(b"PYTHONHASHSEED" in region for region in writable_memory(server))
        assert not any(b"hidden-treasure" in region for region in writable_memory(server))


def writable_memory(process):
    with Path(f"/proc/{process}/maps").open() as regions, Path(f"/proc/{process}/mem").open("rb") as memory:
        for span, rights, *_ in map(str.split, regions):
            if "w" in rights:
                start, end = (int(address, 16) for address in span.split("-"))
                yield os.pread(memory.fileno(), end - start, start)


def test_a_program_does_not_hold_its_tests(sandbox):
    (outcome,) = sandbox.passes([(SEARCH, "assert 'hidden-treasure'")])
    assert (outcome.output, outcome.error) == ("False\n", None)
    assert sandbox.run(["'hidden-treasure'\n" + SEARCH])[0].answer == "True"


def test_a_program_leaves_nothing_for_the_next(sandbox):
    spoiler = "import builtins, sympy\nsympy.pi = builtins.left = 3\nans = 1"
    sandbox.run([spoiler] * 4)
    outcomes = sandbox.run(["import builtins, sympy\nprint(sympy.pi, hasattr(builtins, 'left'))"] * 4)
    assert {outcome.output for outcome in outcomes} == {"pi False\n"}
