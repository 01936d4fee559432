"""A SQLite file that is granted by name."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

import recurgent

CONNECT = "import sqlite3\nwith sqlite3.connect(args[0]) as db:\n    "
COUNT = CONNECT + "result = db.execute('select count(*) from t').fetchone()[0]"
ADD = CONNECT + "db.execute('insert into t values (1)')"


@pytest.fixture(params=["delete", "wal"])
def database(request):
    with contextlib.closing(sqlite3.connect("app.db")) as db:
        db.executescript(
            f"pragma journal_mode={request.param}; create table t (n); insert into t values (0)"
        )
    return os.path.realpath("app.db")


@pytest.fixture
def held(database):
    """The host's own connection."""
    db = sqlite3.connect(database, isolation_level=None, check_same_thread=False, timeout=30)
    db.execute("select * from t").fetchall()
    yield db
    db.close()


@pytest.mark.parametrize("grant", ["app.db", "."])
@pytest.mark.parametrize("name", ["'app.db'", "'file:app.db?mode=ro', uri=True"])
def test_reading_leaves_nothing_behind(run, database, grant, name):
    assert run(COUNT.replace("args[0]", name) + "\nreturn result", read=[grant]) == 1
    assert os.listdir() == ["app.db"]


@pytest.mark.kernel("writing SQLite files")
def test_writing_leaves_nothing_behind(agent_with, database):
    agent = agent_with({"add": ADD, "count": COUNT}, write=[database])
    agent.add(database)
    agent.add(database)
    assert (agent.count(database), os.listdir()) == (3, ["app.db"])


@pytest.mark.parametrize("mode", ["delete", "truncate", "wal"])
@pytest.mark.kernel("writing SQLite files")
def test_a_program_makes_a_new_database(run, mode):
    body = """
        import sqlite3
        sqlite3.connect("new.db").executescript(
            f"pragma journal_mode={args[0]}; create table t (n); insert into t values (7); vacuum"
        )
    """
    run(body, mode, write=["new.db"])
    with contextlib.closing(sqlite3.connect("new.db")) as db:
        assert db.execute("select n from t").fetchall() == [(7,)]


def test_a_reader_sees_what_the_host_commits(agent_with, database, held):
    agent = agent_with({"count": COUNT}, read=[database])
    for expected in (2, 3, 4):
        held.execute("insert into t values (1)")
        assert agent.count(database) == expected


@pytest.mark.kernel("writing SQLite files")
def test_the_host_and_a_program_write_side_by_side(agent_with, database, held):
    agent = agent_with({"add": ADD}, write=[database])
    thread = threading.Thread(
        target=lambda: [held.execute("insert into t values (2)") for _ in range(30)]
    )
    agent.add(database)
    thread.start()
    for _ in range(29):
        agent.add(database)
    thread.join()
    assert held.execute("select count(*), sum(n) from t").fetchone() == (61, 90)
    assert held.execute("pragma integrity_check").fetchone() == ("ok",)


def test_the_host_keeps_its_lock(agent_with, database, held):
    held.execute("begin immediate")
    agent = agent_with({"count": COUNT}, write=[database])
    assert agent.count(database) == 1
    other = "import sqlite3; sqlite3.connect('app.db', timeout=0).execute('begin immediate')"
    assert b"locked" in subprocess.run([sys.executable, "-c", other], capture_output=True).stderr


@pytest.mark.kernel("writing SQLite files")
def test_a_transaction_that_is_left_open_or_killed_is_undone(agent_with, database, held):
    leave = """
        import sqlite3
        db = sqlite3.connect(args[0])
        db.execute("pragma cache_size=1")
        db.executemany("insert into t values (?)", [["x" * 1000]] * 200)
        while args[1]:
            pass
    """
    agent = agent_with(
        {"leave": leave, "count": COUNT}, write=[database], timeout=0.5, tolerant=True
    )
    assert agent.leave(database, False).status == "ok"
    held.execute("insert into t values (1)")
    assert agent.leave(database, True).error_type == "timeout"
    assert agent.count(database).value == 2


@pytest.mark.kernel("writing SQLite files")
def test_a_read_grant_allows_no_change(failure, database):
    assert f"write=[{database!r}]" in str(failure(ADD, database, read=[database]))


