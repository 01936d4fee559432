import importlib.util
import sys
import textwrap

import pytest

PROGRAMS = {
    "recursive helper": """
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def run(self):
            return fib(12)
    """,
    "generator over a local": """
        def run(self):
            step = 3
            return sum(n * step for n in range(5) if (half := n / 2) < 2), half
    """,
    "return inside try": """
        def run(self):
            seen = []
            try:
                return seen
            except Exception:
                return None
            finally:
                seen.append("finally")
    """,
    "exception groups": """
        def run(self):
            try:
                raise ExceptionGroup("both", [KeyError(), ValueError()])
            except* (KeyError, ValueError) as group:
                count = len(group.exceptions)
            return count
    """,
    "match": """
        def run(self):
            match {"at": [1, 2, 3], "to": 4}:
                case {"at": [int(first), *rest], **others} if first:
                    return first, rest, others
    """,
    "nonlocal and global": """
        total: int = 0
        def run(self):
            global total
            count = 0
            def bump():
                nonlocal count
                count += 1
            bump()
            total += 2
            return count, total
    """,
    "classes": """
        class Base:
            __slots__ = ("_n",)
            def __init__(self, n):
                self._n = n
        class Twice(Base):
            def __init__(self, n):
                super().__init__(n * 2)
            @property
            def n(self):
                return self._n
        def run(self):
            return Twice(2).n, type(Twice(1)).__name__
    """,
    "dataclasses": """
        from __future__ import annotations
        from dataclasses import asdict, dataclass, field
        @dataclass(order=True)
        class Job:
            rank: int
            tags: list[str] = field(default_factory=list)
        def run(self):
            return asdict(min(Job(2), Job(1)))
    """,
    "f-strings and underscores": """
        _WIDTH = 8
        def run(self):
            _, _value = 0, 3.14159
            return f"{_value:>{_WIDTH}.2f} {_value=!r}", "{0.real}".format(2)
    """,
    "strptime and zoneinfo": """
        from datetime import datetime
        from zoneinfo import ZoneInfo
        def run(self):
            moment = datetime.strptime("1 Jul 2024 +0000", "%d %b %Y %z")
            return moment.astimezone(ZoneInfo("Asia/Tokyo")).isoformat()
    """,
    "hashes, codecs and compression": """
        import gzip, hashlib, hmac
        def run(self):
            data = gzip.decompress(gzip.compress("é".encode("cp1252")))
            return hashlib.sha256(data).hexdigest(), hmac.digest(b"k", data, "md5")
    """,
    "sqlite in memory": """
        import sqlite3
        def run(self):
            db = sqlite3.connect(":memory:")
            db.execute("create table t (n)")
            db.executemany("insert into t values (?)", [(2,), (1,)])
            rows = db.execute("select n from t order by n").fetchall()
            db.close()
            return rows
    """,
    "decimal, uuid and mimetypes": """
        import decimal, mimetypes, uuid
        def run(self):
            return decimal.Decimal(1) / 7, uuid.uuid4().version, mimetypes.guess_type("a.json")
    """,
    "logging": """
        import io, logging
        def run(self):
            logger = logging.Logger("own")
            logger.addHandler(logging.StreamHandler(text := io.StringIO()))
            logger.warning("%d left", 3)
            return text.getvalue()
    """,
    "redirected output": """
        import contextlib, io
        def run(self):
            with contextlib.redirect_stdout(io.StringIO()) as text:
                print("kept")
            return text.getvalue()
    """,
    "a caught syntax error": """
        import ast
        def run(self):
            try:
                ast.parse("1 +")
            except SyntaxError as error:
                return error.msg
    """,
    "tracebacks": """
        import traceback
        def run(self):
            try:
                self.missing
            except AttributeError:
                return "AttributeError" in traceback.format_exc(), bool(traceback.format_stack())
    """,
    "thread pool": """
        from concurrent.futures import ThreadPoolExecutor
        def run(self):
            with ThreadPoolExecutor(8) as pool:
                return list(pool.map(abs, range(-9, 0)))
    """,
    "asyncio": """
        import asyncio
        async def both():
            return await asyncio.gather(asyncio.sleep(0.001, 1), asyncio.to_thread(abs, -2))
        def run(self):
            return asyncio.run(both())
    """,
}
if sys.version_info >= (3, 12):
    PROGRAMS["type parameters"] = """
        type Pair[T] = tuple[T, T]
        def first[T](pair: Pair[T]) -> T:
            return pair[0]
        def run(self):
            return first((1, 2))
    """


