import pytest

from recurgent.storage.redaction import MASK, redact_secrets

MADE_UP = "Ab1" * 12
FENCE = "-----{} RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        *(("use {}.", prefix + MADE_UP) for prefix in ("sk-", "ghp_", "hf_", "xoxb-", "pa-")),
        ("({})", "AKIA" + "A1" * 8),
        ("jwt {}", f"eyJ{MADE_UP}.{MADE_UP}.{MADE_UP}"),
        ("export KEY={} && run", "sk-short"),
        ("DB_PASSWORD={}\nnext", "letmein"),
        ("aws_secret_access_key = {}", MADE_UP + "/x+"),
        ('{{"apiKey": "{}", "n": 1}}', "two words"),
        ("password: {}", "swordfish"),
        ("my password is {} okay", "hunter2"),
        ("my API key is {}", MADE_UP),
        ("run --token {} now", MADE_UP),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("send Bearer {}", MADE_UP),
        ("postgres://app:{}@db.example/x", "p@ss:word"),
        ("a\n{}\nb", f"{FENCE.format('BEGIN')}\n{MADE_UP}\nAb==\n{FENCE.format('END')}"),
        ("{}\ncut off", f"{FENCE.format('BEGIN')}\n{MADE_UP}"),
    ],
)
def test_the_secret_goes_and_the_rest_stays(around, secret):
    assert redact_secrets(around.format(secret)) == around.format(MASK)
    assert redact_secrets(around.format(MASK)) == around.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "The secret is patience. The key: practice. My password is strong!",
        "A token of thanks for the bearer of news, and a task-oriented-approach-to-it.",
        "max_tokens=4096, sorted(x, key=len), token = next(stream)",
        "http://localhost:8080/a@b and ssh://git@example.com/x",
        "commit 550f1b3a550f1b3a550f1b3a550f1b3a550f1b3a",
    ],
)
def test_ordinary_text_stays(text):
    assert redact_secrets(text) == text


def test_a_key_from_the_environment_goes_whatever_its_shape(monkeypatch):
    monkeypatch.setenv("COHERE_API_KEY", "plainlookingwords")
    assert redact_secrets("try plainlookingwords") == f"try {MASK}"
