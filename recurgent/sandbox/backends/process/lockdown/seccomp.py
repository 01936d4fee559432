"""The system calls that a worker may make, as a BPF program. All others fail with EPERM."""

from __future__ import annotations

import errno
import struct
from collections.abc import Sequence

# For each machine: its audit architecture, and its column in the table below.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

# name:x86-64:aarch64, with "-" where a machine lacks the call. Landlock vets those that take paths.
_TABLE = """
read:0:63 write:1:64 close:3:57 lseek:8:62 pread64:17:67 pwrite64:18:68 readv:19:65 writev:20:66
sendto:44:206 recvfrom:45:207 getsockname:51:204 dup:32:23 dup2:33:- dup3:292:24 pipe2:293:59
stat:4:- fstat:5:80 lstat:6:- newfstatat:262:79 statx:332:291 statfs:137:43 fstatfs:138:44
access:21:- faccessat:269:48 faccessat2:439:439 readlink:89:- readlinkat:267:78 getdents64:217:61
getcwd:79:17 chdir:80:49 fsync:74:82 fdatasync:75:83 ftruncate:77:46 sendfile:40:71
mkdir:83:- mkdirat:258:34 rmdir:84:- unlink:87:- unlinkat:263:35
rename:82:- renameat:264:38 renameat2:316:276
mmap:9:222 mprotect:10:226 munmap:11:215 brk:12:214 mremap:25:216 madvise:28:233 msync:26:227
rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139 sigaltstack:131:132
poll:7:- ppoll:271:73 select:23:- pselect6:270:72 eventfd2:290:19
epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232:- epoll_pwait:281:22
futex:202:98 set_robust_list:273:99 rseq:334:293 sched_yield:24:124 sched_getaffinity:204:123
nanosleep:35:101 clock_nanosleep:230:115 clock_gettime:228:113 clock_getres:229:114
gettimeofday:96:169 time:201:- times:100:153 getrusage:98:165 sysinfo:99:179 uname:63:160
getpid:39:172 gettid:186:178 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177
recvmsg:47:212 getrandom:318:278 restart_syscall:219:128 exit:60:93 exit_group:231:94
open:2:- openat:257:56 clone:56:220 clone3:435:435 socketpair:53:199
copy_file_range:326:285 fcntl:72:25 ioctl:16:29 prlimit64:302:261 tgkill:234:131
"""

_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_WHOLE = 0xFFFFFFFF
# These calls fail as they do where the system lacks them, so that libraries take another way.
# A filter cannot read the flags of clone3, and Python 3.14 copies a file by reading it on EXDEV.
_LACKING = {"clone3": errno.ENOSYS, "copy_file_range": errno.EXDEV}
_FICLONE = 0x40049409
_CLONE_THREAD, _O_TRUNC, _O_ACCMODE, _SOCK_STREAM = 0x10000, 0o1000, 3, 1
# Before ABI 3, Landlock lets a file be truncated by opening it for reading.
_OPEN_MODES = (0, 1, 2, _O_TRUNC | 1, _O_TRUNC | 2)


def _conditions(pid: int) -> dict[str, tuple[int, int, Sequence[int]]]:
    """For each restricted call: which argument is checked, a mask, and the values allowed."""
    return {
        "open": (1, _O_TRUNC | _O_ACCMODE, _OPEN_MODES),
        "openat": (2, _O_TRUNC | _O_ACCMODE, _OPEN_MODES),
        "clone": (0, _CLONE_THREAD, [_CLONE_THREAD]),
        # asyncio needs a pair. A datagram socket could be pointed at another process.
        "socketpair": (1, 0xF, [_SOCK_STREAM]),
        # Duplicating, flags and locks, but not F_SETOWN, which signals other processes.
        "fcntl": (1, _WHOLE, [0, 1, 2, 3, 4, 5, 6, 7, 1030]),
        # TCGETS, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
        "ioctl": (1, _WHOLE, [0x5401, 0x541B, 0x5421, 0x5450, 0x5451]),
        "prlimit64": (0, _WHOLE, [0]),
        "tgkill": (0, _WHOLE, [pid]),
    }


def build(machine: str, pid: int) -> bytes:
    if machine not in _MACHINES:
        raise OSError(f"there is no table of system calls for {machine}")
    architecture, column = _MACHINES[machine]
    conditions = _conditions(pid)
    program = [
        _op(_LOAD, _ARCHITECTURE_OFFSET),
        _op(_JUMP_IF_EQUAL, architecture, then=1),
        _op(_RETURN, _KILL),
        _op(_LOAD, _NUMBER_OFFSET),
    ]
    for entry in _TABLE.split():
        name, *numbers = entry.split(":")
        if numbers[column] == "-":
            continue
        if name in conditions:
            verdict = [
                *(_no_clone_of_files() if name == "ioctl" else ()),
                *_allow_if(*conditions[name]),
            ]
        else:
            verdict = [_op(_RETURN, _FAIL | _LACKING[name] if name in _LACKING else _ALLOW)]
        program += [_op(_JUMP_IF_EQUAL, int(numbers[column]), otherwise=len(verdict)), *verdict]
    return b"".join([*program, _op(_RETURN, _FAIL | errno.EPERM)])


def _no_clone_of_files() -> list[bytes]:
    return [
        _op(_LOAD, _ARGUMENTS_OFFSET + 8),
        _op(_JUMP_IF_EQUAL, _FICLONE, otherwise=1),
        _op(_RETURN, _FAIL | errno.EXDEV),
    ]


def _allow_if(argument: int, mask: int, values: Sequence[int]) -> list[bytes]:
    return [
        _op(_LOAD, _ARGUMENTS_OFFSET + 8 * argument),
        _op(_AND, mask),
        *(_op(_JUMP_IF_EQUAL, value, then=len(values) - at) for at, value in enumerate(values)),
        _op(_RETURN, _FAIL | errno.EPERM),
        _op(_RETURN, _ALLOW),
    ]


def _op(code: int, operand: int, then: int = 0, otherwise: int = 0) -> bytes:
    return struct.pack("HBBI", code, then, otherwise, operand)
