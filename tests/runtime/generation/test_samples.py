"""What the prompt for a program shows of the data."""

import contextlib
import csv
import json
import re
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recurgent
from amounts import NAIVE, amounts
from recurgent import Agent
from recurgent.testing import ScriptedProvider

KEY = "sk-ant-api03-" + "aB3" * 12
TEXTS = amounts(2000)
ROWS = [{"id": at + 1, "password": "admin", "amount": text} for at, text in enumerate(TEXTS)]


def prompt_for(value, **options):
    provider = ScriptedProvider("def look(self, value): return value is None")
    Agent("clerk", provider=provider, store=False, log=False, **options).look(value)
    return provider.requests[0].user_prompt


def assert_shows_each_shape(prompt):
    brackets, commas = (sum(sign in text for text in TEXTS) for sign in "(,")
    assert re.search(rf"\(\d+\.\d\d\)\D+{brackets} like", prompt)
    assert re.search(rf"\d\.\d{{3}},\d\d\D+{commas} like", prompt)
    assert "admin" not in prompt and len(prompt) < 2000


def test_a_map_shows_each_shape_with_its_count_even_one_among_a_hundred_thousand(scripted):
    texts = [*amounts(99_999), "12.50 CR"]
    agent, provider = scripted("def clean(self, text): return len(text)")
    recurgent.map(agent.clean, texts)
    [request] = provider.requests
    for sign, shape in ("(", r"'\(\d+\.\d\d\)'"), (",", r"'\d\.\d{3},\d\d'"), ("CR", "'12.50 CR'"):
        count = sum(sign in text for text in texts)
        assert re.search(rf"{shape}  # {count:,} like this", request.user_prompt)
    assert "100,000 items" in request.user_prompt and len(request.user_prompt) < 1000


@pytest.mark.parametrize("kind", [list, pd.Series, pl.Series, iter])
def test_any_items_of_a_map_are_sampled(scripted, kind):
    agent, provider = scripted(NAIVE)
    assert len(recurgent.map(agent.clean, kind(TEXTS))) == len(TEXTS)
    [request] = provider.requests
    assert re.search(r"'\(\d", request.user_prompt) and re.search(r",\d\d'", request.user_prompt)


def test_the_rows_of_a_csv_reader_are_sampled_and_masked(scripted):
    agent, provider = scripted("def size(self, row): return len(row)")
    recurgent.map(agent.size, csv.DictReader(pd.DataFrame(ROWS).to_csv().splitlines()))
    [request] = provider.requests
    assert re.search(r"'\(\d", request.user_prompt) and "admin" not in request.user_prompt


def test_an_iterator_is_sampled_from_its_first_batch():
    drawn, drawn_when_asked = [], []

    def reply(_):
        drawn_when_asked.append(len(drawn))
        return "def amount(self, row): return len(row['amount'])"

    @recurgent.function(provider=(provider := ScriptedProvider(reply)))
    def amount(row: dict) -> int:
        """The amount."""

    recurgent.map(amount, (drawn.append(row) or row for row in ROWS))
    assert drawn_when_asked == [256]
    assert re.search(r"'\(\d", provider.requests[0].user_prompt)


