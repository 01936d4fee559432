"""A codebase's memory: it holds what git would, as the files are now, and none of their secrets."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from recurgent import tools
from recurgent.memory.codebase import config, walk
from recurgent.memory.codebase.root import Root

from .harness import output_of, python, scaled

FOLDERS = ["", "a/", "a/b/", "a/b/a/", "c d/", "c d/b/", "é/"]
FILES = [folder + name for folder in FOLDERS for name in ("x.py", "y.md", "b.py", "#z.py")]
PARTS = ["a", "b", "c d", "é", "*", "**", "*.py", "x.py", "?.md", "[ab]", "[!a]*", "b*", "\\#z.py"]


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, check=True, text=True).stdout


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, newline="")


def recalled(query):
    return tools.call("thoth_recall", {"query": query, "top_k": 64})["chunks"]


def test_the_files_are_those_that_git_does_not_ignore(chance):
    def pattern():
        path = "/".join(chance.choices(PARTS, k=chance.choice([1, 1, 2, 2, 3])))
        return chance.choice(["", "", "/", "!", "!/"]) + path + chance.choice(["", "", "/", " "])

    git("init", "-q")
    for path in FILES:
        write(path, "x = 1\n")
    for _ in range(scaled(150)):
        rules = {
            path: chance.choice(["\n", "\r\n"]).join(pattern() for _ in range(chance.randint(0, 4)))
            for path in (".gitignore", "a/.gitignore", ".git/info/exclude")
        }
        for path, text in rules.items():
            write(path, text)
        expected = {*git("ls-files", "-zo", "--exclude-standard").split("\0")} & {*FILES}
        listed = walk.Listing(Root.find(), Path.cwd(), config.Index()).paths
        assert {*map(os.path.relpath, listed)} == expected, rules


def test_a_recall_sees_each_change_at_once(chance):
    git("init", "-q")
    present, ignored = {}, None
    for number in range(scaled(60)):
        path, other = chance.sample([it for it in FILES[:12] if it.endswith(".py")], 2)
        action = chance.choice(["write", "write", "rename", "delete", "ignore"])
        if action == "ignore":
            write(".gitignore", f"/{(ignored := path)}\n")
        elif action == "write" or path not in present:
            # Of one size and one time, as after a tool that keeps the times of files.
            present[path] = f"def kiln():\n    return {number:04}"
            write(path, present[path])
            os.utime(path, (1e9, 1e9))
        elif action == "rename":
            present[other] = present.pop(path)
            os.renames(path, other)
        else:
            del present[path]
            os.remove(path)
        found = {hit["path"]: hit["body"] for hit in recalled("kiln") if hit["source"] == "code"}
        assert found == {path: text for path, text in present.items() if path != ignored}


HOLDERS = {
    "a.py": 'def kiln():\n    {name} = "{secret}"\n',
    "b.py": 'kiln = connect({name}="{secret}"\n',
    "c.js": "const kiln = {{ {name}: '{secret}' }};\n",
    "d.go": 'package kiln\nconst {name} = "{secret}"\n',
    "e.rb": "kiln(:{name} => '{secret}')\n",
    "F.java": 'class Kiln {{ String {name} = "{secret}"; }}\n',
    "g.yaml": "kiln:\n  {name}: {secret}\n",
    "h.sh": "# kiln\nexport {name}={secret}\n",
    "i.md": "# Kiln\n```\npostgres://me:{secret}@db/kiln\n```\n",
    "j.toml": '[kiln]\n{name} = "{secret}"\n',
    "k.ipynb": """{{"cells": [{{"cell_type": "code", "source": "kiln({name}='{secret}')"}}]}}""",
}


def test_no_secret_reaches_a_hit_or_the_memory_folder(chance):
    secrets = []
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        Path(encoding).mkdir()
        for file, holder in HOLDERS.items():
            secrets.append(f"Zq7{chance.getrandbits(64):x}")
            name = chance.choice(["password", "API_KEY", "clientSecret", "db_password"])
            text = holder.format(name=name, secret=secrets[-1]).replace("iln", "iln_é", 1)
            Path(encoding, file).write_text(text, encoding, newline=chance.choice(["\n", "\r\n"]))
    hits = recalled("kiln")
    assert len({hit["path"] for hit in hits}) == len(secrets)
    kept = b"".join(path.read_bytes() for path in Path(".recurgent").rglob("*") if path.is_file())
    seen = (kept + json.dumps(hits).encode()).lower()
    assert not [secret for secret in secrets if secret.lower().encode() in seen]


INDEXING = """
import os, sys
from pathlib import Path
from recurgent.memory.codebase import index, tables
from recurgent.memory.codebase.root import Root
tables.BATCH_BYTES = 100
index.update(Root.find(), Path.cwd(), lambda done, _: done == int(sys.argv[1]) and os._exit(0))
"""


@pytest.mark.parametrize("fault", ["killed", "two at once", "cut short", "overwritten"])
def test_the_index_is_whole_again_after_a_fault(fault):
    for number in range(40):
        write(f"m{number}.py", f"def kiln_{number}():\n    return {number}\n")
    with python("-c", INDEXING, 20 if fault == "killed" else 0) as child:
        if fault == "two at once":
            with python("-c", INDEXING, 0) as other:
                output_of(other)
        output_of(child)
    index = Path(".recurgent/recurgent-cache/index.db")
    if fault in ("cut short", "overwritten"):
        data = index.read_bytes()
        index.write_bytes(data[:8192].ljust(len(data) * (fault == "overwritten"), b"\xff"))
    assert sorted(hit["path"] for hit in recalled("kiln")) == sorted(f"m{n}.py" for n in range(40))