@pytest.mark.parametrize("code", PROGRAMS.values(), ids=PROGRAMS)
def test_ordinary_python_gives_the_interpreters_own_result(agent_with, code):
    namespace = {"__name__": "builtins"}
    exec(textwrap.dedent(code), namespace)
    assert agent_with({"run": code}).run() == namespace["run"](object())


def test_a_method_named_like_a_builtin_can_use_the_builtin(agent_with):
    agent = agent_with({"sum": "def sum(self, numbers):\n    return sum(numbers)"})
    assert agent.sum([1, 2]) == 3


def test_one_calls_decimal_precision_is_not_the_next_ones(run):
    assert run("import decimal\ndecimal.getcontext().prec = 2\nreturn decimal.Decimal(1) / 3") < 1
    assert run("import decimal\nreturn decimal.getcontext().prec") == 28


# These open a browser or a window, or belong to another system or to packaging.
NOT_FOR_PROGRAMS = {"antigravity", "idlelib", "tkinter", "turtle", "turtledemo", "msilib", "nis"}


@pytest.mark.kernel("compiled modules")
def test_the_standard_library_can_be_imported(run):
    public = {name for name in sys.stdlib_module_names if not name.startswith("_")}
    names = sorted(name for name in public - NOT_FOR_PROGRAMS if importlib.util.find_spec(name))
    body = """
        import importlib
        failed = {}
        for name in args[0]:
            try:
                importlib.import_module(name)
            except Exception as error:
                # An interpreter can be built without an extension, such as _lzma.
                if not (isinstance(error, ModuleNotFoundError) and error.name.startswith("_")):
                    failed[name] = repr(error)
        return failed
    """
    assert len(names) > 150
    assert run(body, names, role="importer") == {}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("return eval('1')", "eval"),
        ("exec('x = 1')", "exec"),
        ("return object.__subclasses__()", "__subclasses__"),
        ("return (lambda: 1).__globals__", "__globals__"),
        ("return __import__('os')", "__import__"),
        ("return (n for n in ()).gi_frame", "gi_frame"),
        ("import sys\nreturn sys._getframe().f_back", "f_back"),
        ("from . import x", "Relative"),
    ],
)
def test_the_policy_refuses_ways_out_of_the_interpreter(failure, body, named):
    error = failure(body)
    assert error.error_type == "invalid_code"
    assert named in str(error)


@pytest.mark.parametrize(
    "start",
    [
        "try:\n    import numpy\nexcept ImportError:\n    numpy = None",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import numpy",
    ],
)
def test_an_import_that_the_program_can_do_without_needs_no_grant(agent_with, start):
    assert agent_with({"run": f"{start}\ndef run(self): return 1"}).run() == 1


@pytest.mark.parametrize("sandbox", [{}, {"sandbox": "inline"}])
def test_annotations_in_strings_find_the_programs_names(agent_with, sandbox):
    code = """
        from __future__ import annotations
        from dataclasses import dataclass, fields
        from typing import ClassVar
        @dataclass
        class Coin:
            minted: ClassVar[int] = 0
            cents: int
        def run(self): return [field.name for field in fields(Coin)]
    """
    assert agent_with({"run": code}, **sandbox).run() == ["cents"]


def test_a_program_that_defines_refused_still_refuses(failure):
    error = failure("class Refused(Exception): pass\nraise Refused('not today')")
    assert (error.error_type, str(error)) == ("refused", "not today")
