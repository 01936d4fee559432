from pathlib import Path

import pytest

from fake_services import FakeModels, Say
from judge_scripts import given, refusal, reply, thought
from recurgent import Budget
from recurgent.tools import call, context

TRIAL = {"content": "Nine of ten tiles cracked.", "source": "Kiln log", "supports_claim": True}
WEIGHTS = {
    "reliability": reply(explanation="Logged.", grade="very high"),
    "relevance": reply(explanation="Partly.", grade="medium"),
}
CONFIRMS, CONTRADICTS = "confirms the claim", "contradicts the claim"


def belief(prior):
    created = {"operation": "create", "statement": "The glaze is bad", "prior_prob": prior}
    return call("probabilistic-reasoning", created)["belief"]["id"]


def claims(*quotes, kind="factual"):
    return reply(claims=[{"quote": quote, "kind": kind} for quote in quotes])


def findings(*pairs):
    return reply(
        what_the_records_say="Much",
        findings=[{"quote": q, "differences_from_claim": "So", "bearing": b} for q, b in pairs],
    )


def note(title, content):
    call("write_note", {"title": title, "content": content, "directory": "studio"})


def test_relevance_is_rated_only_against_a_known_claim(judged):
    provider = judged(WEIGHTS)
    alone = call("assess-evidence", TRIAL)["evidence"]
    assert (alone["quality"], alone["relevance"], alone["overall_score"]) == ("strong", None, 0.9)
    found = call("assess-evidence", TRIAL | {"claim_id": thought("It cracks")})["evidence"]
    assert (found["relevance"], found["overall_score"]) == (0.5, 0.45)
    assert given(provider.requests[-1])["claim"] == "It cracks"


@pytest.mark.parametrize(("supports", "ratio"), [(True, 1.45 / 0.55), (False, 0.55 / 1.45)])
def test_evidence_moves_a_belief_by_bayes_rule_and_only_once(judged, supports, ratio):
    provider = judged(WEIGHTS)
    evidence = TRIAL | {"claim_id": belief(0.2), "supports_claim": supports}
    [moved] = call("process-evidence-pipeline", evidence)["result"]["updated_beliefs"]
    assert moved["probability"] / (1 - moved["probability"]) == pytest.approx(0.25 * ratio)
    again = call("process-evidence-pipeline", evidence | {"content": "nine of ten  tiles cracked."})
    assert (again["result"]["status"], len(provider.requests)) == ("unchanged", 2)
    kept = call("probabilistic-reasoning", {"operation": "get", "belief_id": moved["id"]})
    assert kept["belief"] == moved


def test_the_pipeline_says_when_it_has_no_belief_to_update(judged):
    judged(WEIGHTS)
    result = call("process-evidence-pipeline", TRIAL | {"claim_id": "belief-9"})["result"]
    assert (result["updated_beliefs"], result["status"]) == ([], "unchanged")
    assert "names none" in result["changes"][0]


def test_claims_are_checked_against_notes_and_conversations(judged):
    note("Kiln", "The kiln fires on Fridays.")
    note("Clay", "Clay comes from Devon. Glaze costs nine pounds.")
    call(
        "capture_conversation", {"turns": [{"speaker": "User", "text": "Glaze costs six pounds."}]}
    )
    answers = {
        "The kiln fires on Fridays": findings(("the kiln fires on fridays", CONFIRMS)),
        "Clay comes from Spain": findings(("Clay comes from Devon.", CONTRADICTS)),
        "Glaze costs six pounds": findings(("costs six", CONFIRMS), ("costs nine", CONTRADICTS)),
        "Zebras hum": None,
    }
    judged({"claims": claims(*answers), "findings": lambda asked: answers[given(asked)["claim"]]})
    id = thought(". ".join(answers))
    report = call("verify-thought", {"thought_id": id})["report"]
    statuses = [each["verification_status"] for each in report["claims"]]
    assert statuses == ["verified", "false", "contradictory", "unverifiable"]
    assert [each["type"] for each in report["claims"][2]["sources"]] == ["conversation", "note"]
    assert report["claims"][0]["sources"][0]["source"].endswith("studio/kiln")
    counts = [report[name] for name in ("verified_count", "hallucination_count", "overall_risk")]
    assert counts == [1, 1, 0.5]
    assert report["recommendations"][0] == "Correct: Clay comes from Spain"
    assert call("get-hallucination-report", {"thought_id": id})["report"] == report


