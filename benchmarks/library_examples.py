"""The examples in the docstrings of the installed pandas and numpy, natively and as programs.

    python benchmarks/library_examples.py [--every N]

Each docstring becomes a method that returns the value of its last expression. It counts if it runs
here twice with the same `repr`, and passes if the sandbox gives that `repr` too.
"""

import argparse
import ast
import contextlib
import doctest
import io
import os
import sys
import tempfile
import warnings
from unittest import mock

import numpy as np
import pandas as pd

from recurgent import Agent, RecurgentError
from recurgent.testing import ScriptedProvider

OWNERS = {
    "pandas": [
        *(pd, pd.DataFrame, pd.Series, pd.Index, pd.MultiIndex, pd.Timestamp),
        *(pd.Series.str, pd.DatetimeIndex, pd.api.typing.DataFrameGroupBy, pd.api.typing.Rolling),
    ],
    "numpy": [np, np.ndarray, np.linalg, np.fft, np.ma, np.strings, np.random.Generator],
}
START = "import numpy as np\nimport pandas as pd\n"
# These examples would change the machine, or read from the network.
LEFT_OUT = ("clipboard", "/tmp", "http", "test")


def programs(owners):
    """By name, the examples of each docstring as the source of a method."""
    seen = set()
    for owner in owners:
        for name in dir(owner):
            text = not name.startswith("_") and getattr(getattr(owner, name, None), "__doc__", "")
            if not isinstance(text, str) or text in seen:
                continue
            seen.add(text)
            with contextlib.suppress(ValueError, SyntaxError):
                examples = [e for e in doctest.DocTestParser().get_examples(text) if not e.exc_msg]
                source = "".join(each.source for each in examples)
                body = ast.parse(START + source).body
                if isinstance(body[-1], ast.Expr) and not any(w in source for w in LEFT_OUT):
                    method = ast.parse("def run(self): ...")
                    method.body[0].body = [*body[:-1], ast.Return(body[-1].value)]
                    yield f"{owner.__name__}.{name}", ast.unparse(method)


def natively(code):
    with contextlib.suppress(Exception), np.printoptions(), np.errstate():
        exec(code, names := {})
        result = names["run"](None)
        pd.reset_option("^display")
        return result, repr(result)
    return None, None


def sandboxed(code, folder):
    grants = {"imports": ["pandas", "scipy", "matplotlib", "pyarrow"], "write": [folder]}
    provider = ScriptedProvider(code)
    agent = Agent("examples", provider=provider, store=False, log=False, max_attempts=1, **grants)
    try:
        return repr(agent.run())
    except RecurgentError as error:
        return f"{error.error_type}: {error}"


def main(every, folder):
    for library, owners in OWNERS.items():
        counted = passed = 0
        for name, code in [*programs(owners)][::every]:
            with (
                mock.patch.object(tempfile, "tempdir", folder),
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                # The first result is kept, so that an address in its `repr` is not used again.
                first, second = natively(code), natively(code)
            if first[1] is None or first[1] != second[1]:
                continue
            with contextlib.redirect_stderr(io.StringIO()):
                got = sandboxed(code, folder)
            counted, passed = counted + 1, passed + (got == first[1])
            if got != first[1]:
                print(f"{name}: {got!r:.200}, not {first[1]!r:.80}", file=sys.stderr)
        print(f"{library}: {passed} of {counted} pass ({passed / counted:.1%}); target 93%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth docstring")
    warnings.simplefilter("ignore")
    os.environ["MPLBACKEND"] = "agg"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(parser.parse_args().every, scratch)
