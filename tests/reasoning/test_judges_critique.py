import hypothesis
import pytest
from hypothesis import strategies as st

from judge_scripts import given, refusal, reply, thought
from recurgent.reasoning.engines import arguments
from recurgent.reasoning.judges.quotes import locate
from recurgent.tools import call

SUNK = "We’ve spent two years on it.\nSo we   cannot stop, whatever “she” says."
NO_FALLACIES = reply(fallacies=[])


def fallacies(quote, *types):
    words = {"quote": quote, "explanation": "Why", "remedy": "Cure", "confidence": "high"}
    return reply(fallacies=[words | {"fallacy": type} for type in types])


def bias(type="sunk_cost", quote="spent two years"):
    words = {"quote": quote, "explanation": "Why", "remedy": "Cure", "severity": "high"}
    return reply(biases=[words | {"bias": type, "confidence": "very high"}])


def clashes(real, *mistaken):
    def comparison(request):
        relation = "contradictory" if given(request)["first"] == real[0] else "compatible"
        return reply(explanation="Why", relation=relation, importance="medium")

    pairs = [{"statement": one, "contradicted_by": other} for one, other in (real, *mistaken)]
    return {"suspects": reply(pairs=pairs), "comparison": comparison}


@pytest.mark.parametrize(
    ("quote", "text", "found"),
    [
        ("WE'VE SPENT two\nyears", SUNK, "We’ve spent two years"),
        ('"so we cannot stop"', SUNK, "So we   cannot stop,"),
        ("whatever 'she' says", SUNK, "whatever “she” says."),
        ("x < 5", "Keep x > 5 always", "x > 5"),
        ("会议取消", "今天的会议取消了。", "会议取消"),
        ("we can stop", SUNK, None),
        ("pent two", SUNK, None),
        ("...", "Wait...", None),
    ],
)
def test_a_quotation_comes_back_as_the_text_spells_it(quote, text, found):
    assert locate(quote, text) == found


@hypothesis.given(st.lists(st.text("abcé,“ \n", min_size=1), min_size=1), st.data())
def test_any_run_of_words_is_found_whatever_its_case(words, data):
    start = data.draw(st.integers(0, len(words) - 1))
    quote, text = " ".join(words[start : start + 3]), " ".join(words)
    found = locate(quote.upper(), text)
    assert (found is not None) == any(map(str.isalpha, quote))
    assert found is None or found in text


@hypothesis.given(st.lists(st.text("PQx∀∴¬->()=.; \nso", max_size=30), max_size=3))
def test_any_text_is_read_as_formal_or_left_as_prose(texts):
    for text, lines in zip(texts, arguments.read(texts), strict=True):
        assert lines is None or all(line.text in text for line in lines)


def test_an_invented_quotation_is_sent_back(judged):
    provider = judged(
        fallacies("she is a fool", "ad_hominem"), fallacies("CANNOT STOP", "straw_man")
    )
    [found] = call("detect-fallacies", {"content": SUNK})["fallacies"]
    assert (found["type"], found["location"]) == ("straw_man", "cannot stop,")
    assert found["example"].startswith("So we")
    assert "she is a fool" in provider.requests[1].user_prompt
    assert "not in the text" in provider.requests[1].user_prompt


def test_a_model_that_keeps_inventing_gives_an_error(judged):
    judged({"fallacies": fallacies("she is a fool", "ad_hominem")})
    assert refusal("detect-fallacies", {"content": SUNK}).code == "CONTRACT_VIOLATION"


def test_the_second_floor_is_no_contradiction(judged):
    provider = judged(reply(analysis="It states a place.", flaw="none", quote="n/a"))
    found = call("validate", {"thought_id": thought("The office is on the second floor")})
    assert found == {
        "is_valid": True,
        "reason": "It states a place.",
        "quotes": [],
        "by_model": True,
    }
    assert given(provider.requests[0]) == {"text": "The office is on the second floor"}


def test_a_flaw_must_be_quoted_and_settles_the_prediction(judged):
    flaw = {"analysis": "Both cannot be.", "flaw": "contradicts itself"}
    judged(reply(**flaw, quote="it is shut"), reply(**flaw, quote="the door is closed"))
    found = call("validate", {"thought_id": thought("The door is open. The door is closed.")})
    assert (found["is_valid"], found["quotes"]) == (False, ["The door is closed."])
    assert call("get-calibration-report")["report"]["overall_accuracy"] == 0


