"""What is particular to the WebAssembly sandbox: its build, and what it does without."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recurgent
from recurgent import DeniedError
from recurgent.sandbox.backends.wasm import component

pytestmark = pytest.mark.wasm

# All of these are native code, a thin layer on such code, or open a window.
COMPILED = """
antigravity bz2 ctypes curses fcntl grp idlelib lzma mmap msvcrt nt pty pwd readline resource syslog
termios tkinter tty turtle turtledemo winreg winsound
"""


def test_all_of_the_standard_library_that_is_python_imports(run):
    body = """
        import importlib, sys
        more = ["xml.dom.minidom", "email.mime.text", "encodings.shift_jis", "logging.handlers"]
        failed = []
        for name in [name for name in sys.stdlib_module_names if name[0] != "_"] + more:
            try:
                importlib.import_module(name)
            except ImportError:
                failed.append(name)
        return sorted(failed)
    """
    assert run(body) == COMPILED.split()


@pytest.mark.parametrize(
    "package", ["numpy", "polars", "scipy.stats", "matplotlib", "pydantic", "bz2"]
)
def test_a_compiled_package_names_the_way_out_and_is_not_repaired(scripted, package):
    name = package.partition(".")[0]
    agent, provider = scripted(f"import {package}\nresult = 1", "result = 2", imports=[name])
    with pytest.raises(DeniedError, match=r'has compiled code.*sandbox="process"'):
        agent.compute()
    assert len(provider.requests) == 1


def test_a_package_whose_compiled_part_is_optional_works(run):
    assert run("import yaml\nreturn yaml.safe_load('a: [1]')", imports=["yaml"]) == {"a": [1]}


def test_a_program_may_do_without_a_compiled_package(run):
    body = "try:\n    import numpy\nexcept ImportError:\n    return 'without'"
    assert run(body, imports=["numpy"]) == "without"


def test_a_frame_is_refused_before_a_request_is_paid_for(scripted):
    agent, provider = scripted("def count(self, rows): return len(rows)")
    frame = pd.DataFrame({"n": [1, 2]})
    with pytest.raises(DeniedError, match=r"cannot load pandas.*plain lists and dicts"):
        agent.count(frame)
    assert not provider.requests
    assert agent.count(frame.to_dict("records")) == 2


def test_the_cells_of_a_column_or_an_array_cross(scripted):
    agent, provider = scripted("def double(self, n): return n * 2")
    assert agent.double(np.int64(2)) == 4
    assert recurgent.map(agent.double, np.arange(3)) == [0, 2, 4]
    assert pd.Series([1, 2]).apply(agent.double).tolist() == [2, 4]
    assert "may import" not in provider.requests[0].user_prompt


def test_a_thread_is_refused_with_advice_that_a_repair_can_follow(scripted):
    pool = "with ThreadPoolExecutor() as pool:\n    result = sum(pool.map(abs, [-1, -2]))"
    agent, provider = scripted("threading.Thread(target=print).start()", pool)
    assert agent.total() == 3
    assert "has no threads. Use a loop, or" in provider.requests[1].user_prompt


@pytest.mark.parametrize(
    "change",
    [
        "db.execute('insert into t values (1)')",
        "db.execute('pragma query_only = false'); db.execute('insert into t values (1)')",
        "sqlite3.connect('out/new.db').execute('create table t (n)')",
        "db.execute('attach \"out/new.db\" as other')",
    ],
)
def test_a_change_to_a_sqlite_file_is_refused_and_never_lost(failure, change):
    os.mkdir("out")
    with contextlib.closing(sqlite3.connect("out/app.db")) as db:
        db.execute("create table t (n)")
    body = f"import sqlite3\ndb = sqlite3.connect('out/app.db')\ntry: {change}\nexcept: pass"
    error = failure(body, write=["out"])
    assert error.error_type == "denied" and "a SQLite file" in str(error)
    assert os.listdir("out") == ["app.db"]


LOCAL_TIME = """
import datetime as dt, time
def run(self):
    found = [time.tzname, time.timezone, abs(dt.datetime.now().timestamp() - time.time()) < 60]
    found += [dt.date.today() == dt.datetime.now().date()]
    for moment in (1711846799, 1711846800, 1729990799.5, 1729990800, 1729994400, 1700000000):
        local, fields = dt.datetime.fromtimestamp(moment), time.localtime(moment)
        aware = local.astimezone()
        found += [repr(local), local.timestamp(), str(aware), aware.tzname(), time.ctime(moment)]
        found += [tuple(fields), time.mktime(fields), time.strftime("%H %z %Z %%Z", fields)]
        found += [str(local.astimezone(dt.UTC)), str(dt.date.fromtimestamp(moment))]
    for fold in (0, 1):
        found += [dt.datetime(2024, 3, 31, 2, 30, fold=fold).timestamp()]
    return found
