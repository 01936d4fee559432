"""Which files are recalled, notebooks, callers through aliases, and what a reply shows."""

import json

import pytest

from recurgent import tools
from recurgent.tools import context
from recurgent.tools.groups import find


def test_files_are_known_by_more_than_a_list_of_endings(codebase):
    wanted = """Dockerfile Dockerfile.prod Makefile Gemfile CMakeLists.txt bin/run a.hs a.gradle
        .github/workflows/ci.yml .circleci/config.yml build/a.py env/a.py src/dist/a.py
        passwords/new.html.erb A.razor A.csproj a.inl"""
    others = ".idea/a.xml a.json a.png poetry.lock node_modules/a/a.js py/pyvenv.cfg py/a.py"
    codebase.write(dict.fromkeys(f"{wanted} {others}".split(), "kiln"))
    codebase.write({"a.command": "#!/bin/sh\nkiln", "compiled": "kiln\0\1"})
    codebase.git("init")
    codebase.git("add", ".circleci")
    assert codebase.paths("kiln") == {*wanted.split(), "a.command"}


def test_a_notebooks_hits_name_their_cell(codebase, capsys):
    cells = [
        ("markdown", ["# Firing\n", "The kiln is hot."]),
        ("code", "%matplotlib inline\nfrom tax import compute as levy"),
        ("code", ["x = 1\n", "def checkout():\n", "    return levy()"]),
    ]
    output = [{"text": "zebra" + " " * 3_000_000}]
    cells = [{"cell_type": kind, "source": text, "outputs": output} for kind, text in cells]
    codebase.write({"a.ipynb": json.dumps({"cells": cells}), "tax.py": "def compute(): ..."})
    codebase.write({"broken.ipynb": '{"cells": [zebra'})
    [hit] = codebase.hits("checkout")
    assert (hit["id"], hit["cell"], hit["symbol"]) == ("a.ipynb:cell 3:2-3", 3, "checkout")
    assert codebase.hits("kiln")[0]["symbol"] == "Firing"
    assert codebase.hits("compute")[0]["context"]["callers"] == ["checkout"]
    assert codebase.paths("zebra") == set()
    assert "broken.ipynb is left out" in capsys.readouterr().err


def test_a_c_function_is_defined_where_its_body_is(codebase):
    codebase.write({"tax.h": "char *compute(void);", "tax.c": "char *compute(void) { return 0; }"})
    codebase.write({"shop.c": '#include "tax.h"\nint checkout(void) { return *compute(); }'})
    hit = codebase.hits("compute")[0]
    assert (hit["path"], hit["context"]["callers"]) == ("tax.c", ["checkout"])
    assert codebase.hits("checkout")[0]["context"]["imports"] == ["tax.h"]


def test_a_bare_name_in_ruby_is_a_call_unless_it_is_a_variable(codebase):
    methods = ["def total\n 1\nend", "def a\n total\nend", "def b(total)\n total\nend"]
    codebase.write({"a.rb": "\n".join(methods)})
    assert codebase.hits("total")[0]["context"]["callers"] == ["a"]


