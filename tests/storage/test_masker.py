import dataclasses
import enum
import json
import uuid
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from types import SimpleNamespace

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent.sandbox.shared.wire import Codec
from recurgent.signatures.previews import brief, call_text, preview
from recurgent.signatures.secret_values import learn
from recurgent.storage import known_secrets
from recurgent.storage.redaction import MASK, Redactor

WORD = "hunter" + "2x"
TOKEN = "gh" + "p_" + "Ab1" * 12
HASH = "550f1b3a" * 5
UUID = "123e4567-e89b-12d3-a456-426614174000"


@dataclasses.dataclass
class Login:
    user: str
    password: str


class Account(pydantic.BaseModel):
    login: Login


def knowing(value, name="password"):
    redact = Redactor()
    learn(redact, value, name)
    return redact


@pytest.mark.parametrize(
    "name",
    [
        *("password", "db_password", "DBPassword", "PGPASSWORD", "passwd", "pwd", "db_pass"),
        *("apiKey", "X-Api-Key", "APIKey", "api key", "Authorization", "client_secret"),
        *("private_key", "AWS_SECRET_ACCESS_KEY", "accessToken", "password2", "new_password"),
        *("password_confirmation", "passwords_by_user", "credentials", "passphrase"),
    ],
)
def test_any_text_under_a_secret_name_goes(name):
    assert Redactor().tree({name: "two words"}) == {name: MASK}
    assert Redactor().tree("two words", name) == MASK
    assert Redactor()(json.dumps({name: "two words"})) == json.dumps({name: MASK})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("pin", 4711), ("card_pin", "0042"), ("cvv", 123), ("password", 123456)),
        *(("token", WORD), ("token", UUID), ("github_token", HASH), ("stripe_key", "Ab1" * 9)),
        *(("cookie", "sid=abc"), ("auth", "Basic abc"), ("password", b"abc")),
        ("key", bytes(range(200, 232))),
    ],
)
def test_under_a_weaker_name_the_value_decides(name, value):
    assert brief({name: value}, Redactor()) == {name: MASK}
    assert preview(value, name=name) == repr(MASK)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("max_tokens", 5), ("max_tokens", 4096), ("token", "the"), ("token", 50256)),
        *(("token", "internationalization"), ("token", "COVID-19"), ("token", "<|endoftext|>")),
        *(("tokens", ["a", "cat"]), ("tokens", ["secret", "santa"]), ("key", "name")),
        *(("sort_key", "created_at"), ("primary_key", UUID), ("key", HASH), ("key", "user:1234")),
        *(("password_length", 12), ("has_password", True), ("has_password", "yes")),
        *(("secret_santa", "Ann"), ("author", "Ann"), ("passed", "all"), ("pin", 13)),
        *(("password", None), ("password", ""), ("password", "***"), ("pwd", "/home/ann")),
        *(("private_key", "/etc/ssl/site.pem"), ("password_hash", HASH), ("cookie", "chocolate")),
        *(("next_page_token", "Ab1" * 9), ("columns", ["password", "email"]), ("shipping", "1234")),
        ("password", {"type": "string", "description": "Yours"}),
    ],
)
def test_ordinary_data_stays(name, value):
    data = {name: value}
    assert Redactor().tree(data) == brief(data, Redactor()) == data
    assert preview(data) == Redactor()(repr(data)) == repr(data)
    assert not knowing(data, "").known.values


@pytest.mark.parametrize(
    "around",
    [
        *("password={}", "https://x.example/?user=a&password={}&b=1", "GET /?token={} HTTP/1.1"),
        *("Server=a;Pwd={};Port=1", "password = {}", "password: {} x=1", "<password>{}</password>"),
        *("login(password='{}')", "self.db_password: str = '{}'", "[('X-Api-Key', '{}')]"),
        *('os.environ["API_KEY"] = "{}"', '{{"body": "{{\\"password\\": \\"{}\\"}}"}}'),
        *("a\\npassword={}\\nb", "mysql --password {} db", "redis://:{}@db:6379", "İİİ pwd={}"),
        *("Authorization: Bearer {}", '{{"Authorization": "Bearer {}"}}', "Cookie: {}"),
    ],
)
def test_a_name_in_text_announces_its_value(around):
    assert Redactor()(around.format(WORD)) == around.format(MASK)
    assert Redactor()(around.format(MASK)) == around.format(MASK)


@pytest.mark.parametrize(
    "source",
    [
        *('password = kwargs["password"]', "token = tokens[0]", 'row["password"] = "***"'),
        *("def login(self, password: str):", 'f"Bearer {token}"', 'row["password"] = "removed"'),
        *("self.db_password: str = '[redacted]'", "connect(user=user, password=password)"),
        *("connect(password=self.db_password)", "def f(password=None, token: Token = None):"),
        *('{"Authorization": f"Bearer {token}"}', '{"Authorization": "Bearer " + token}'),
        *('input("Password: ") + "x"', 'url = "?password=" + password + "&a=1"', "secret = a+b"),
        *('f"postgres://{user}:{password}@db"', 'd.get("password", "default")', "password = new"),
        *("if not password: return None", '{"password": password}', "password2 = password1"),
        *('if text.startswith("-----BEGIN RSA PRIVATE KEY-----"):', "api_key: SecretStr"),
        *("the secret: patience", "Password: must have 8 characters", "password = os.environ.get"),
        *("sk-learn-compatible-estimators", f"key={HASH} id={UUID}", "pin = 13"),
    ],
)
def test_code_and_prose_stay(source):
    assert Redactor()(source) == Redactor().code(source) == source
    assert Redactor()(json.dumps(source)) == json.dumps(source)


