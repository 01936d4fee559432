"""Linux: no capabilities, Landlock for files, and a seccomp allow-list for everything else."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import stat
import struct
from collections.abc import Sequence

from ... import granted_paths
from . import seccomp

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_PR_SET_CHILD_SUBREAPER = 36
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RULE_PATH_BENEATH = 1

_WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 1, 1 << 2, 1 << 3
_REMOVE_DIR, _REMOVE_FILE, _MAKE_DIR, _MAKE_REG = 1 << 4, 1 << 5, 1 << 7, 1 << 8
_REFER, _TRUNCATE = 1 << 13, 1 << 14
_FILE_RIGHTS = _READ_FILE | _WRITE_FILE | _TRUNCATE
_READ = _READ_FILE | _READ_DIR
_WRITE = _READ | _FILE_RIGHTS | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_REG | _REFER
_RIGHTS_KNOWN_TO_ABI = {1: 13, 2: 14, 3: 15, 4: 15}

_libc = ctypes.CDLL(None, use_errno=True)


def adopt_orphans() -> None:
    """A killed worker's helper becomes this process's child: a container may have no reaper."""
    with contextlib.suppress(OSError):
        _call("prctl", _PR_SET_CHILD_SUBREAPER, 1)


def confine(readable: Sequence[str], writable: Sequence[str]) -> str:
    syscall_filter = seccomp.build(os.uname().machine, os.getpid())
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    _call("prctl", _PR_SET_DUMPABLE, 0)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1)
    abi = _restrict_files(readable, writable)
    _call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
    instructions = ctypes.create_string_buffer(syscall_filter)
    program = struct.pack("HP", len(syscall_filter) // 8, ctypes.addressof(instructions))
    _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program)
    return f"Landlock ABI {abi}, seccomp allow-list, resource limits, no capabilities"


def _restrict_files(readable: Sequence[str], writable: Sequence[str]) -> int:
    try:
        abi = _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError as error:
        raise OSError("this kernel offers no Landlock, which came with Linux 5.13") from error
    handled = (1 << _RIGHTS_KNOWN_TO_ABI.get(abi, 16)) - 1
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", handled), 8)
    for paths, rights in ((readable, _READ), (writable, _WRITE)):
        for path in paths:
            # A path that has just gone gets no rule, like one that was never there.
            with contextlib.suppress(FileNotFoundError), granted_paths.opened(path) as target:
                is_folder = stat.S_ISDIR(os.fstat(target).st_mode)
                allowed = rights & handled & (~0 if is_folder else _FILE_RIGHTS)
                rule = struct.pack("=Qi", allowed, target)
                _call("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule)
    _call("syscall", _RESTRICT_SELF, ruleset)
    os.close(ruleset)
    return abi


def _call(function: str, *arguments: int | bytes) -> int:
    # The kernel insists that unused arguments are zero, at their full width.
    padded = (*arguments, *[0] * (5 - len(arguments)))
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in padded]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(f"{function}({arguments[0]!r}) failed: {os.strerror(ctypes.get_errno())}")
    return result
