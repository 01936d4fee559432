"""Indexing a codebase, as seen through recall."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recurgent import tools
from recurgent.memory.codebase.chunks import CHUNK_LIMIT, chunks_of
from recurgent.memory.codebase.languages import GRAMMARS, source_text

PROGRAMS = {
    "a.py": """import scales
def weigh(parcel): return 1
class Label: pass
class Parcel:
    # Heavy orders are halved.
    @checked
    def split(self, label: Label):
        return weigh(self)
""",
    "a.rs": """use scales;
fn weigh(parcel: u8) -> u8 { 1 }
struct Label;
impl<T> Parcel<T> {
    /// Heavy orders are halved.
    #[inline]
    fn split(&self, label: Label) -> u8 {
        weigh(1) }
}
""",
    "a.go": """package a
import "scales"
func weigh(parcel int) int { return 1 }
type Label struct{}
// Heavy orders
// are halved.
func (p *Parcel[T]) split(label Label) int {
    return weigh(1) }
""",
    **dict.fromkeys(
        ["a.js", "a.jsx", "a.tsx"],
        """import { x } from "scales";
export const weigh = (parcel) => 1;
function Label() {}
export class Parcel {
  /** Heavy orders
      are halved. */
  split() {
    return <Label kg={weigh(this)} />; }
}
""",
    ),
    "A.TS": """const scales = require("scales");
export function weigh(parcel: number) { return 1; }
interface Label {}
export abstract class Parcel {
  // Heavy orders are halved.
  @checked
  split = (label: Label) => {
    return weigh(1); }
}
""",
    "a.rb": """require "scales"
def weigh(parcel) = 1
class Label; end
class Parcel
  # Heavy orders
  # are halved.
  def split(label)
    Label === label && weigh(label) end
end
""",
    "a.java": """import scales;
class Scale { static int weigh(int parcel) { return 1; } }
record Label() {}
class Parcel<T> {
  /** Heavy orders are halved. */
  @Override
  int split(Label label) {
    return Scale.weigh(1); }
}
""",
    **dict.fromkeys(
        ["a.cpp", "a.h"],
        """#include <scales>
int *weigh(int parcel) { return 0; }
class EXPORT Label { int kg; };
namespace post {
// Heavy orders are halved.
template <class T>
int &Parcel<T>::split(Label label) {
  return *post::weigh(1); }
}
""",
    ),
    "a.cs": """using scales;