NESTED = [
    {"a": [{"password": WORD}]},
    {1: 2, "password": WORD},
    OrderedDict(password=WORD),
    defaultdict(str, password=WORD),
    deque([{"pwd": WORD}]),
    SimpleNamespace(password=WORD),
    Login("ann", WORD),
    Account(login=Login("ann", WORD)),
    namedtuple("Pair", "user secret")("ann", WORD),
    [("Accept", "*/*"), ("X-Api-Key", WORD)],
    [(b"authorization", WORD.encode())],
    {b"password": bytearray(WORD.encode())},
    [{"name": "DB_PASSWORD", "value": WORD}],
    {"passwords": {"ann": WORD}},
    {"passwords": {WORD}},
    {"auth": ("ann", WORD)},
    [f"postgres://app:{WORD}@db"],
]


@pytest.mark.parametrize("value", NESTED, ids=range(len(NESTED)))
def test_a_secret_is_found_at_any_depth(value):
    assert WORD not in preview(value) + json.dumps(brief(value, Redactor()))
    assert knowing(value, "")(f"bad {WORD}") == f"bad {MASK}"
    codec = Codec()
    masked = Redactor().tree(codec.pack(value))
    assert WORD not in repr(codec.unpack(masked))


def test_a_secret_string_of_pydantic_is_learned():
    assert knowing([pydantic.SecretStr(WORD)], "")(f"bad {WORD}") == f"bad {MASK}"


@pytest.mark.parametrize("padding", [*range(40, 130, 9), 1990, 3990, 20_000])
def test_a_secret_is_masked_before_it_is_cut(padding):
    for text in ("x" * padding + f" {TOKEN} " + "y" * 50, "y" * 50 + f" {TOKEN} " + "x" * padding):
        for value in (text, text.encode(), ValueError(text)):
            assert "Ab1" not in preview(value) + str(brief(value, Redactor()))
        assert Redactor().tree(tree := Codec().pack(text.encode())) != tree


def test_a_call_is_shown_without_its_secrets():
    assert call_text("f", ["ann", "x1"], {"pin": 4711}, names=["user", "pwd"]) == (
        f"f('ann', '{MASK}', pin='{MASK}')"
    )
    assert call_text("set_password", ["abc"], {}) == f"set_password('{MASK}')"
    assert call_text("get_password", ["ann"], {}) == "get_password('ann')"
    assert call_text("strip_passwords", [[{"a": "b"}]], {}) == "strip_passwords([{'a': 'b'}])"
    assert preview(enum.Enum("Kind", "PASSWORD").PASSWORD, name="secret") == "Kind.PASSWORD"


def test_a_learned_value_goes_in_any_spelling_and_when_cut():
    odd = "pä\\ss 'w\"ord"
    for text in (odd, repr(odd), json.dumps(odd), repr(odd.encode())):
        assert "ss" not in knowing(odd)(f"no {text}")
    assert knowing("correct-horse-battery")("got correct-ho...ttery") == f"got {MASK}...{MASK}"


@pytest.mark.parametrize(
    ("secret", "stays", "goes"),
    [
        ("the", "the other", None),
        ("password", 'kwargs["password"] is no password', None),
        ("tiger", "a tiger in row['tiger']", "KeyError: '{}'"),
        ("swordfish", "swordfishing", "no {} here"),
        (4711, "14711 and 0.4711", "{} is wrong"),
        (2024, "in 2024", "wrong pin {}"),
    ],
)
def test_a_word_or_a_number_goes_only_where_it_is_meant(secret, stays, goes):
    redact = knowing(secret)
    assert redact(stays) == stays
    assert goes is None or redact(goes.format(secret)) == goes.format(MASK)


def test_code_loses_only_real_secrets():
    redact = knowing([WORD, "customer"], "passwords")
    harmless = 'password = "example1"\nfor customer in rows: pass'
    assert redact.code(harmless) == harmless
    for secret in (WORD, TOKEN, "customer"):
        assert redact.code(f"x = '{secret}'") == f"x = '{MASK}'"


def test_learning_is_bounded_and_keeps_the_given_keys():
    redact = Redactor("given-as-a-setting")
    count = known_secrets.LIMIT + 10
    learn(redact, [{"password": f"made{n}up"} for n in range(count)])
    assert len(redact.known.values) <= known_secrets.LIMIT
    assert redact(f"made{count - 1}up given-as-a-setting") == f"{MASK} {MASK}"


def test_a_value_that_contains_itself_is_searched_to_an_end():
    loop = [{"password": WORD}]
    loop += [loop, loop]
    assert knowing(loop, "")(WORD) == MASK


WORDS = st.sampled_from(["a", "$", "v", "bytes", "dict", "record", "name", "value", "tokens"])


@given(
    st.recursive(
        WORDS | st.integers() | st.binary(max_size=4) | st.decimals(allow_nan=False) | st.dates(),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(WORDS | st.integers(), inner)
            | st.builds(Counter, st.lists(WORDS))
        ),
    )
)
def test_a_tree_without_secrets_is_equal(value):
    tree = Codec().pack([value, uuid.UUID(UUID)])
    assert Redactor().tree(tree) == tree


PIECES = ["password", "token", "KEY", "=", ": ", " ", '"', "'", "\\", WORD, TOKEN, "://a:", "@"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_a_learned_secret_survives_in_no_text(text):
    assert WORD not in knowing(WORD)(text)
