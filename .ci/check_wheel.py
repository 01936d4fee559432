"""`check_wheel.py CHECKOUT DIST`, run by the Python that has the wheel, and no extra, installed."""

import asyncio
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import mcp

CHECKOUT, DIST = (Path(argument).resolve() for argument in sys.argv[1:])
RECURGENT = str(Path(sys.executable).with_name("recurgent"))


def run(*command: str | Path, fails: bool = False, **variables: str) -> str:
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    said = ran.stdout + ran.stderr
    assert bool(ran.returncode) == fails and "Traceback" not in said, f"{command}: {said}"
    return said


def in_git(*paths: str) -> set[str]:
    listed = run("git", "-C", CHECKOUT, "ls-files", "-z", "--", *paths).split("\0")
    return {name for name in listed if (CHECKOUT / name).is_file()}


def the_archives_hold_what_git_does() -> None:
    [wheel], [sdist] = DIST.glob("*.whl"), DIST.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    tracked = in_git("recurgent", "providers", "pytest_recurgent")
    source = {name.removeprefix("providers/") for name in tracked}
    assert packed == source, f"in only one of the wheel and git: {packed ^ source}"
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert not (strays := packed - in_git() - {"PKG-INFO"}), f"the sdist has {strays}"
    assert not (missing := in_git("tests") - packed), f"the sdist lacks {missing}"


def a_stored_program_runs_in_the_sandbox() -> None:
    shutil.copytree(CHECKOUT / "tests/fixtures/format-1/home/programs", "programs")
    variables = {"RECURGENT_STORE": "programs", "RECURGENT_FROZEN": "1"}
    assert run(RECURGENT, "call", "calculator", "double", "21", **variables) == "42\n"
    run(RECURGENT, "log", "html")
    assert "calculator" in Path("recurgent-log.html").read_text()


def the_server_offers_tools_prompts_and_presets() -> None:
    async def ask() -> None:
        server = mcp.StdioServerParameters(command=RECURGENT, args=["mcp"], env=dict(os.environ))
        async with mcp.Client(server) as client:
            tools, prompts = (
                (await client.list_tools()).tools,
                (await client.list_prompts()).prompts,
            )
            assert {"run-agent", "write_note", "prove"} <= {tool.name for tool in tools}
            prompt = await client.get_prompt("code-review", {"code_path": "kiln.py"})
            assert "kiln.py" in str(prompt.messages)
            assert "code-review" in str((await client.call_tool("list-presets", {})).content)
            print(f"    {len(tools)} tools and {len(prompts)} prompts")

    asyncio.run(ask())


def every_tool_loads() -> None:
    from recurgent.tools import context

    assert not Path(context.__file__).is_relative_to(CHECKOUT / "recurgent")
    assert all(tool.name == name for name, tool in context.tools().items())


def the_story_is_told() -> None:
    assert "'solution': {'bowls': 10" in run(sys.executable, CHECKOUT / "examples/one_story.py")


def the_plugin_installs() -> None:
    run(RECURGENT, "install")
    assert Path(".mcp.json").exists() and [*Path(".claude/skills").glob("*/SKILL.md")]


def pytest_finds_its_plugin() -> None:
    [entry] = importlib.metadata.entry_points(group="pytest11", name="pytest_recurgent")
    assert entry.load().pytest_addoption


def each_missing_extra_is_named() -> None:
    Path("kiln.py").write_text("def fire(): ...\n")
    assert "[local]" in run(RECURGENT, "demo", fails=True)
    assert "[code]" in run(RECURGENT, "index", ".", fails=True)
    semantic = '{"query": "kiln", "search_type": "semantic"}'
    run(RECURGENT, "tool", "write_note", '{"title": "Kiln", "content": "Hot.", "directory": ""}')
    assert "[embeddings]" in run(RECURGENT, "tool", "search_notes", semantic)
    run(RECURGENT, "tool", "think", '{"content": "The kiln is hot"}')
    similar = (RECURGENT, "tool", "search-similar-thoughts", '{"query": "kiln"}')
    assert "[embeddings]" in run(*similar, RECURGENT_EMBEDDINGS="voyage:voyage-3")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=f"{folder}/user", HF_HUB_OFFLINE="1")
    for check in (
        the_archives_hold_what_git_does,
        a_stored_program_runs_in_the_sandbox,
        the_server_offers_tools_prompts_and_presets,
        every_tool_loads,
        the_story_is_told,
        the_plugin_installs,
        pytest_finds_its_plugin,
        each_missing_extra_is_named,
    ):
        print(check.__name__.replace("_", " "), flush=True)
        check()
