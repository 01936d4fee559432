"""The commands find a project's agent classes, and the settings that they run with."""

import sys
from pathlib import Path

import pytest

from recurgent import UsageError
from recurgent.admin.declarations import agent_for, load

EDITOR = '''
from recurgent import Agent

class Editor(Agent):
    """Edits."""
    seen: list[str] = []
'''
EXPLODES = "class Bomb(Exception): ...\nraise SystemExit('imported')"


def names(kinds):
    return [kind.__name__ for kind in kinds]


@pytest.mark.parametrize("folder", ["", "src/"])
@pytest.mark.parametrize(
    "target", ["blog.editor", "{}blog/editor.py", "{}blog/editor.py:Editor", "blog.editor:Editor"]
)
def test_a_module_goes_by_its_name_or_its_path(project, folder, target):
    project({f"{folder}blog/editor.py": EDITOR})
    loaded = load(target.format(folder))
    assert [kind.__module__ for kind in loaded.classes] == ["blog.editor"]
    assert (loaded.files, loaded.folder) == ([Path(f"{folder}blog/editor.py").resolve()], None)


@pytest.mark.parametrize("target", ["blog", "src/blog", "src/blog/"])
def test_a_package_has_its_submodules_and_not_its_programs(project, scripted, target):
    project(
        {
            "src/blog/__init__.py": "",
            "src/blog/__main__.py": EXPLODES,
            "src/blog/deep/er.py": "from base import Editor\nclass Chief(Editor):\n"
            "    class Aide(Editor): ...",
            "base.py": EDITOR,
        }
    )
    scripted("def one(self): return 1", store="src/blog/programs")[0].one()
    loaded = load(target)
    assert (names(loaded.classes), names(loaded.imported)) == (["Chief", "Aide"], ["Editor"])
    assert [file.name for file in loaded.files] == ["__init__.py", "er.py"]
    assert loaded.folder == Path("src/blog").resolve()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("absent", "No module named 'absent'"),
        ("absent.py", "no such file"),
        ("bomb", "bomb cannot be loaded: SystemExit: imported"),
        ("editor:Absent", "has no `Absent`"),
        ("editor:__name__", "not a subclass of Agent"),
        ("json.py", "names another module"),
        ("", "no such file"),
    ],
)
def test_what_cannot_be_loaded_is_explained(project, target, message):
    project({"editor.py": EDITOR, "bomb.py": EXPLODES, "json.py": ""})
    with pytest.raises(UsageError, match=message):
        load(target)


@pytest.mark.parametrize(
    ("rest", "timeout"),
    [
        ("editor = Editor(timeout=5)", 5),
        ("    def __init__(self): super().__init__(timeout=6)", 6),
        ("    def __init__(self, **more): super().__init__(timeout=6, frozen=True, **more)", 6),
        ("    def __init__(self, database): super().__init__(timeout=7)", 30),
    ],
)
def test_an_agent_has_the_settings_of_production(project, rest, timeout):
    project({"editor.py": EDITOR + rest})
    loaded = load("editor")
    settings = agent_for(loaded.classes[0], loaded, {"frozen": "code"}).settings
    assert (settings.timeout, settings.frozen) == (timeout, "code")


def test_the_modules_own_agent_stays_as_it_is(project):
    project({"editor.py": EDITOR + "editor = Editor('chief', frozen=True).remember(seen=['a'])"})
    loaded = load("editor")
    internals = agent_for(loaded.classes[0], loaded, {"frozen": False})
    internals.agent.seen.append("b")
    own = sys.modules["editor"].editor
    assert (internals.role, internals.agent.seen) == ("chief", ["a", "b"])
    assert (own.seen, own._internals.settings.frozen) == (["a"], True)
