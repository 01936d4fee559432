"""macOS: a Seatbelt profile that denies whatever it does not name."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence

# What `os.uname`, `os.cpu_count` and numeric libraries ask about the machine. To allow every name
# would include `kern.procargs2`, which gives the arguments and the variables of any process.
_SYSCTLS = """
hw.activecpu hw.byteorder hw.cachelinesize hw.cachelinesize_compat hw.cpufamily hw.cpusubtype
hw.cputype hw.l1dcachesize hw.l1icachesize hw.l2cachesize hw.l3cachesize hw.logicalcpu
hw.logicalcpu_max hw.machine hw.memsize hw.ncpu hw.nperflevels hw.pagesize hw.pagesize_compat
hw.perflevel0.logicalcpu hw.perflevel0.physicalcpu hw.physicalcpu hw.physicalcpu_max
kern.hostname kern.maxfilesperproc kern.osproductversion kern.osrelease kern.ostype kern.osversion
kern.usrstack64 kern.version machdep.cpu.brand_string sysctl.proc_translated
"""


def confine(readable: Sequence[str], writable: Sequence[str]) -> str:
    problem = ctypes.c_char_p()
    library = ctypes.CDLL("/usr/lib/libSystem.dylib")
    rules = profile(readable, writable).encode()
    if library.sandbox_init(rules, ctypes.c_uint64(0), ctypes.byref(problem)):
        raise OSError(f"Seatbelt refused the profile: {(problem.value or b'').decode()}")
    return "Seatbelt, resource limits (no memory cap)"


def profile(readable: Sequence[str], writable: Sequence[str]) -> str:
    names = " ".join(f'(sysctl-name "{name}")' for name in _SYSCTLS.split())
    rules = [
        "(version 1)",
        "(deny default)",
        # The default leaves these allowed. The first would show another process's variables.
        "(deny process-info* nvram* iokit-get-properties file-map-executable)",
        "(allow process-info-pidinfo (target self))",
        "(allow file-read-metadata)",
        f'(allow sysctl-read {names} (sysctl-name-prefix "hw.optional."))',
    ]
    for operations, paths in (
        ("file-read* file-map-executable", readable),
        ("file-read* file-write-data file-write-create file-write-unlink", writable),
    ):
        quoted = [json.dumps(path, ensure_ascii=False) for path in paths]
        rules += [f"(allow {operations} (subpath {path}))" for path in quoted]
    return "\n".join(rules)