def test_a_thought_is_no_evidence_for_itself(judged):
    note("Kiln", "The kiln is blue.")
    said = "The kiln fires on Mondays"
    thought(said)
    provider = judged(
        {"claims": claims(said), "findings": [findings((said, CONFIRMS)), findings()]}
    )
    [claim] = call("verify-thought", {"thought_id": thought(said)})["report"]["claims"]
    assert (claim["verification_status"], len(provider.requests)) == ("unverifiable", 3)


def test_a_codebases_memory_is_read_where_there_is_one(judged):
    said = "Retries use exponential backoff"
    judged({"claims": claims(said), "findings": findings((said, CONFIRMS))})
    assert call("verify-thought", {"thought_id": thought(said)})["report"]["verified_count"] == 0
    assert not Path(".recurgent").exists()
    call("thoth_remember_fact", {"text": f"{said}."})
    [claim] = call("verify-thought", {"thought_id": thought(said)})["report"]["claims"]
    assert (claim["verification_status"], claim["sources"][0]["type"]) == ("verified", "codebase")


def test_a_report_needs_a_verification_first(no_model):
    error = refusal("get-hallucination-report", {"thought_id": thought("Unchecked")})
    assert "Call verify-thought first" in str(error)


KILNS, CLAYS = ("https://kilns.example/a", "Kilns"), ("https://clays.example/b", "Clays")
DIGEST = reply(key_sentences=["it matures at cone 6"], confidence="high")
QUERY = {"query": "When does stoneware mature?"}


@pytest.fixture
def anthropic(monkeypatch):
    with FakeModels() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-anthropic")
        yield server
    context.current.set(None)


def test_research_goes_on_after_a_pause_and_gives_its_citations(anthropic, log_lines):
    anthropic.script(
        Say("Searching.", stop="pause_turn", searches=[KILNS]),
        Say("It matures at cone 6.", searches=[CLAYS, KILNS, "max_uses_exceeded"]),
        DIGEST,
    )
    found = call("research-with-search", QUERY)
    assert [(page["url"], page["title"]) for page in found["citations"]] == [KILNS, CLAYS]
    assert (found["searches_performed"], found["search_errors"]) == (3, ["max_uses_exceeded"])
    assert found["key_insights"] == ["It matures at cone 6."]
    first, second, _ = (request.body for request in anthropic.requests)
    assert first["tools"] == second["tools"]
    assert (first["tools"][0]["name"], "output_config" in first) == ("web_search", False)
    resent = second["messages"][-1]
    assert resent["role"] == "assistant"
    assert resent["content"][1]["content"][0]["encrypted_content"] == "sealed"
    search, digest, whole = log_lines()
    assert search["parent_call_id"] == digest["parent_call_id"] == whole["call_id"]
    assert search["input_tokens"] == 200
    assert search["usd"] == pytest.approx(2 * digest["usd"] + 0.03)


def test_endless_pauses_end_with_the_budget(anthropic):
    anthropic.script(Say("More.", stop="pause_turn"))
    context.current.set(context.Context({"budget": Budget(model_calls=3)}))
    assert refusal("research-with-search", QUERY).code == "QUOTA_EXCEEDED"
    assert len(anthropic.requests) == 3


def test_an_answer_whose_searches_all_failed_is_no_research(anthropic):
    anthropic.script(Say("From memory, cone 6.", searches=["too_many_requests"]))
    assert "too_many_requests" in str(refusal("research-with-search", QUERY))


def test_research_never_sends_a_key_to_the_wrong_service(anthropic):
    anthropic.script(Say("It matures at cone 6.", searches=[KILNS]), DIGEST)
    context.current.set(context.Context({"model": "gpt-6.1-sol", "api_key": "key-for-openai"}))
    call("research-with-search", QUERY)
    sent = str([each.headers for each in anthropic.requests])
    assert ("key-for-anthropic" in sent, "key-for-openai" in sent) == (True, False)
    context.current.set(context.Context({"model": "served", "base_url": anthropic.url}))
    assert "`base_url` names another service" in str(refusal("research-with-search", QUERY))


def test_research_needs_a_key():
    assert refusal("research-with-search", QUERY).code == "API_KEY_MISSING"


@pytest.mark.parametrize(("day", "status"), [("Monday", "verified"), ("Friday", "unverifiable")])
def test_a_small_model_confirms_a_claim_only_by_its_very_words(judged, day, status):
    note("Rota", "As a rule, the kiln is fired on Monday.")
    said = f"The kiln is fired on {day}"
    judged(claims(said), findings(("the kiln is fired on Monday", CONFIRMS))).small = True
    [claim] = call("verify-thought", {"thought_id": thought(said)})["report"]["claims"]
    assert claim["verification_status"] == status
