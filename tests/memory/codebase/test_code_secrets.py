"""No secret enters a codebase's index, and ordinary code enters it unchanged."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import tools
from recurgent.memory.codebase.chunks import chunks_of

TOKEN = "ghp_" + "a1B2" * 9
KEY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQCswordfish"
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

LEAKS = [
    ("deploy.sh", "export DB_PASSWORD=swordfish"),
    ("deploy.sh", "PASSWORD=my_swordfish ./run"),
    ("deploy.sh", 'run "${DB_PASSWORD:-swordfish}"'),
    ("deploy.sh", "curl -s -u admin:swordfish https://example.com"),
    ("deploy.sh", 'curl -H "Authorization: Bearer swordfish77abc"'),
    ("deploy.sh", "mysql -u root -pswordfish shop"),
    ("deploy.sh", "login --password swordfish"),
    ("deploy.ps1", '$password = "swordfish"'),
    ("a.yaml", "db:\n  password: old_swordfish  # staging"),
    ("a.yaml", "passphrase: correct horse swordfish"),
    ("a.yaml", "password: $2swordfish"),
    ("a.yaml", "password: 'a swordfish'"),
    ("a.yaml", "password: |\n  one\n\n  swordfish"),
    ("a.yaml", "passwords:\n  - swordfish"),
    ("a.yaml", "env:\n  - POSTGRES_PASSWORD=swordfish"),
    ("a.yaml", "env:\n  - name: DB_PASSWORD\n    value: swordfish"),
    ("a.yaml", "kind: Secret\ndata:\n  url: swordfish"),
    ("a.toml", 'api_key = "swordfish"'),
    ("a.toml", 'secret = """\none\ntwo\nswordfish\n"""'),
    ("a.properties", "spring.datasource.password=sword.swordfish"),
    ("a.ini", "password = swordfish"),
    ("a.config", '<add key="DbPassword" value="swordfish" />'),
    ("pom.xml", "<password>swordfish</password>"),
    ("main.tf", 'password = "swordfish"'),
    ("Dockerfile", "ENV DB_PASSWORD swordfish"),
    ("Dockerfile.prod", "ENV A=1 \\\n    API_SECRET=swordfish"),
    ("Makefile", "PASSWORD ?= swordfish"),
    ("a.sql", "CREATE USER a IDENTIFIED BY 'swordfish';"),
    ("a.sql", "CREATE ROLE a WITH PASSWORD 'swordfish';"),
    ("a.md", "# Use postgres://shop:swordfish@db/shop"),
    ("a.txt", f"{BEGIN}\n{KEY}\n{KEY}\n{END}"),
    ("a.py", 'é = connect(password="swordfish")'),
    ("a.py", "# password: swordfish"),
    ("a.py", 'SECRET_KEY = os.getenv("SECRET_KEY", "swordfish")'),
    ("a.py", 'SECRET_KEY = (\n    "swordfish"\n)'),
    ("a.py", f'KEY = (\n  "{BEGIN}\\n"\n  "{KEY}\\n"\n  "{END}"\n)'),
    ("a.js", 'const password = process.env.PASSWORD || "swordfish";'),
    ("a.ts", "const apiKey: string = `swordfish`;"),
    ("a.go", 'var password string = "swordfish"'),
    ("a.go", 'var dsn = "shop:swordfish@tcp(db)/shop"'),
    ("a.rs", 'const PASSWORD: &str = "swordfish";'),
    ("a.rb", "login(:password => 'swordfish')"),
    ("a.java", 'class A { void f() { source.setPassword("swordfish"); } }'),
    ("a.c", '#define WIFI_PASSWORD "swordfish"'),
    ("a.c", 'char password[] = "swordfish";'),
    ("a.cs", 'class A { string s = "Server=db;User Id=sa;Password=swordfish;"; }'),
    ("a.ts", 'export const API_KEY =\n  "swordfish";'),
    ("a.ts", 'f({\n  clientSecret:\n    "swordfish",\n});'),
    ("a.c", '#define API_KEY \\\n  "swordfish"'),
    ("a.cs", 'class A { string Password { get; set; } = @"swordfish"; }'),
    ("a.cpp", 'const wchar_t* password = L"swordfish";'),
    ("a.rb", '@password ||= "swordfish"'),
    ("a.rb", 'set :password, "swordfish7"'),
    ("a.cpp", 'std::string password("swordfish7");'),
    ("a.py", 'user, password = "bob", SecretStr("swordfish7")'),
    ("a.java", 'class A { void f() { p.put("db.password", "swordfish7"); } }'),
    ("a.xml", '<property name="password">\n  <value>swordfish7</value>'),
    ("a.xml", "<password>\n  swordfish7\n</password>"),
    ("a.yaml", "password:\n  swordfish"),
    ("a.properties", "url=jdbc:oracle:thin:scott/swordfish@db"),
    ("a.md", "| password | swordfish7 |"),
    ("a.php", "<?php define('DB_PASSWORD', 'swordfish');"),
]
ORDINARY = [
    ("a.py", "password = get_password()\nf(password=hunter22, token=tok123456)\nSECRET=value"),
    ("a.py", 'def f(password: Password, key="name"):\n    return row["password"] or ""'),
    ("a.ts", "const user = { password: hashed, secret: input2 };"),
    ("a.rb", "login password: entered"),
    ("a.py", 'PASSWORD = "password"\ntoken = X509v3ToUtf8(raw, "utf-8", "sha256")'),
    ("a.md", "Base64Url2Json reads commit 3f2a9c1d7e5b4a6c."),
    ("run", "#!/usr/bin/env python3\npassword = entered"),
    ("a.kt", "val password = entered"),
    ("a.yaml", "password: ${{ secrets.DB }}\ntoken: $TOKEN\nsecrets: inherit\nkey: name"),
    ("a.yaml", "secrets:\n  db:\n    file: ./db\npersist-credentials: false"),
    ("a.sh", 'PASSWORD=$(cat file)\nTOKEN="$1"\npassword=$1\necho "${SECRET:?missing}"'),
    ("Dockerfile", "ARG PASSWORD\nENV PASSWORD=$PASSWORD"),
]


@pytest.mark.parametrize(("name", "text"), LEAKS)
def test_a_secret_is_masked_and_later_lines_stay_where_they_are(name, text):
    chunks = chunks_of(f"{text}\nkiln\n", name)
    assert "swordfish" not in repr(chunks)
    assert chunks[-1].body.endswith("kiln")
    assert chunks[-1].span[1] == text.count("\n") + 2


@pytest.mark.parametrize(("name", "text"), ORDINARY)
def test_ordinary_code_is_not_masked(name, text):
    assert "\n".join(chunk.body for chunk in chunks_of(text, name)) == text


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.sh", "redis-cli -a {}"), ("A.java", 'class A {{ C c = connect(url, "root", "{}"); }}')],
)
def test_a_random_word_is_masked_wherever_it_stands(name, text):
    [chunk] = chunks_of(text.format("Zq8xKv7mWp2Lr9T"), name)
    assert chunk.body == text.format("[redacted]")


def test_the_command_after_a_shells_secret_stays():
    [chunk] = chunks_of("PASSWORD=swordfish ./deploy now", "a.sh")
    assert chunk.body == "PASSWORD=[redacted] ./deploy now"


@given(st.lists(st.sampled_from([line for _, text in LEAKS for line in text.split("\n")])))
def test_masking_moves_no_line(lines):
    for name in ("a.yaml", "a.py"):
        assert chunks_of("\n".join([*lines, "", "kiln"]), name)[-1].span[1] == len(lines) + 2


def test_no_secret_is_stored_or_recalled(codebase):
    cell = {"cell_type": "code", "source": f"%env T={TOKEN}\nkiln", "outputs": ["swordfish"]}
    named = "secrets.yaml credentials token api_key.txt prod.env .env.local id_rsa secrets/db.txt"
    codebase.write(dict.fromkeys([*named.split(), "tls.key", "a.tfvars"], "kiln swordfish"))
    codebase.write({"deploy.sh": f"kiln {TOKEN}", "a.ipynb": json.dumps({"cells": [cell]})})
    codebase.write({"secrets.py": "kiln = 1", "rotate-secrets": "#!/bin/sh\nkiln"})
    codebase.write({".recurgent/config.toml": "[index]\ninclude_hidden = true"})
    assert codebase.paths("kiln") == {"deploy.sh", "a.ipynb", "secrets.py", "rotate-secrets"}
    assert codebase.paths(TOKEN) == set()
    assert b"swordfish" not in codebase.stored()
    assert b"a1b2a1b2" not in codebase.stored().lower()


def test_a_secret_typed_into_a_memory_file_is_not_recalled(codebase):
    codebase.write({".recurgent/MEMORY.md": f"### The kiln's token\nIt is {TOKEN}\n"})
    [hit] = codebase.hits("kiln")
    assert TOKEN not in str(hit)


@pytest.mark.parametrize("place", ["default", "xdg", "configured", "included", "exclude"])
def test_gits_other_ignore_files_are_obeyed_and_what_they_gain_is_erased(
    codebase, place, monkeypatch
):
    home = Path.home()
    codebase.git("init")
    codebase.write({"sub/local.yaml": "kiln: swordfish", "keep/local.yaml": "kiln: 1"})
    codebase.write({"keep/.gitignore": "!local.yaml"})
    if place == "xdg":
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
    assert len(codebase.paths("kiln")) == 2
    setting = "[core]\nexcludesFile = ~/mine"
    codebase.write(
        {
            "default": {home / ".config/git/ignore": "local.yaml"},
            "xdg": {home / "xdg/git/ignore": "local.yaml"},
            "configured": {home / ".gitconfig": setting},
            "included": {home / ".gitconfig": "[include]\npath = more", home / "more": setting},
            "exclude": {".git/info/exclude": "local.yaml"},
        }[place]
        | {home / "mine": "local.yaml"}
    )
    assert codebase.paths("kiln") == {"keep/local.yaml"}
    assert b"swordfish" not in codebase.stored()


def test_a_linked_work_tree_obeys_its_repositorys_exclude_file(codebase, monkeypatch):
    codebase.git("init")
    codebase.git("commit", "--allow-empty", "-m", "first")
    codebase.git("worktree", "add", "../linked")
    codebase.write({".git/info/exclude": "local.yaml"})
    monkeypatch.chdir("../linked")
    codebase.write({"local.yaml": "kiln: 1", "a.yaml": "kiln: 2"})
    assert codebase.paths("kiln") == {"a.yaml"}


def test_an_ignored_folder_that_is_named_still_obeys_the_other_patterns_above_it(codebase):
    codebase.git("init")
    codebase.write({".gitignore": "out/\nlocal.yaml", "a/out/local.yaml": "kiln: 1"})
    codebase.write({"a/out/a.py": "kiln = 1"})
    tools.call("thoth_index", {"path": "a/out"})
    assert codebase.paths("kiln") == {"a/out/a.py"}


def test_an_index_of_an_earlier_version_is_erased(codebase):
    codebase.write({"a.py": "kiln = 1", ".recurgent/recurgent-cache/.gitignore": "*\n"})
    with closing(sqlite3.connect(".recurgent/recurgent-cache/index.db")) as old:
        old.executescript("CREATE TABLE chunks AS SELECT 'swordfish'; PRAGMA user_version = 7")
    assert codebase.paths("kiln") == {"a.py"}
    assert b"swordfish" not in codebase.stored()