@pytest.mark.parametrize(
    "value",
    [
        TEXTS,
        tuple(TEXTS),
        ROWS,
        {"page": 1, "reply": {"rows": ROWS}},
        {f"k{at}": text for at, text in enumerate(TEXTS)},
        pytest.param(np.array(TEXTS), marks=pytest.mark.kernel("compiled packages")),
        pytest.param(pd.Series(TEXTS), marks=pytest.mark.kernel("compiled packages")),
        pytest.param(pd.DataFrame(ROWS), marks=pytest.mark.kernel("compiled packages")),
        pytest.param(pl.DataFrame(ROWS), marks=pytest.mark.kernel("compiled packages")),
        "\n".join(TEXTS),
        json.dumps(ROWS),
        "\n".join(map(json.dumps, ROWS)).encode(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_collection_a_frame_or_a_long_text_shows_each_shape(value):
    assert_shows_each_shape(prompt_for(value))


def test_the_state_is_sampled_too(scripted):
    agent, provider = scripted("def count(self): return len(self.rows)")
    agent.remember(rows=ROWS).count()
    assert_shows_each_shape(provider.requests[0].user_prompt)


@pytest.mark.parametrize("samples", [1, 3, 8, 20])
def test_no_more_items_are_shown_than_samples_says(samples):
    items = [f"v{at}v{'-+*/=&!?'[at % 8] * (at % 3)}" for at in range(500)]
    assert len({*re.findall(r"v\d+v", prompt_for(items, samples=samples))}) == samples


@pytest.mark.kernel("compiled packages")
def test_samples_are_masked_and_bounded():
    prompt = prompt_for(
        [*TEXTS, KEY, "x" * 10**6, "password=hunter2-77", [[list(range(999))] * 99]]
    )
    assert "[redacted]" in prompt and "aB3aB3" not in prompt and "hunter2" not in prompt
    assert len(prompt) < 3000
    assert len(prompt_for(pd.DataFrame([["y" * 5000] * 300] * 30))) < 15_000


@pytest.mark.kernel("compiled packages")
def test_an_index_with_the_name_of_a_secret_is_masked():
    assert "admin" not in prompt_for(pd.DataFrame(ROWS).set_index("password"))


def test_a_private_key_within_a_long_text_is_masked_in_every_line():
    body = "\n".join("QUJD" * 16 for _ in range(20))
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----"
    assert "QUJD" not in prompt_for("a note\n" * 40 + key + "\nthe end" * 40)


def test_a_page_of_html_shows_its_structure_with_repeated_parts_once():
    menu = "".join(f"<div class='m{'abcdefghij'[n % 10] * n}'><b>{n}</b></div>" for n in range(60))
    product = "<li class='product'><h2>Thing {0}</h2><span class='price'>${0}.50</span>{1}"
    products = "".join(product.format(n, "<em>sale</em>" * (n % 50 == 9)) for n in range(3000))
    users = "<table><tr><th>User<th>Password<tr><td>bo<td>admin</table>"
    page = f"<!doctype html><nav>{menu}</nav>{users}<ul id='list'>{products}</ul><p>End</p>"
    assert len(page) > 200_000
    prompt = prompt_for(page)
    assert '<ul id="list">' in prompt and '<span class="price">$0.50</span>' in prompt
    assert "2,939 more like that" in prompt and "<em>sale</em>" in prompt
    assert "Thing 1<" not in prompt and "admin" not in prompt and len(prompt) < 5000


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["<a>", "</a>", "<tr>", "<td x>", "<!", "<![", "&", '"', "<p/>"])))
def test_any_markup_gives_a_prompt_of_bounded_size(parts):
    prompt = prompt_for("<html>" + "".join(parts) * 100 + " " * 200)
    assert "characters. Its structure" in prompt and len(prompt) < 13_000


@pytest.mark.parametrize(
    ("separator", "encoding", "title"),
    [
        (",", "utf-8", ""),
        (",", "utf-8-sig", ""),
        (";", "cp1252", "Café sales;;\n\n"),
        ("\t", "utf-16", ""),
    ],
)
def test_a_granted_csv_file_shows_its_columns_and_a_few_rows(separator, encoding, title):
    table = pd.DataFrame(ROWS).to_csv(index=False, sep=separator)
    Path("sales.csv").write_text(title + table, encoding)
    prompt = prompt_for(Path("sales.csv"), read=["sales.csv"])
    assert repr(separator.join(["id", "password", "amount"])) in prompt
    assert f"Its encoding is {encoding}" in prompt and title.strip() in prompt
    assert_shows_each_shape(prompt)


def test_a_granted_database_shows_its_tables():
    with contextlib.closing(sqlite3.connect("shop.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute('CREATE TABLE "odd ""name""" (note TEXT)')
        pd.DataFrame(ROWS).to_sql("sales", database, index=False)
        prompt = prompt_for("shop.db", read=["shop.db"])
    assert "'odd \"name\"'" in prompt and "'sales'" in prompt and "'id': INTEGER" in prompt
    assert re.search(r"'\(\d", prompt) and "admin" not in prompt


def test_only_a_granted_file_that_the_call_names_is_sampled(scripted):
    Path("open").mkdir()
    for name in ("open/named.txt", "open/other.txt", "closed.txt"):
        Path(name).write_text(f"the words of {name}\n")
    Path("open/link.txt").symlink_to(Path("closed.txt").resolve())
    agent, provider = scripted("def look(self, paths): return len(paths)", read=["open"])
    agent.remember(path="open/other.txt").look(["open/named.txt", "closed.txt", "open/link.txt"])
    assert re.findall("words of ([^']+)", provider.requests[0].user_prompt) == ["open/named.txt"]
    assert "words of" not in prompt_for("open", read=["open"]) + prompt_for("open/named.txt")


@pytest.mark.parametrize(
    ("name", "content"),
    [("token.txt", "open sesame"), (".pgpass", "db:5432:open sesame"), ("x", "sesame4Zq81\n")],
)
def test_a_file_that_may_be_a_secret_shows_only_its_size(name, content):
    Path(name).write_text(content)
    prompt = prompt_for(name, read=["."])
    assert f"has {len(content)} bytes" in prompt and "sesame" not in prompt


def test_a_large_or_binary_file_is_read_only_in_part():
    Path("big.log").write_text("one line 1\n" * 10**6)
    Path("image.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    assert "of 11,000,000 bytes, begins with these 2,000,000" in prompt_for("big.log", read=["."])
    assert "It is not text" in prompt_for("image.png", read=["."])