class Scale { static int weigh(int parcel) => 1; }
record Label();
namespace Post.Office { class Parcel<T> {
  /// Heavy orders are halved.
  [Checked]
  int split(Label label) {
    return weigh(1); }
} }
""",
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def index(path="."):
    return tools.call("thoth_index", {"path": path})


def code(query):
    hits = tools.call("thoth_recall", {"query": query, "top_k": 64})["chunks"]
    return [hit for hit in hits if hit["source"] == "code"]


def paths(query):
    return {hit["path"] for hit in code(query)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_language_gives_symbols_calls_imports_and_references(name):
    write({name: PROGRAMS[name]})
    assert index()["imports"] == 1
    [split] = code("heavy orders")
    assert (split["path"], split["symbol"], split["span"]) == (name, "Parcel.split", [5, 8])
    assert split["context"]["callees"] == ["weigh"]
    assert split["context"]["imports"] == ["scales"]
    assert code("weigh")[0]["context"]["callers"] == ["Parcel.split"]
    assert code("Label")[0]["context"]["referenced_by"] == ["Parcel.split"]


def test_a_named_symbol_comes_before_its_mentions():
    write({"a.py": "MAX_KG = 30\n", "b.py": "def f():\n    'MAX_KG, MAX_KG: max kg'\n"})
    write({"c.py": "class A:\n    def go(self): pass\nclass B:\n    def go(self): pass\n"})
    index()
    assert code("what is MAX_KG?")[0]["path"] == "a.py"
    assert code("B::go")[0]["symbol"] == "B.go"


def test_words_find_identifiers_in_any_style():
    write({"a.js": "x = getHTTPUserName()", "b.py": "x = get_user_name()"})
    index()
    assert paths("user names") == paths("getUserName") == {"a.js", "b.py"}


def test_markdown_is_cut_at_headings_but_not_within_fences():
    write({"a.md": "# Kilns\n\nHot.\n\n## Firing\n\n```sh\n# comment\nfire --cone six\n```\n"})
    index()
    assert [(hit["symbol"], hit["span"]) for hit in code("cone")] == [("Firing", [5, 10])]


def test_front_matter_is_searched_and_is_no_heading():
    write({"a.md": "---\nowner: potter\n---\n# Kilns\n"})
    index()
    assert [(hit["symbol"], hit["span"]) for hit in code("potter")] == [(None, [2, 3])]


def test_only_changes_are_read_and_what_is_gone_is_forgotten():
    write({"a.py": "kiln = 1", "b.py": "glaze = 1", "c.py": "clay = 1", "d/e.py": "slip = 1"})
    assert (index()["changed"], index()["changed"]) == (4, 0)
    write({"a.py": "oven = 1"})
    os.rename("b.py", "z.py")
    os.remove("c.py")
    assert index("d")["files"] == 1
    report = index()
    assert (report["files"], report["changed"], report["removed"]) == (3, 2, 2)
    assert (paths("kiln clay"), paths("oven glaze")) == (set(), {"a.py", "z.py"})


def test_ignore_files_and_the_config_are_obeyed():
    names = "a.py build/b.py src/x.gen.py src/keep.gen.py src/c.py .hidden/d.py old/e.py key.pem"
    write(dict.fromkeys(names.split(), "kiln = 1") | {"big.py": "kiln = 1" + " " * 100})
    write({".gitignore": "build/\r\n*.gen.py\r\n!\r\n".encode("utf-16"), ".thothignore": "/a.py"})
    write({"src/.ignore": "!keep.gen.py"})
    write({".recurgent/config.toml": "[index]\nignore = ['/old']\nmax_file_size = 50"})
    for path in ("src", "."):
        index(path)
        assert paths("kiln") == {"src/keep.gen.py", "src/c.py"}
    assert index("build")["files"] == 1


def test_a_file_that_is_mostly_commented_out_is_read_quickly():
    write({"a.py": "x = 1\n" + "# old = fire(1)\n" * 50_000 + "y = 2\ndef kiln(): pass\n"})
    started = time.process_time()
    [hit] = tools.call("thoth_recall", {"query": "kiln"})["chunks"]
    assert (hit["symbol"], hit["line"]) == ("kiln", 50_003)
    assert time.process_time() - started < 20


def test_a_pattern_for_a_folder_says_nothing_of_the_files_in_it():
    names = "app/lib/a.py app/lib/a.local.py gen/b.py gen/keep.py"
    write(dict.fromkeys(names.split(), "kiln = 1"))
    write({".gitignore": "*.local.py\ngen/**\n!gen/keep.py", "app/.gitignore": "!lib/"})
    assert paths("kiln") == {"app/lib/a.py", "gen/keep.py"}


def test_links_are_followed_only_if_asked_and_never_in_circles(tmp_path):
    write({"src/a.py": "kiln = 1", tmp_path / "shared/b.py": "kiln = 2"})
    for name, target in {"src/loop": "..", "shared": tmp_path / "shared", "z": "src"}.items():
        os.symlink(target, name)
    os.mkfifo("pipe.py")
    assert index()["files"] == 1
    write({".recurgent/config.toml": "[index]\nfollow_symlinks = true"})
    index()
    assert paths("kiln") == {"src/a.py", "shared/b.py"}


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        *((encoding, "café") for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        ("koi8-r", "coding: koi8-r печь"),
        ("shift_jis", "これは窯の温度を調べるための関数です。温度が高すぎる場合は止めます。"),
    ],
)
def test_any_encoding_reads_like_utf8(encoding, comment):
    text = f"# {comment}\ndef fire():\n    pass"
    write({"a.py": text.replace("\n", "\r\n").encode(encoding), "binary.py": b"fire\0\1\0\0\xff"})
    index()
    assert [(hit["body"], hit["span"]) for hit in code("fire")] == [(text, [1, 3])]


def test_the_index_survives_a_move_and_is_rebuilt_after_damage(tmp_path, monkeypatch):
    write({"a.py": "kiln = 1"})
    index()
    for name in ("moved", "damaged"):
        shutil.copytree(tmp_path / "cwd", tmp_path / name)
    monkeypatch.chdir(tmp_path / "moved")
    assert paths("kiln") == {"a.py"}
    monkeypatch.chdir(tmp_path / "damaged")
    write(dict.fromkeys(Path(".recurgent").glob("*/index.db*"), "junk" * 999))
    assert index()["changed"] == 1


def test_an_existing_thoth_folder_keeps_its_own_indexes():
    theirs = {".thoth/graph.redb": "1", ".thoth/fts.tantivy/meta.json": "2", ".thoth/index.db": "3"}
    write(theirs | {"a.py": "kiln = 1"})
    index()
    assert paths("kiln") == {"a.py"}
    assert {name: Path(name).read_text() for name in theirs} == theirs
    assert not Path(".recurgent").exists()


def test_errors_name_the_way_out(monkeypatch):
    with pytest.raises(tools.ToolError, match="neither a folder nor a file"):
        index("missing")
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    with pytest.raises(tools.ToolError, match=r"`code` extra"):
        index()


def test_a_minified_file_is_not_repeated_for_each_function():
    text = "".join(f"function f{n}(){{return g({n})}};" for n in range(2000)) + "x" * 20_000
    sizes = [len(chunk.body) for chunk in chunks_of(text, "a.js")]
    assert sum(sizes) <= len(text)
    assert max(sizes) <= CHUNK_LIMIT


LINES = sorted({line for text in PROGRAMS.values() for line in text.splitlines(keepends=True)})


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(LINES) | st.text(max_size=5), max_size=20),
    st.sampled_from([*GRAMMARS, ".md", ".txt"]),
)
def test_chunks_of_any_text_lose_no_letter_and_lie_where_they_say(pieces, suffix):
    text = source_text("".join(pieces).encode())
    chunks = chunks_of(text, f"a{suffix}")
    kept = "".join(chunk.body for chunk in chunks)
    assert [*filter(str.isalnum, kept)] == [*filter(str.isalnum, text)]
    for chunk in chunks:
        assert chunk.body in "\n".join(text.split("\n")[chunk.span[0] - 1 : chunk.span[1]])


@given(st.binary(max_size=40))
def test_any_bytes_decode(data):
    assert not {"\0", "\r"} & set(source_text(data))


@pytest.mark.posix("way to delete an open file")
def test_an_updated_index_ranks_as_a_new_one_does():
    write({f"{n}.py": f"def fire{n}():\n    'kiln {'clay ' * n}'" for n in range(9)})
    index()
    write({"1.py": "kiln = glaze", "2.py": "", "3.py": "def glaze(): kiln(clay)"})
    os.remove("4.py")
    index()
    updated = [(hit["id"], hit["score"]) for hit in code("kiln clay glaze")]
    shutil.rmtree(".recurgent/recurgent-cache")
    index()
    assert [(hit["id"], hit["score"]) for hit in code("kiln clay glaze")] == updated


def test_a_function_passed_on_is_a_reference_and_a_local_variable_is_not():
    write({"a.py": "def fire(): pass\ndef plan(): later(fire)", "b.py": "def f(fire): g(fire)"})
    index()
    assert code("fire")[0]["context"]["referenced_by"] == ["plan"]