@pytest.mark.parametrize(
    ("content", "quotes"),
    [
        ("All men are mortal. Socrates is a man. Therefore Socrates is mortal.", []),
        ("∀x. Man(x) → Mortal(x)\nMan(zeno) ∴ Mortal(zeno)", []),
        ("The build is green.", []),
        ("x > 5; y = 1; x < 3", ["x > 5", "x < 3"]),
        ("P or Q, so P", ["so P"]),
    ],
)
def test_the_solver_validates_what_is_formal(no_model, content, quotes):
    found = call("validate", {"thought_id": thought(content)})
    assert (found["is_valid"], found["quotes"], found["by_model"]) == (not quotes, quotes, False)


def test_code_in_a_thought_is_prose_and_no_mistaken_formula(judged):
    judged(reply(analysis="Fine.", flaw="none", quote=""))
    assert call("validate", {"thought_id": thought("Set retries=3 in run(config")})["is_valid"]


@pytest.mark.parametrize(
    ("content", "types"),
    [
        ("P -> Q. P. Therefore Q.", []),
        ("P -> Q. Q. Therefore P.", ["affirming_consequent"]),
        ("P -> Q. not P. Therefore not Q.", ["denying_antecedent"]),
        ("All cats are pets. Rex is a pet. So Rex is a cat.", ["affirming_consequent"]),
        ("All cats are pets. All dogs are pets. So all dogs are cats.", ["undistributed_middle"]),
        ("All dogs are pets. No cats are dogs. So no cats are pets.", ["illicit_distribution"]),
        ("P. Therefore P.", ["circular_reasoning"]),
        ("P. Therefore Q.", ["non_sequitur"]),
    ],
)
def test_the_solver_names_formal_fallacies(no_model, content, types):
    found = call("detect-fallacies", {"content": content})["fallacies"]
    assert [each["type"] for each in found] == types
    assert all(each["location"] in content and each["confidence"] == 1 for each in found)


def test_only_the_categories_asked_for_are_given(judged):
    judged({"fallacies": fallacies("cannot stop", "circular_reasoning", "survivorship_bias")})
    for off, category in ("check_formal", "statistical"), ("check_informal", "formal"):
        [found] = call("detect-fallacies", {"content": SUNK, off: False})["fallacies"]
        assert found["category"] == category
    nothing = {"content": SUNK, "check_formal": False, "check_informal": False}
    assert "Nothing is to be checked" in str(refusal("detect-fallacies", nothing))


def test_the_solver_finds_contradictions_that_take_three_thoughts(no_model):
    ids = [thought(text) for text in ("x > y", "P", "y > z", "z > x", "not P")]
    found = call("detect-contradictions", {"mode": "linear"})["contradictions"]
    assert sorted(each["thought_ids"] for each in found) == sorted(
        [[ids[0], ids[2], ids[3]], [ids[1], ids[4]]]
    )


def test_of_a_hundred_thoughts_only_suspect_pairs_are_compared(judged):
    ids = [thought(f"We ship on day {n} of the year.", branch_id="plan") for n in range(101)]
    provider = judged(clashes(("on day 7 of", "on day 70 of"), ("day 8 of", "day 9 of")))
    result = call("detect-contradictions", {"branch_id": "plan"})
    [found] = result["contradictions"]
    assert (found["thought_id_1"], found["thought_id_2"]) == (ids[7], ids[70])
    assert (result["thoughts_compared"], len(provider.requests)) == (101, 3)


def test_a_model_compares_words_whose_meaning_the_solver_lacks(judged):
    ids = [thought("The build is green"), thought("The build is red")]
    judged(clashes(("is green", "is red")))
    assert call("detect-contradictions", {"thought_ids": ids})["contradictions"][0]["by_model"]


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("validate", {"thought_id": "lost"}, "THOUGHT_NOT_FOUND"),
        ("detect-contradictions", {}, "MISSING_REQUIRED"),
        ("detect-contradictions", {"thought_ids": ["lost"]}, "THOUGHT_NOT_FOUND"),
        ("self-evaluate", {}, "MISSING_REQUIRED"),
        ("self-evaluate", {"branch_id": "lost"}, "BRANCH_NOT_FOUND"),
        ("detect-biases", {"content": "Text", "thought_id": "t"}, "INVALID_PARAMETER"),
    ],
)
def test_a_bad_choice_of_thoughts_is_refused_before_any_request(no_model, name, arguments, code):
    assert refusal(name, arguments).code == code