"""


@pytest.mark.posix("TZ variable that names a zone")
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Pacific/Kiritimati", "EST5"])
def test_local_time_is_the_hosts(zone):
    host = f"""
import json, recurgent, recurgent.testing
agent = recurgent.Agent("clock", provider=recurgent.testing.ScriptedProvider({LOCAL_TIME!r}))
exec({LOCAL_TIME!r})
print(json.dumps([agent.run(), run(None)]))
"""
    said = subprocess.check_output([sys.executable, "-c", host], env=os.environ | {"TZ": zone})
    inside, outside = json.loads(said)
    assert inside == outside


def test_maxsize_still_serves_as_infinity(run):
    body = """
        import csv, sys
        from sys import maxsize as most
        csv.field_size_limit(sys.maxsize)
        return min(sys.maxsize, 5 * 10**9), max(-most, -5 * 10**9)
    """
    assert run(body) == (5 * 10**9, -5 * 10**9)


def test_local_time_in_sql_is_refused_and_not_null(failure, run):
    query = "import sqlite3\nreturn sqlite3.connect(':memory:').execute({!r}).fetchone()"
    assert "local time in SQL" in str(failure(query.format("select date('now', 'localtime')")))
    assert run(query.format("select date('2024-01-31', '+1 day')")) == ("2024-02-01",)


def test_an_error_has_the_hosts_number_and_words(run):
    body = """
        import errno
        try:
            open("none")
        except FileNotFoundError as error:
            return error.errno == errno.ENOENT, str(error)
    """
    with pytest.raises(FileNotFoundError) as caught:
        Path("none").read_text()
    assert run(body, read=["."]) == (True, str(caught.value))


def test_a_large_file_is_written_and_read_whole(run):
    body = """
        import pathlib
        data = bytes(range(256)) * 20_000
        pathlib.Path("big.bin").write_bytes(data)
        return pathlib.Path("big.bin").read_bytes() == data
    """
    assert run(body, write=["big.bin"]) and os.path.getsize("big.bin") == 5_120_000


def test_memoised_recursion_goes_as_deep_as_python_allows(run):
    body = """
        import functools
        depth = functools.cache(lambda n: n and 1 + depth(n - 1))
        return depth(900)
    """
    assert run(body) == 900


def test_no_program_can_change_the_build_or_the_store(unhooked, home):
    built = component.path()
    (home / "programs").mkdir(parents=True)
    for attempt, path in (("open(args[0], 'ab')", built), ("os.rmdir(args[0])", home / "programs")):
        assert unhooked(attempt, path, write=[path.parents[1]]) == "PermissionError"


def test_processes_share_one_build_and_replace_a_broken_one(tmp_path):
    """The compiler is scripted: it copies the build that the other tests use."""
    cache, built = tmp_path / "cache", component.path()
    host = f"""
import pathlib, time, recurgent, recurgent.testing
from recurgent.sandbox.backends.wasm import component
def copy(target, progress):
    print("built")
    time.sleep(1)
    component.write_atomically(target, pathlib.Path({str(built)!r}).read_bytes())
component._build, component._caches = copy, lambda: [pathlib.Path({str(cache)!r})]
print(recurgent.Agent("a", provider=recurgent.testing.ScriptedProvider("result = 7")).seven())
"""

    def said_by(count):
        command = [sys.executable, "-c", host]
        hosts = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(count)]
        return sorted(word for each in hosts for word in each.communicate()[0].split())

    cache.mkdir()
    for age in range(4):
        (cache / f"old-{age}.cwasm").touch()
        os.utime(cache / f"old-{age}.cwasm", (1000 - age, 1000 - age))
    assert said_by(3) == ["7", "7", "7", "built"]
    assert {each.stem for each in cache.glob("*.cwasm")} == {built.stem, "old-0", "old-1"}
    (cache / built.name).unlink()
    (cache / built.name).write_bytes(b"cut short")
    assert said_by(1) == ["7", "built"]
    shutil.rmtree(cache, ignore_errors=True)  # The build is large.


def test_a_build_that_fails_says_why_and_leaves_no_file(tmp_path, monkeypatch, failure, capfd):
    sources = component._sources() | {"world.wit": b"no world"}
    monkeypatch.setattr(component, "_sources", lambda: sources)
    monkeypatch.setattr(component, "_caches", lambda: [tmp_path / "cache"])
    error = failure("return 1", role="a role with no idle worker")
    assert "could not be built" in str(error) and "no world" in str(error)
    assert not [*tmp_path.glob("cache/*.cwasm")]
    assert "Building the WebAssembly sandbox, once" in capfd.readouterr().err


def test_without_its_packages_the_extra_is_named(failure, monkeypatch):
    monkeypatch.setitem(sys.modules, "componentize_py", None)
    error = failure("return 1", role="a role with no idle worker")
    assert error.error_type == "usage" and "recurgent[wasm]" in str(error)