TS = "function checkout() { levy(); }\nfunction other() { cart.levy(); }"
NAMED = {"tax.ts": "export function compute() {}"}
DEFAULT = {"tax/index.ts": "export default function compute() {}"}
PYTHON = {"tax.py": "def compute(): ..."}
ALIASES = [
    NAMED | {"a.ts": f"import {{ compute as levy }} from './tax';\n{TS}"},
    NAMED | {"a.js": f"const {{ compute: levy }} = require('./tax');\n{TS}"},
    NAMED | {"a.js": f"const {{ compute: levy }} = await import('./tax');\n{TS}"},
    NAMED | {"a.js": f"const levy = require('./tax').compute;\n{TS}"},
    DEFAULT | {"a.ts": f"import levy from './tax';\n{TS}"},
    DEFAULT | {"a.js": f"import {{ default as levy }} from './tax/index.js';\n{TS}"},
    {"tax.js": "function compute() {}\nmodule.exports = compute;"}
    | {"a.js": f"const levy = require('./tax.js');\n{TS}"},
    NAMED
    | {"all.ts": "export { compute as due } from './tax';"}
    | {"a.ts": f"import {{ due as levy }} from './all';\n{TS}"},
    {"tax.ts": "export const compute = debounce(() => 1);"}
    | {"a.ts": f"import {{ compute as levy }} from './tax';\n{TS}"},
    {"tax.ts": "function compute() {}\nexport default memo(compute);"}
    | {"a.ts": f"import levy from './tax';\n{TS}"},
    {"a.rb": "def compute; end\ndef checkout; items.each(&:compute); end"},
    PYTHON | {"a.py": "from tax import compute as levy\ndef checkout(): levy()"},
    PYTHON | {"a.py": "import tax as t\ndef checkout(): t.compute()"},
    PYTHON
    | {"p/__init__.py": "from tax import compute as levy"}
    | {"a.py": "from p import levy\ndef checkout(): levy()"},
    PYTHON
    | {"a.py": "from tax import compute as levy\ndef checkout(): levy()"}
    | {"b.py": "def levy(): ...\ndef other(): levy()"},
    {"tax.rs": "fn compute() {}", "a.rs": "use tax::{compute as levy};\nfn checkout() { levy() }"},
    {"tax.go": "func compute() {}", "a.go": 'import t "tax"\nfunc checkout() { t.compute() }'},
    {"a.rb": "def compute; end\nalias levy compute\ndef checkout; levy; end"},
    {"a.rb": "def compute; end\nalias_method :levy, :compute\ndef checkout; levy(1); end"},
    {"tax.cs": "class compute {}", "a.cs": "using L = Tax.compute;\nvoid checkout() { new L(); }"},
    {"tax.cc": "class compute {};", "a.cc": "using L = t::compute;\nvoid checkout() { L(); }"},
]


@pytest.mark.parametrize("files", ALIASES)
def test_callers_are_found_through_aliases(codebase, files):
    codebase.write(files)
    [hit] = [hit for hit in codebase.hits("compute") if hit["symbol"] == "compute"]
    assert hit["context"]["callers"] == ["checkout"]


def test_a_common_names_callers_are_those_that_know_its_class_or_module(codebase):
    codebase.write({f"m{n}.py": f"class C{n}:\n    def run(self): ..." for n in range(5)})
    codebase.write({f"u{n}.py": f"from m{n} import x\ndef use{n}(): x.run()" for n in range(5)})
    assert codebase.hits("C2.run")[0]["context"]["callers"] == ["use2"]


def text_of(**arguments):
    return find(context.tools(), "thoth_recall").reply(arguments).text


def test_a_cut_list_gives_its_total_and_the_way_to_the_rest(codebase):
    codebase.write({f"{n}.py": "def main(): fire()" for n in range(30)})
    codebase.write({"kiln.py": "def fire(): ..."})
    cut = codebase.hits("fire")[0]["context"]
    assert (len(cut["callers"]), cut["totals"]["callers"]) == (8, 30)
    assert "neighbours=30" in cut["more"]
    assert "and 22 more" in text_of(query="fire")
    whole = codebase.hits("fire", neighbours=30)[0]["context"]
    assert (set(whole["callers"]), whole["more"]) == ({f"{n}.py:main" for n in range(30)}, None)


@pytest.mark.parametrize("line", [2, 30, 45, 120, 150])
def test_a_reply_shows_the_line_that_matched(codebase, line):
    lines = ["def fire(kiln):", *(f"    kiln.step({n})" for n in range(149))]
    lines[line - 1] = "    check(pyrometer)"
    codebase.write({"a.py": "\n".join(lines)})
    [hit] = tools.call("thoth_recall", {"query": "kiln pyrometer"})["chunks"]
    assert hit["matched_line"] == line
    assert "check(pyrometer)" in hit["preview"]
    text = text_of(query="kiln pyrometer")
    assert "def fire" in text
    assert "check(pyrometer)" in text
    assert text.count("\n") < 45
