"""Notes in a vault: whatever is moved, edited, killed or damaged, no link and no text is lost."""

import itertools
import json
import os
import posixpath
import shutil
from urllib.parse import quote

import pytest

from recurgent import RecurgentError
from recurgent.memory import notes
from recurgent.memory.notes import projects, upkeep

from .harness import output_of, python, scaled
from .values import damaged_text

FOLDERS = ["", "a/", "a/b/", "My Files/", "été/"]
NAMES = ["Plan", "plan b", "Café", "v1.2", "R&D", "it's", "50% (old)", "陶器", "x~2"]
ENCODINGS = [("utf-8", "\n"), ("utf-8", "\r\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]


def new_vault(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data if isinstance(data, bytes) else data.encode())
    projects.add(folder.name, folder, default=True)
    return folder


def files_in(vault):
    paths = {path.relative_to(vault).as_posix(): path for path in sorted(vault.rglob("*"))}
    return {
        name: path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and "/." not in f"/{name}"
    }


def link_to(target, source, chance):
    relative = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(source)}")
    whole, short = target[:-3], posixpath.basename(target)[:-3]
    name = chance.choice([whole, short, short.upper(), f"/{whole}", relative[:-3], target])
    wiki = f"[[{name}{chance.choice(['', '', '#Day one', '#^a1', '|a label'])}]]"
    return chance.choice([wiki, wiki, f"!{wiki}", f"[a]({quote(relative)})", f"[a](<{relative}>)"])


def linked_notes(chance):
    paths = chance.sample(
        [f"{f}{n}.md" for f in FOLDERS for n in NAMES[:: chance.choice([1, 3])]], 9
    )
    files = {}
    for path in paths:
        links = (link_to(chance.choice(paths), path, chance) for _ in itertools.count())
        lines = ["---", f"up: {json.dumps(next(links), ensure_ascii=False)}", "---", "## Day one"]
        lines += [f"See {next(links)}.", "", f"> {next(links)}", "", f"`[[{path[:-3]}]]`", ""]
        encoding, newline = chance.choice(ENCODINGS)
        files[path] = newline.join(lines).encode(encoding)
    return files


def relations():
    """Where every link leads, by permalinks, which a move keeps."""
    page = notes.build_context("memory://*", page_size=1000, max_related=1000)
    return {
        result.primary_result.permalink: {
            (each.relation_type, each.to_permalink)
            for each in result.related_results
            if each.type == "relation" and each.file_path == result.primary_result.file_path
        }
        for result in page.results
    }


def test_a_move_keeps_every_link_and_moving_back_restores_every_byte(tmp_path, chance):
    moves = 0
    for number in range(scaled(6)):
        vault = new_vault(tmp_path / f"vault{number}", linked_notes(chance))
        expected = relations()
        for _ in range(6):
            before = files_in(vault)
            source, target = chance.choice([*before]), chance.choice(FOLDERS) + chance.choice(NAMES)
            if is_folder := "/" in source and chance.random() < 0.3:
                source = posixpath.dirname(source)
            else:
                target += ".md"
            if target.startswith(f"{source}/"):
                continue
            moves += (moved := notes.move_note(source, None, target, is_folder).moved)
            assert relations() == expected, (source, target)
            if moved and source != target and chance.random() < 0.5:
                assert notes.move_note(target, None, source, is_folder).moved
                assert files_in(vault) == before, (source, target)
    assert moves > scaled(15)


STOPPED_MOVE = """
import os, shutil, sys
from recurgent.memory.notes import projects, tools as notes

def stop(event, arguments):
    global steps
    if event == "os.rename" and str(arguments[0]).startswith(vault):
        if (steps := steps - 1) == 0:
            os._exit(9) if sys.argv[2] == "kill" else os.kill(os.getpid(), 2)

for count in range(1, 100):
    vault = shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{count}")
    if not os.fork():
        projects.add(f"copy{count}", vault, default=True)
        steps = count
        sys.addaudithook(stop)
        try:
            notes.move_note("a", None, "z/y", True)
        except KeyboardInterrupt:
            os._exit(9)
        os._exit(0)
    if not os.wait()[1]:
        print(count)
        break
"""


@pytest.mark.parametrize("how", ["kill", "interrupt"])
def test_a_move_that_is_stopped_at_any_step_can_be_finished(how, tmp_path):
    files = {f"a/{n}.md": f"[up](../top{n}.md) [[a/{1 - n}]]\n" for n in range(2)}
    files |= {f"top{n}.md": f"[[a/{n}]] [b](a/{n}.md)\n" for n in range(2)}
    vault = new_vault(tmp_path / "vault", files)
    expected = relations()
    with python("-c", STOPPED_MOVE, vault, how) as child:
        steps = int(output_of(child))
    assert steps > 6
    finished = files_in(tmp_path / f"vault-{steps}")
    for count in range(1, steps):
        projects.set_default(f"copy{count}")
        notes.move_note("a", None, "z/y", True)
        assert files_in(tmp_path / f"vault-{count}") == finished, count
        assert relations() == expected, count


def test_appends_survive_moves_by_another_process(tmp_path):
    vault, rounds = new_vault(tmp_path / "vault", {"Log.md": "", "a/0.md": "Hot.\n"}), scaled(25)
    appending = f"""from recurgent.memory.notes import tools as notes
print(flush=True)
for n in range({rounds}):
    notes.edit_note("Log", "append", f"Line {{n}}\\n")"""
    notes.edit_note("Log", "append", "[[a/0]]\n")
    with python("-c", appending) as child:
        child.stdout.readline()
        for n in range(rounds):
            assert notes.move_note(f"a/{n}.md", None, f"a/{n + 1}.md").updated_files == ["Log.md"]
        output_of(child)
    lines = [f"[[a/{rounds}]]", *(f"Line {n}" for n in range(rounds))]
    assert (vault / "Log.md").read_text().splitlines() == lines


PIECES = ["## A", "### B", "## C", "# T", "A\n---", "---", "```", "", "", "Café au lait", "- [a] b"]
PIECES += ["[^1]: A note.", "See[^1].", "- ## A", "> ## C", "tags: x", "e\u0301", "<!--", "\t"]


def test_an_edit_is_refused_or_can_be_undone_to_the_byte(tmp_path, chance):
    def text():
        return "\n".join(chance.choices(PIECES, k=chance.randint(1, 9)))

    path, done = new_vault(tmp_path / "vault", {"n.md": ""}) / "n.md", 0
    for _ in range(scaled(160)):
        encoding, newline = chance.choice(ENCODINGS)
        front = chance.choice(["", "---\ntitle: T # Why\ntags: [a]\n---\n"])
        old = f"{front}{text()}\n\n## A\n{text()}".replace("\n", newline)
        path.write_bytes(old.encode(encoding))
        operation = chance.choice(notes.edit_note.input_schema["properties"]["operation"]["enum"])
        content, metadata = f"{text()}\nNew words", chance.choice([None, None, {"tags": ["b"]}])
        try:
            edited = notes.edit_note("n.md", operation, content, "A", "## A", metadata=metadata)
        except RecurgentError:
            assert path.read_bytes() == old.encode(encoding)
            continue
        done, new = done + 1, path.read_bytes().decode(encoding)
        assert "New words" in new and new.count("\n") == new.count(newline), (old, new)
        if edited.trash_path:
            upkeep.restore(edited.trash_path, None)
            assert path.read_bytes() == old.encode(encoding)
            shutil.rmtree(path.with_name(".trash"))
        else:
            lines = iter(new.splitlines())
            assert all(line in lines for line in old.splitlines()), (old, new)
    assert done > scaled(60)


def test_the_trash_holds_every_version_that_left_the_vault(tmp_path, chance):
    vault, versions = new_vault(tmp_path / "vault", {}), set()
    places = [f"{folder}{name}" for folder in ("", "a/", "a~2/") for name in ("x", "x~2", "x~2~1")]
    for number in range(scaled(150)):
        folder, name = posixpath.split(place := chance.choice(places))
        action = chance.choice(["write", "write", "delete", "delete folder", "restore"])
        if action == "write":
            written = notes.write_note(name, f"Version {number}", folder, overwrite=True)
            versions.add((written.file_path, (vault / written.file_path).read_bytes()))
        elif action == "delete folder" and folder:
            notes.delete_note(folder, is_directory=True)
        elif action == "delete" and (vault / f"{place}.md").exists():
            notes.delete_note(f"{place}.md")
        elif trashed := upkeep.trashed(None):
            data = (vault / (place := chance.choice(trashed)[0])).read_bytes()
            [origin] = upkeep.restore(place, None)
            assert (vault / origin).read_bytes() == data and (origin, data) in versions
    assert {path.read_bytes() for path in vault.rglob("*.md")} == {data for _, data in versions}


@pytest.mark.parametrize(
    "name", [".recurgent-permalinks.json", ".trash/.last-move.json", "c.canvas"]
)
def test_a_damaged_file_is_named_or_does_no_harm(name, tmp_path, chance):
    canvas = json.dumps({"nodes": [{"file": "0.md"}, {"text": 'See [[0]]\n"é"'}]})
    vault = new_vault(tmp_path / "vault", {"0.md": "Hot.", "b.md": "[[0]]", "c.canvas": canvas})
    at = 1
    notes.move_note("0.md", None, "1.md")
    for number in range(scaled(25)):
        sound = (vault / name).read_text()
        damaged = damaged_text(sound, chance) if number else sound + " " * 9 * 2**20
        (vault / name).write_text(damaged, errors="replace")
        try:
            at += notes.move_note(f"{at}.md", None, f"{at + 1}.md").moved
        except RecurgentError as error:
            assert os.path.basename(name) in str(error)
            (vault / name).write_text(sound)
        if name == "c.canvas":
            (vault / name).write_text(canvas.replace("0", str(at)))
        assert (vault / "b.md").read_text() == f"[[{at}]]"
        assert notes.search_notes("hot").results[0].file_path == f"{at}.md"


WORDS, TAGS = ["clay", "kiln", "slip"], ["red", "wet"]


def query_of(terms, chance, depth=3):
    """A query with every bracket written out, and the same in Python."""
    if not depth or chance.random() < 0.2:
        term = chance.choice(terms)
        return term, f"({term!r} in has)"
    (a, first), (b, second) = (query_of(terms, chance, depth - 1) for _ in range(2))
    return chance.choice(
        [
            (f"({a} AND {b})", f"({first} and {second})"),
            (f"({a} OR {b})", f"({first} or {second})"),
            (f"({a} NOT {b})", f"({first} and not {second})"),
            (f"(NOT {a})", f"(not {first})"),
        ]
    )


@pytest.mark.parametrize("terms", [WORDS, WORDS + [f"tag:{tag}" for tag in TAGS]], ids=len)
def test_a_query_finds_what_its_logic_says(terms, tmp_path, chance):
    held = [{*each} for n in range(len(terms) + 1) for each in itertools.combinations(terms, n)]
    texts = (" ".join(["pot", *sorted(has)]).replace("tag:", "#") for has in held)
    new_vault(tmp_path / "vault", {f"{n}.md": text for n, text in enumerate(texts)})
    for _ in range(scaled(200)):
        query, logic = query_of(terms, chance)
        found = notes.search_notes(f"pot AND {query}", page_size=100)
        expected = {str(n) for n, has in enumerate(held) if eval(logic, {"has": has})}
        assert ({it.title for it in found.results}, found.total) == (expected, len(expected)), query


def test_a_filter_finds_what_python_would(tmp_path, chance):
    columns = {"n": [-2, 0, 1.5, 9, 10, 100], "day": ["2025-12-31", "2026-01-02", "2026-10-01"]}
    rows = [{key: chance.choice(values) for key, values in columns.items()} for _ in range(20)]
    new_vault(
        tmp_path / "vault",
        {f"{n}.md": "---\nN: {n}\nday: {day}\n---\n".format(**row) for n, row in enumerate(rows)},
    )
    for key, values in columns.items():
        for low, high in itertools.combinations(values, 2):
            for wanted, holds in [
                ({"$gt": low, "$lte": high}, "low < it <= high"),
                ({"$gte": str(low), "$lt": str(high)}, "low <= it < high"),
                ({"$between": [low, high]}, "low <= it <= high"),
                ({"$in": [low, high]}, "it in (low, high)"),
            ]:
                found = notes.search_by_metadata({key: wanted}).results
                scopes = ({"low": low, "high": high, "it": row[key]} for row in rows)
                expected = {str(n) for n, scope in enumerate(scopes) if eval(holds, scope)}
                assert {it.title for it in found} == expected, wanted