@pytest.mark.parametrize(
    "action",
    [
        "sqlite3.connect('other.db').execute('select * from t')",
        "sqlite3.connect('file:other.db?mode=ro', uri=True).execute('select * from t')",
        pytest.param(
            "sqlite3.connect('app.db').execute('attach \"other.db\" as other')",
            marks=pytest.mark.kernel("writing SQLite files"),
        ),
        pytest.param(
            "sqlite3.connect('app.db').execute('vacuum into \"other.db2\"')",
            marks=pytest.mark.kernel("writing SQLite files"),
        ),
        "open('other.db-journal', 'w')",
    ],
)
def test_a_neighbour_is_denied_even_if_caught(failure, database, action):
    with contextlib.closing(sqlite3.connect("other.db")) as db:
        db.execute("create table t (n)")
    error = failure(
        f"import sqlite3\ntry:\n    {action}\nexcept Exception:\n    pass", write=[database]
    )
    assert error.error_type == "denied"
    assert f"=[{os.path.realpath('other.db')!r}"[:-1] in str(error)
    assert sorted(os.listdir()) == ["app.db", "other.db"]


ASK_THE_HELPER = """
    import gc, os
    [databases] = [each for each in gc.get_objects() if type(each).__name__ == "Databases"]
    try:
        return databases._journals(os.getcwd() + "/" + args[0], args[1])
    except OSError:
        return "refused"
"""


@pytest.mark.parametrize("grant", ["read", "write"])
@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_RDWR | os.O_CREAT, None])
@pytest.mark.kernel("writing SQLite files")
def test_the_helper_touches_only_a_granted_databases_journals(run, grant, flags):
    with contextlib.closing(sqlite3.connect("app.db")) as db:
        db.execute("create table t (n)")
    names = ["private", "other.db-wal", "notes.txt-wal", "app.db-private", "app.db/../other.db-wal"]
    for name in (*names[:4], "notes.txt"):
        with open(name, "w") as file:
            file.write("private")
    os.symlink("private", "app.db-shm")
    grants = {grant: ["app.db", "notes.txt"]}
    for name in names + ["app.db-shm"] * (flags is not None):
        assert run(ASK_THE_HELPER, name, flags, **grants) == "refused"
    assert {Path(name).read_text() for name in names[:4]} == {"private"}


@pytest.mark.kernel("writing SQLite files")
def test_the_helper_lets_a_reader_change_no_journal(run, database, held):
    held.execute("begin immediate")
    held.execute("insert into t values (1)")
    before = sorted(os.listdir())
    for name in before[1:]:
        assert run(ASK_THE_HELPER, name, os.O_RDWR, read=[database]) == "refused"
        run(ASK_THE_HELPER, name, None, read=[database])
    assert sorted(os.listdir()) == before and len(before) > 1


def test_a_database_that_a_library_opens_needs_its_grant(run, failure, database, monkeypatch):
    Path("counter.py").write_text(
        "def count(*args):\n" + textwrap.indent(COUNT + "\nreturn result", "    ")
    )
    monkeypatch.syspath_prepend(os.getcwd())
    body = "import counter\nreturn counter.count(args[0])"
    assert f"read=[{database!r}]" in str(failure(body, database, imports=["counter"]))
    assert run(body, database, imports=["counter"], read=[database]) == 1


def test_connections_that_are_never_closed_do_not_run_out(agent_with, database):
    loop = "for _ in range(300): sqlite3.connect(args[0]).execute('select * from t')"
    top_level = """
        import sqlite3
        db = sqlite3.connect("app.db")
        def add(self, n): return db.execute("select count(*) + ? from t", [n]).fetchone()[0]
    """
    agent = agent_with({"count": COUNT, "loop": loop, "add": top_level}, read=[database])
    assert recurgent.map(agent.count, [database] * 300) == [1] * 300
    assert recurgent.map(agent.add, range(4)) == [1, 2, 3, 4]
    assert agent.loop(database) is None


@pytest.mark.kernel("writing SQLite files")
def test_a_database_needs_no_more_than_its_folder(run):
    body = """
        import sqlite3, tempfile
        for folder in ("out", tempfile.mkdtemp()):
            sqlite3.connect(f"{folder}/t.db").executescript("create table t (n); vacuum")
    """
    run(body, write=["out"])
    assert os.listdir("out") == ["t.db"]