def test_a_branch_is_evaluated_in_the_order_it_was_thought(judged):
    for text in ("First this.", "Then that."):
        thought(text, branch_id="plan")
    points = {"strengths": ["Brief"], "weaknesses": ["Vague"], "improvements": ["Name it"]}
    provider = judged(reply(**points, completeness="very low", coherence="high", quality="medium"))
    found = call("self-evaluate", {"branch_id": "plan"})["evaluation"]
    scores = [found[f"{name}_score"] for name in ("completeness", "coherence", "quality")]
    assert (scores, found["improvement_suggestions"]) == ([0.1, 0.7, 0.5], ["Name it"])
    assert given(provider.requests[0]) == {"reasoning": "First this.\n\nThen that."}


def test_a_bias_is_traced_to_its_thought_and_ranked_with_the_fallacies(judged):
    _, second = (thought(text, branch_id="plan") for text in ("It is late in the day.", SUNK))
    judged({"biases": bias(), "fallacies": fallacies("cannot stop", "false_dilemma")})
    found = call("detect-biases", {"branch_id": "plan"})
    assert found["biases"][0]["detected_in"] == second
    ranked = [(each["type"], each["name"], each["location"]) for each in found["combined"]]
    assert ranked == [
        ("bias", "sunk_cost", "spent two years"),
        ("fallacy", "false_dilemma", "cannot stop"),
    ]


def test_a_type_of_bias_that_is_often_wrong_is_suppressed_until_it_proves_right(judged):
    def detect(type):
        judged({"biases": bias(type), "fallacies": NO_FALLACIES})
        return call("detect-biases", {"content": SUNK})

    def settle(detection, was_correct):
        feedback = {"actual_confidence": 1, "source": "user_feedback", "was_correct": was_correct}
        call("record-outcome", {"thought_id": detection["id"], **feedback})

    for number in range(10):
        [found] = detect("recency")["biases"]
        assert (found["confidence"], found["false_positive_rate"]) == (0.9, None)
        settle(found, number < 3)
    result = detect("recency")
    assert (result["count"], result["suppressed"][0]["confidence"]) == (0, 0.27)
    assert detect("anchoring")["count"] == 1
    settle(result["suppressed"][0], True)
    assert detect("recency")["count"] == 1


def test_blind_spots_are_ranked_and_set_the_risk(judged):
    def gap(name, severity):
        words = {"quote": "two years", "remedy": "Look", "question_to_ask": f"{name}?"}
        return words | {"overlooked": name, "kind": "unconsidered_risk", "severity": severity}

    gaps = [gap("Cost", "low"), gap("Rivals", "very high")]
    provider = judged(reply(analysis="Narrow.", untested_assumptions=["Time"], blind_spots=gaps))
    found = call("detect-blind-spots", {"content": SUNK, "domain": "retail"})
    assert (found["suggested_questions"], found["risk_level"]) == (["Rivals?", "Cost?"], "HIGH")
    assert found["blind_spots"][0]["indicators"] == ["two years"]
    assert given(provider.requests[0])["background"] == {"domain": "retail"}


@pytest.mark.parametrize(
    "between", ["Q{n}", "Day {n} was, as I recall, rather dull, but who knows"]
)
def test_a_contradiction_is_found_across_a_hundred_thoughts(between, without_model):
    first = thought("P")
    for n in range(100):
        thought(between.format(n=n))
    last = thought("¬P")
    result = call("detect-contradictions", {"mode": "linear"})
    assert [each["thought_ids"] for each in result["contradictions"]] == [[first, last]]
    assert (result["thoughts_compared"], bool(result["rubric"])) == (102, " " in between)


def test_more_thoughts_than_the_solver_takes_are_split_by_their_names(monkeypatch, no_model):
    monkeypatch.setattr("recurgent.reasoning.engines.logic.STATEMENT_LIMIT", 10)
    ids = [thought(text) for text in ("P", *(f"Q{n}" for n in range(30)), "P -> R", "¬R")]
    [found] = call("detect-contradictions", {"mode": "linear"})["contradictions"]
    assert found["thought_ids"] == [ids[0], *ids[-2:]]
