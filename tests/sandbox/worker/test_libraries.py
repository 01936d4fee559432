"""The data libraries within the grants. Tests share their settings, and so share warm workers."""

import os
import socket
import textwrap

import openpyxl
import pytest

import recurgent

pytestmark = pytest.mark.kernel("compiled packages")

LIBRARIES = ["pandas", "polars", "pyarrow", "scipy", "matplotlib", "openpyxl"]
IMPORTS = {
    "pd.": "import pandas as pd",
    "pl.": "import polars as pl",
    "np.": "import numpy as np",
    "pq.": "import pyarrow.parquet as pq",
    "plt.": "import matplotlib.pyplot as plt",
    "contextlib.": "import contextlib",
}


def program(body):
    lines = [line for prefix, line in IMPORTS.items() if prefix in body]
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return "\n".join([*lines, "def run(self, *args):", body])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries").resolve()
    for name in ("in.csv", "private.csv", "x" * 120 + ".csv"):
        (folder / name).write_text("n\n1\n2\n")
    return folder


@pytest.fixture
def grants(folder, monkeypatch):
    monkeypatch.chdir(folder)
    files = {"read": ["in.csv"], "write": ["out", "one.xlsx", "one.png"]}
    # With no bytecode installed, a busy machine takes long to import them all.
    return {"imports": LIBRARIES, "timeout": 120, **files}


@pytest.fixture
def method(agent_with, grants):
    return lambda body: agent_with({"run": program(body)}, **grants).run


def test_every_library_works_in_one_worker_under_the_default_cap(method, capfd):
    body = """
        import scipy.special
        frame = pd.read_csv("in.csv")
        frame.to_parquet("out/a.parquet")
        pl.scan_csv("in.csv").sink_parquet("out/b.parquet")
        frame.plot().figure.savefig("out/a.pdf")
        return (
            int(np.sum(frame.n)),
            pl.read_parquet("out/a.parquet")["n"].sum(),
            pq.read_table("out/b.parquet").num_rows,
            float(scipy.special.ndtr(0)),
        )
    """
    assert method(body)() == (3, 3, 2, 0.5)
    assert capfd.readouterr().err == ""


def test_a_pandas_grant_brings_numpy_and_no_other_package(run, failure):
    assert run("import numpy\nreturn int(numpy.ones(3).sum())", imports=["pandas"]) == 3
    assert "imports=['scipy']" in str(failure("import scipy", imports=["pandas"]))


@pytest.mark.parametrize(("chart", "book"), [("out/a.png", "out/a.xlsx"), ("one.png", "one.xlsx")])
def test_a_chart_and_a_workbook_go_into_a_granted_folder_or_file(method, folder, chart, book):
    body = "plt.plot([1, 2])\nplt.savefig(args[0])\npd.read_csv('in.csv').to_excel(args[1])"
    method(body)(chart, book)
    assert (folder / chart).read_bytes().startswith(b"\x89PNG")
    assert openpyxl.load_workbook(folder / book).active["B3"].value == 2


@pytest.mark.parametrize(
    "shape",
    [
        "{}",
        "try:\n    {}\nexcept Exception:\n    return 'caught'",
        "with contextlib.suppress(Exception):\n    {}",
    ],
)
@pytest.mark.parametrize(
    ("action", "grant", "name"),
    [
        ("pd.read_csv(args[0])", "read", "private.csv"),
        ("np.loadtxt(args[0])", "read", "private.csv"),
        ("pl.read_csv(args[0])", "read", "x" * 120 + ".csv"),
        ("pl.scan_csv(args[0] + '/p*.csv').collect()", "read", "."),
        ("pq.read_table(args[0])", "read", "private.csv"),
        ("pd.Series(args).map(lambda path: open(path).read())", "read", "private.csv"),
        ("pd.DataFrame().to_csv(args[0])", "write", "in.csv"),
        ("pl.DataFrame().write_csv(args[0])", "write", "private.csv"),
        ("pq.write_table(pl.DataFrame({'n': [1]}).to_arrow(), args[0])", "write", "new.parquet"),
        ("plt.savefig(args[0])", "write", "new.png"),
    ],
)
def test_a_path_that_is_handed_to_a_library_needs_its_grant(
    method, folder, shape, action, grant, name
):
    with pytest.raises(recurgent.DeniedError) as caught:
        method(shape.format(action))(str(folder / name))
    assert f"{grant}=[{str(folder / name)!r}]" in str(caught.value)
    assert (folder / "private.csv").read_text() == (folder / "in.csv").read_text() == "n\n1\n2\n"


