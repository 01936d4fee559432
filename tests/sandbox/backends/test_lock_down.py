"""The kernel's part alone: these go through libc, which the audit hook does not see."""

import errno
import os
import socket
import struct
import sys
from pathlib import Path

import pytest

from recurgent.sandbox.backends.process.lockdown import seccomp

pytestmark = [
    pytest.mark.kernel("ctypes"),
    pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no Landlock or seccomp"),
]

LIBC = "import ctypes, os\nlibc = ctypes.CDLL(None, use_errno=True)\n"


@pytest.fixture
def errno_of(run):
    def call(expression, *args, **settings):
        return run(f"{LIBC}return ctypes.get_errno() if {expression} < 0 else 0", *args, **settings)

    return call


@pytest.mark.parametrize(
    "call",
    [
        "truncate(b'readable/file', 0)",
        "link(b'readable/file', b'writable/new')",
        "symlink(b'../private', b'writable/new')",
        "chmod(b'readable/file', 0o777)",
        "utime(b'readable/file', None)",
    ],
)
def test_the_kernel_allows_no_links_modes_or_times(errno_of, call):
    os.mkdir("readable")
    Path("readable/file").write_text("kept")
    grants = {"read": ["readable"], "write": ["writable"]}
    assert errno_of(f"libc.{call}", **grants) in (errno.EACCES, errno.EPERM)
    assert (Path("readable/file").read_text(), os.listdir("writable")) == ("kept", [])


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_the_kernel_gives_no_socket_even_for_a_granted_host(errno_of, kind):
    with socket.socket(socket.AF_INET, kind) as listener:
        listener.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        call = f"libc.socket({int(socket.AF_INET)}, {int(kind)}, 0)"
        assert errno_of(call, hosts=[host]) == errno.EPERM


def test_one_of_a_socket_pair_cannot_reach_a_listener(run):
    body = """pair = (ctypes.c_int * 2)()
assert libc.socketpair(1, 1, 0, pair) == 0
return libc.connect(pair[0], args[0], len(args[0])), ctypes.get_errno()"""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("door")
        listener.listen()
        address = struct.pack("H", socket.AF_UNIX) + b"door\0"
        assert run(LIBC + body, address, write=["."]) == (-1, errno.EPERM)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "call",
    [
        "fork()",
        "execv(b'none', (ctypes.c_char_p * 1)())",
        "kill(args[0], 0)",
        "prctl(1, 0, 0, 0, 0)",
    ],
)
def test_the_kernel_allows_no_processes_or_signals(errno_of, call):
    assert errno_of(f"libc.{call}", os.getpid()) == errno.EPERM


def test_the_memory_cap_cannot_be_raised(failure):
    error = failure("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))")
    assert "not allowed to raise" in str(error)


def test_a_worker_holds_only_its_channel_and_the_null_device(run):
    body = """
        import os, stat
        kinds = []
        for descriptor in range(256):
            try:
                kinds.append(stat.filemode(os.fstat(descriptor).st_mode)[0])
            except OSError:
                pass
        return kinds
    """
    assert run(body, role="fresh worker") == ["c", "c", "c", "s"]


def test_an_unknown_processor_has_no_lock_down():
    with pytest.raises(OSError, match="riscv64"):
        seccomp.build("riscv64", 1)
