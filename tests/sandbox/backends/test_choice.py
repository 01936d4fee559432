"""Which sandbox the default is, and the self-test that decides it."""

import functools
import os
import sys
from pathlib import Path

import pytest

from recurgent.admin import health
from recurgent.sandbox import pool as pools
from recurgent.sandbox.backends import clean_python
from recurgent.sandbox.backends.process import launcher
from recurgent.sandbox.backends.process.lockdown import macos

PLATFORM = "import sys\nreturn sys.platform"


@pytest.fixture
def with_template(monkeypatch):
    """Starts the workers' template with these lines of code in front."""
    template = launcher._Template()

    def start(lines):
        # The wasm backend's processes have the same bootstrap.
        fault = f"if sys.argv[2].endswith('template'): template = module; exec({lines!r})"
        bootstrap = clean_python._BOOTSTRAP.replace("module.main", f"{fault}\nmodule.main")
        monkeypatch.setattr(clean_python, "_BOOTSTRAP", bootstrap)
        monkeypatch.setattr(launcher, "_template", template)
        untried = functools.cache(launcher.lack_of_lock_down.__wrapped__)
        monkeypatch.setattr(launcher, "lack_of_lock_down", untried)
        pools.pool.evict()
        monkeypatch.setattr(pools.pool, "_working", set())

    yield start
    pools.pool.evict()
    template.shut_down()


@pytest.mark.wasm
def test_the_default_is_the_kernels_sandbox_where_there_is_one(run, monkeypatch):
    monkeypatch.delenv("RECURGENT_SANDBOX")
    assert run(PLATFORM) == ("wasi" if sys.platform == "win32" else sys.platform)


@pytest.mark.kernel("a self-test")
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("return 'confined, it says'", "let its self-test list a folder"),
        ("raise OSError('the profile is refused')", "the profile is refused"),
        ("template.os.abort()", "kills the worker"),
        ("return real([], [], 2048)", "stops Python from working"),
    ],
)
def test_a_lock_down_that_does_not_hold_is_not_used(
    run, failure, with_template, monkeypatch, fault, reason
):
    with_template(
        f"real = template.lockdown.lock_down\ndef faulty(*_): {fault}\n"
        "template.lockdown.lock_down = faulty"
    )
    error = failure("open('ran', 'w')", write=["."])
    assert (error.error_type, os.listdir()) == ("usage", [])
    assert reason in str(error) and 'sandbox="wasm"' in str(error)
    monkeypatch.delenv("RECURGENT_SANDBOX")
    assert run(PLATFORM) == "wasi"
    [finding] = [each for each in health.examine() if each.subject == "sandbox"]
    assert finding.is_ok and "WebAssembly" in finding.detail and reason in finding.detail


@pytest.mark.wasm
def test_a_project_may_choose_wasm_without_the_users_consent(run, monkeypatch):
    monkeypatch.delenv("RECURGENT_SANDBOX")
    Path("recurgent.toml").write_text('sandbox = "wasm"')
    assert run(PLATFORM) == "wasi"


@pytest.mark.wasm
def test_the_profile_for_macos_names_its_sysctls_and_hides_other_processes():
    rules = macos.profile(['/data/"a" b'], []).splitlines()
    [sysctls] = [rule for rule in rules if "sysctl-read" in rule]
    assert sysctls.startswith('(allow sysctl-read (sysctl-name "') and "kern.proc" not in sysctls
    denied, allowed = (rule for rule in rules if "process-info" in rule)
    assert denied.startswith("(deny process-info*") and allowed.endswith("(target self))")
    assert rules[-1].endswith(r'(subpath "/data/\"a\" b"))')