def test_a_librarys_probe_fails_quietly_but_the_programs_does_not(run, failure, monkeypatch):
    with open("limit", "w") as file:
        file.write("64")
    probe = "try:\n    cores = open('limit').read()\nexcept OSError:\n    cores = 1\n"
    with open("prober.py", "w") as file:
        file.write(probe)
    monkeypatch.syspath_prepend(os.getcwd())
    assert run("import prober\nreturn prober.cores", imports=["prober"]) == 1
    assert failure(probe, imports=["prober"]).error_type == "denied"


def test_forgotten_imports_are_supplied_and_plain_numpy_habits_work(agent_with, grants):
    code = """
        help(np.add)
        mapped = np.memmap("out/mapped", dtype="i1", mode="w+", shape=2)
        mapped.flush()
        result = len(plt.plot(pd.Series(mapped)))
    """
    assert agent_with({"run": code}, **grants).run() == 1


def test_figures_and_options_end_with_their_run_and_their_item(method):
    body = """
        before = (
            plt.get_fignums(),
            plt.rcParams["font.size"],
            pd.get_option("display.max_rows"),
            np.geterr()["divide"],
            str(pl.Series([0.123456])[0:1]).count("0.123456"),
        )
        plt.plot([1])
        plt.rcParams["font.size"] = 30
        plt.rc("axes", prop_cycle=plt.cycler(color=plt.cm.viridis(np.linspace(0, 1, 10))))
        pd.options.display.max_rows = 2
        np.seterr(divide="raise")
        pl.Config.set_float_precision(1)
        return before
    """
    run = method(body)
    assert [run(0), run(1), *recurgent.map(run, range(4))] == [([], 10, 60, "warn", 1)] * 6


def test_an_option_from_the_top_level_holds_for_each_item(agent_with):
    code = """
        import numpy as np
        np.set_printoptions(precision=1)
        def show(self, x): return str(np.array([x]))
    """
    agent = agent_with({"show": code}, imports=["numpy"])
    assert recurgent.map(agent.show, [0.123] * 4) == ["[0.1]"] * 4


def test_an_option_that_a_granted_module_sets_on_import_lasts(agent_with, monkeypatch):
    with open("house_style.py", "w") as file:
        file.write("import numpy\nnumpy.set_printoptions(precision=1)")
    monkeypatch.syspath_prepend(os.getcwd())
    code = "import house_style, numpy\nresult = str(numpy.array([0.123]))"
    agent = agent_with({"show": code}, imports=["numpy", "house_style"])
    assert [agent.show(), agent.show()] == ["[0.1]"] * 2


@pytest.mark.parametrize(
    ("action", "is_repaired"),
    [
        ("import io\npd.DataFrame({'n': [1]}).to_excel(io.BytesIO())", True),
        ("import tempfile\npl.DataFrame().write_csv(tempfile.gettempdir() + '/a')", True),
        ("pl.DataFrame().write_csv('out/a.csv')", False),
        ("pq.write_table(pl.DataFrame({'n': [1]}).to_arrow(), 'out/a.parquet')", False),
    ],
)
def test_only_a_write_that_lasts_forbids_a_repair(scripted, grants, action, is_repaired):
    replies = program(action + "\nreturn 1 / 0"), program("return 1")
    agent, _ = scripted(*replies, store=False, tolerant=True, **grants)
    assert (agent.run().value == 1) == is_repaired


def test_a_library_does_not_reach_a_host_without_a_grant(method):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(recurgent.DeniedError, match=host):
            method("pd.read_csv(args[0])")(f"http://{host}/a.csv")


def test_a_librarys_record_can_be_shown(run):
    result = run("from scipy import stats\nreturn stats.ttest_1samp([1, 3], 2)", imports=["scipy"])
    assert result.pvalue == 1 and "pvalue" in repr(result)
