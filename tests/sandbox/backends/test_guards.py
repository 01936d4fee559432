"""What each sandbox stops by itself, when a program has turned the audit hook off."""

import os
import socket
import sys
from pathlib import Path

import pytest


@pytest.fixture
def grants(tmp_path):
    for name in ("private", "readable", "writable"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    os.chdir(tmp_path)
    return {"read": [tmp_path / "readable"], "write": [tmp_path / "writable"]}


def test_granted_files_can_be_opened(unhooked, grants):
    assert unhooked("open('readable/file'), open('writable/file', 'r+')", **grants) is None


@pytest.mark.parametrize(
    "attempt",
    [
        "open('private/file')",
        "os.listdir('private')",
        "open('writable/../private/file')",
        "open('readable/file', 'r+')",
        "open('readable/file', 'a')",
        "os.open('readable/file', os.O_RDONLY | os.O_TRUNC)",
        "os.open('private/new', os.O_RDONLY | os.O_CREAT)",
        "os.truncate('readable/file', 0)",
        "os.remove('readable/file')",
        "os.mkdir('private/new')",
        "os.rename('private/file', 'writable/new')",
        "os.rename('readable/file', 'writable/new')",
        "os.replace('writable/file', 'readable/file')",
        "os.rename('writable', 'private/new')",
    ],
)
def test_other_files_are_out_of_reach(unhooked, grants, attempt):
    # Landlock's first version calls a move between two folders a move between two drives.
    assert unhooked(attempt, **grants) in ("PermissionError", "OSError")
    for name in ("private", "readable", "writable"):
        assert [path.read_text() for path in Path(name).iterdir()] == [name]


@pytest.mark.parametrize(
    "attempt",
    [
        "open('writable/link')",
        "open('writable/link', 'w')",
        "open('writable/door/file')",
        "os.listdir('writable/door')",
        "os.remove('writable/door/file')",
        "open('writable/dangling', 'w')",
    ],
)
def test_a_link_does_not_lead_out_of_a_grant(unhooked, grants, attempt):
    for name, target in (("link", "private/file"), ("door", "private"), ("dangling", "private/a")):
        Path("writable", name).symlink_to(Path(target).absolute())
    assert unhooked(attempt, **grants) == "PermissionError"
    assert [path.read_text() for path in Path("private").iterdir()] == ["private"]


def test_a_granted_file_opens_none_of_its_neighbours(unhooked, grants):
    Path("private/other").write_text("other")
    grant = {"write": ["private/file"]}
    assert unhooked("open('private/file', 'w').write('new')", **grant) is None
    for attempt in ("open('private/other')", "os.listdir('private')", "os.remove('private/file')"):
        assert unhooked(attempt, **grant) == "PermissionError"


@pytest.mark.parametrize("family", ["socket.AF_INET", "1"], ids=["the host's", "WASI's"])
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_no_socket_reaches_even_a_granted_host(unhooked, family, kind):
    with socket.socket(socket.AF_INET, kind) as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        if kind == socket.SOCK_STREAM:
            listener.listen()
        # WASI numbers the kinds of socket from 5, in the other order.
        number = int(kind) if family != "1" else 7 - kind
        attempt = f"import socket; s = socket.socket({family}, {number}); s.connect(args[0])"
        sending = f"{attempt}; s.send(b'x')"
        assert unhooked(sending, ("127.0.0.1", port), hosts=[f"127.0.0.1:{port}"])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == socket.SOCK_STREAM else listener.recv(1)


@pytest.mark.skipif(sys.platform != "linux", reason="Windows and macOS have no /proc")
def test_the_hosts_variables_cannot_be_read_under_any_grant(unhooked):
    assert unhooked("open(args[0]).read()", f"/proc/{os.getpid()}/environ", read=["/"])


def test_a_program_can_keep_only_so_many_files_open(run, grants):
    body = """
        held = []
        try:
            while len(held) < 1000:
                held.append(open("readable/file"))
        except OSError as error:
            return len(held), error.strerror
    """
    count, reason = run(body, **grants)
    assert 240 < count <= 256 and reason == "Too many open files"
