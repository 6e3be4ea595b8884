"""The system calls that a program may make. Any other fails with EPERM, even for root."""

import errno
import fcntl
import os

import pyseccomp  # type: ignore[import-untyped, unused-ignore]
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

_ALLOWED = {
    "memory": "brk mmap mprotect mremap munmap",
    "open descriptors": "close dup dup2 dup3 lseek pread64 read readv recvmsg write writev",
    "finding modules": "fstat getcwd getdents64 lstat newfstatat readlink readlinkat stat statx",
    "time": "clock_getres clock_gettime clock_nanosleep getrusage gettimeofday nanosleep time times",
    "waiting": "pause poll ppoll pselect6 restart_syscall sched_yield select",
    "its own signals": "alarm getitimer rt_sigaction rt_sigprocmask rt_sigreturn setitimer sigaltstack",
    "itself": "exit exit_group getegid geteuid getgid getpid getppid getrandom gettid getuid",
}
# Before Linux 6.2, Landlock lets a file that can be read be truncated.
_CHANGING_FLAGS = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
# Others take locks, or aim signals at a process.
_FCNTL_COMMANDS = (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD_CLOEXEC)
# WAIT, WAKE and WAIT_BITSET, each private to the process, and the last on either clock.
_FUTEX_OPERATIONS = (128, 129, 137, 393)


def compiled_filter() -> bytes:
    """A BPF program. Compiling takes longer than most programs do, so a server does it once."""
    rules = pyseccomp.SyscallFilter(ERRNO(errno.EPERM))
    for name in " ".join(_ALLOWED.values()).split():
        rules.add_rule(ALLOW, name)
    rules.add_rule(ALLOW, "openat", Arg(2, MASKED_EQ, _CHANGING_FLAGS, 0))
    rules.add_rule(ALLOW, "prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))  # Reading its own limits.
    for command in _FCNTL_COMMANDS:
        rules.add_rule(ALLOW, "fcntl", Arg(1, EQ, command))
    for operation in _FUTEX_OPERATIONS:
        rules.add_rule(ALLOW, "futex", Arg(1, EQ, operation))
    rules.add_rule(ERRNO(errno.ENOTTY), "ioctl")  # Python takes this, unlike EPERM, as a plain no.
    source, sink = os.pipe()
    with os.fdopen(source, "rb") as compiled:
        with os.fdopen(sink, "wb") as file:
            rules.export_bpf(file)
        return compiled.read()
