import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from interrupting import interrupted, points_in
from portable import has_mode
from recurgent import UsageError
from recurgent.admin import health
from recurgent.storage.database import Database

FIRST = "CREATE TABLE counter (n INTEGER); INSERT INTO counter VALUES (0)"
SECOND = "ALTER TABLE counter ADD COLUMN name TEXT"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "test.db"


def count(database):
    return database.query("SELECT n FROM counter")[0]["n"]


def increment(database):
    with database.writing() as connection:
        connection.execute("UPDATE counter SET n = ?", [count(database) + 1])


def written(path, migrations):
    database = Database(path, migrations)
    increment(database)
    database.close()


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_lose_no_update(path, in_memory):
    database = Database(":memory:" if in_memory else path, [FIRST])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, [database] * 40))
    assert count(database) == 40


def test_processes_may_create_it_together(path):
    code = (
        "import sys; from recurgent.storage.database import Database\n"
        "with Database(sys.argv[1], [sys.argv[2]]).writing() as c:\n"
        "    c.execute('UPDATE counter SET n = n + 1')"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, path, FIRST]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert count(Database(path, [FIRST])) == 3
    assert has_mode(path, 0o600)


def test_a_failed_transaction_leaves_nothing_even_inside_another(path):
    database = Database(path, [FIRST])

    def fail():
        with pytest.raises(KeyError), database.writing():
            increment(database)
            raise KeyError

    fail()
    with database.writing():
        increment(database)
        fail()
    assert count(database) == 1


def test_migrations_keep_the_data_and_a_failed_one_changes_nothing(path):
    written(path, [FIRST])
    with pytest.raises(sqlite3.OperationalError):
        count(Database(path, [FIRST, SECOND, "NONSENSE"]))
    [row] = Database(path, [FIRST, SECOND]).query("SELECT * FROM counter")
    assert dict(row) == {"n": 1, "name": None}


@pytest.mark.parametrize("problem", ["format 2", "damaged"])
def test_what_cannot_be_read_is_refused_untouched_unless_derived(path, problem):
    written(path, [FIRST, SECOND])
    if problem == "damaged":
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    with pytest.raises(UsageError, match=problem):
        count(Database(path, [FIRST]))
    assert path.read_bytes() == before
    assert count(Database(path, [FIRST], derived=True)) == 0


def test_an_old_sqlite_is_named_on_opening_and_by_doctor(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(UsageError, match=r"SQLite 3\.31\.1.*3\.35 or later"):
        Database(tmp_path / "a.db", ["CREATE TABLE t (x)"]).query("SELECT * FROM t")
    [finding] = [each for each in health.examine() if each.subject == "sqlite"]
    assert not finding.is_ok and "3.35" in finding.detail


@pytest.mark.parametrize(("kind", "mode"), [("nfs4", "delete"), ("cifs", "delete"), ("xfs", "wal")])
@pytest.mark.posix("table of mounts")
def test_a_database_on_a_network_folder_leaves_wal(tmp_path, monkeypatch, kind, mode):
    """The list of mounts is made up, since a test cannot mount a share."""
    earlier = Database(tmp_path / "a.db", ["CREATE TABLE t (x); INSERT INTO t VALUES (7)"])
    earlier.query("SELECT * FROM t")
    earlier.close()
    places = {"/": "ext4", str(tmp_path.resolve()): kind, f"{tmp_path.resolve()}/a": "nfs"}
    mounts = [SimpleNamespace(mountpoint=at, fstype=it, opts="rw") for at, it in places.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    monkeypatch.setattr("os.major", lambda device: 0)
    database = Database(tmp_path / "a.db", ["CREATE TABLE t (x)"])
    assert database.query("PRAGMA journal_mode")[0][0] == mode
    assert database.query("SELECT x FROM t")[0][0] == 7


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_in_a_nested_write_stays_ctrl_c_and_spares_the_writes_around_it(path):
    database = Database(path, [FIRST])
    with database.writing():
        points = points_in(lambda: increment(database))
    for point in range(points):
        before = count(database)
        with database.writing(), database.writing() as connection:
            connection.execute("UPDATE counter SET n = n + 100")
            where = interrupted(lambda: increment(database), point)
        assert count(database) - before in (100, 101), where
