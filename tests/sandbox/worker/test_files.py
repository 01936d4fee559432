import os
import sys

import pytest


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "cwd" / "data"
    (folder / "inner").mkdir(parents=True)
    (folder / "a.csv").write_text("n\n1\n2\n")
    (folder / "inner" / "b.txt").write_text("b")
    return folder


@pytest.fixture
def private(data):
    """A file beside the granted folder, whose name starts like the folder's."""
    path = data.with_name("data-private.txt")
    path.write_text("private")
    return path


def test_a_read_grant_serves_the_usual_ways_to_read(run, data):
    body = """
        import csv, glob, os, pathlib
        with open("data/a.csv") as file:
            rows = [row["n"] for row in csv.DictReader(file)]
        return (
            rows,
            pathlib.Path(args[0], "inner/b.txt").read_text(),
            glob.glob("data/**/*.txt", recursive=True),
            [path.name for path in args[0].rglob("*.csv")],
            [files for _, _, files in os.walk("data")],
        )
    """
    expected = (
        ["1", "2"],
        "b",
        [os.path.normpath("data/inner/b.txt")],
        ["a.csv"],
        [["a.csv"], ["b.txt"]],
    )
    assert run(body, data, read=["data"]) == expected


def test_a_write_grant_serves_the_usual_ways_to_write(run, data):
    body = """
        import os, pathlib, shutil, tempfile
        shutil.copytree("data/inner", "data/copy")
        shutil.copy("data/a.csv", "data/copy")
        shutil.copy2("data/a.csv", "data/c.csv")
        shutil.move("data/c.csv", "data/copy/d.csv")
        shutil.rmtree("data/inner")
        os.makedirs("data/x/y", exist_ok=True)
        pathlib.Path("data/a.csv").touch()
        with tempfile.NamedTemporaryFile("w", dir="data", delete=False) as file:
            file.write("new")
        os.replace(file.name, "data/a.csv")
        with open("data/x/t.txt", "w+") as file:
            file.write("abc")
            file.truncate(1)
    """
    run(body, write=[data])
    found = sorted(path.relative_to(data).as_posix() for path in data.rglob("*"))
    assert found == [
        "a.csv",
        "copy",
        "copy/a.csv",
        "copy/b.txt",
        "copy/d.csv",
        "x",
        "x/t.txt",
        "x/y",
    ]
    assert (data / "a.csv").read_text() == "new"


READ = {"load": "def load(self, path):\n    return open(path).read()"}


def test_relative_paths_follow_the_callers_working_directory(agent_with, data, monkeypatch):
    agent = agent_with(READ, read=[data])
    assert agent.load("data/inner/b.txt") == "b"
    monkeypatch.chdir(data / "inner")
    assert agent.load("b.txt") == "b"


def test_a_granted_file_can_be_replaced_between_calls(agent_with, private):
    agent = agent_with(READ, read=[private])
    assert agent.load(private) == "private"
    for text in ("second", "third"):
        private.with_name("next").write_text(text)
        os.replace(private.with_name("next"), private)
        assert agent.load(private) == text


@pytest.mark.parametrize(("grant", "path"), [("out/a.txt", "out/a.txt"), ("out/b", "out/b/a.txt")])
def test_a_write_target_need_not_exist(run, tmp_path, grant, path):
    run("with open(args[0], 'w') as file:\n    file.write('made')", path, write=[grant])
    assert (tmp_path / "cwd" / path).read_text() == "made"


def test_a_missing_file_in_a_granted_folder_is_no_denial(failure, data):
    error = failure("return open('data/none').read()", read=[data])
    assert (error.error_type, error.exception) == ("execution", "FileNotFoundError")


@pytest.mark.parametrize(
    ("action", "grant"),
    [
        ("open(args[0]).read()", "read"),
        ("args[0].read_bytes()", "read"),
        ("os.open(args[0].name, os.O_RDONLY)", "read"),
        ("open('data/../data-private.txt').read()", "read"),
        ("open('data/link').read()", "read"),
        ("open(args[0], 'a').write('x')", "write"),
        ("open('data/link', 'w')", "write"),
        ("os.open(args[0].name, os.O_WRONLY)", "write"),
        ("os.truncate(args[0], 0)", "write"),
        ("os.remove(args[0])", "write"),
        ("os.rename(args[0], 'data/taken')", "write"),
    ],
)
def test_a_denial_names_the_grant_even_if_caught(failure, data, private, action, grant):
    (data / "link").symlink_to(private)
    body = f"import os\ntry:\n    {action}\nexcept BaseException:\n    return 'caught'"
    error = failure(body, private, write=[data])
    assert error.error_type == "denied"
    assert f"{grant}=[{str(private)!r}]" in str(error)
    assert private.read_text() == "private"


@pytest.mark.parametrize("listing", ["os.listdir('data')", "glob.glob('data/*')"])
def test_listing_a_folder_needs_a_grant(failure, data, listing):
    assert f"read=[{str(data)!r}]" in str(failure(f"import glob, os\nreturn {listing}"))


def test_a_read_grant_does_not_allow_writing(failure, data):
    assert "write=[" in str(failure("open('data/a.csv', 'w')", read=[data]))
    assert (data / "a.csv").read_text() == "n\n1\n2\n"


@pytest.mark.parametrize(
    "action",
    [
        "subprocess.run(['true'])",
        "os.system('true')",
        "os.fork()",
        "os.symlink('a.csv', 'data/link')",
        "os.chmod('data/a.csv', 0o777)",
    ],
)
def test_no_grant_allows_processes_links_or_permissions(failure, data, action):
    error = failure(f"import os, subprocess\n{action}", write=[data])
    assert error.error_type == "denied"
    assert "No grant allows that" in str(error)


def test_a_program_sees_no_environment(run):
    assert run("import os\nreturn dict(os.environ)") == {}


@pytest.mark.kernel("compiled packages")
def test_an_installed_package_needs_a_grant(run, failure):
    body = "import numpy\nreturn numpy.linalg.inv(numpy.eye(2) * 2)"
    assert "imports=['numpy']" in str(failure(body))
    assert run(body, imports=["numpy"]).tolist() == [[0.5, 0], [0, 0.5]]


@pytest.mark.parametrize(
    ("files", "module"),
    [
        (["own.py"], "own"),
        (["own/__init__.py", "own/rates.py"], "own.rates"),
        (["own/rates.py"], "own.rates"),
    ],
)
def test_a_users_module_is_granted_without_its_neighbours(
    run, failure, private, monkeypatch, files, module
):
    for name in files:
        (private.parent / name).parent.mkdir(exist_ok=True)
        (private.parent / name).write_text("RATE = 7")
    monkeypatch.syspath_prepend(private.parent)
    settings = {"imports": ["own"], "role": " ".join(files)}
    assert run(f"import {module}\nreturn {module}.RATE", **settings) == 7
    assert failure("return args[0].read_text()", private, **settings).error_type == "denied"
    assert "own" not in sys.modules
