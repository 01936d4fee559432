"""The size and seed of a run, and the processes that it starts."""

import contextlib
import os
import subprocess
import sys
import time

import psutil

SCALE = float(os.environ.get("SCALE", "1"))
SEED = int(os.environ.get("SEED", "0"))
#: Whatever takes this long has hung, even on a busy machine.
HANG_SECONDS = 90


def scaled(count, least=1):
    return max(least, round(count * SCALE))


@contextlib.contextmanager
def python(*arguments, **options):
    """A child interpreter with all three streams piped, killed at the end if it still runs."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, text=True, **pipes | options) as child:
        try:
            yield child
        finally:
            child.kill()


def output_of(child):
    """Its standard output, once it has ended well."""
    output, errors = child.communicate(timeout=10 * HANG_SECONDS)
    assert child.returncode == 0, errors[-3000:]
    return output


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.005)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
