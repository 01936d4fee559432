"""Reviews of code. The claims are scripted, and the sandbox that tries them is real."""

import pytest

from judge_scripts import given, reply
from recurgent import ProviderError
from recurgent.tools import call, context

SKIPS_THE_LAST = """def total(xs):
    s = 0
    for i in range(len(xs) - 1):
        s += xs[i]
    return s"""
NO_TRIALS = {"trials": reply(trials=[])}


def claim(call, should_give):
    bug = {"line": 3, "fault": "It skips the last.", "call": call, "should_give": should_give}
    return NO_TRIALS | {"bugs": reply(bugs=[bug])}


@pytest.mark.parametrize(
    ("input", "expected", "outcome", "observed"),
    [
        ("total([1, 2, 3])", "6", "reproduced", "gives 3"),
        ("total(['a', 'b'])", "'ab'", "reproduced", "raises TypeError"),
        ("xs = [5]; xs.append(1); total(xs)", "6", "reproduced", "gives 5"),
        ("total([])", "0", "not_reproduced", "gives 0"),
        ("total([0.1, 0.2, 0])", "0.3", "not_reproduced", "gives 0.3"),
        ("total([]) == 0", "true", "not_reproduced", "gives True"),
        ("total(None)", "raises TypeError", "not_reproduced", "raises TypeError"),
        ("totals([1])", "1", "not_run", "was not run"),
        ("a list of three", "6", "not_run", "was not run"),
    ],
)
def test_a_claimed_bug_is_tried_on_its_input(judged, input, expected, outcome, observed):
    judged(claim(input, expected))
    found = call("find-bugs", {"code": SKIPS_THE_LAST})
    [bug] = found["dismissed" if outcome == "not_reproduced" else "bugs"]
    assert (bug["line"], bug["outcome"]) == (3, outcome)
    assert bug["observed"].startswith(observed)
    assert bool(found["recommendation"]) == bool(found["bugs"])


def test_a_failed_test_is_shown_to_the_model_and_stands_if_it_explains_nothing(judged):
    trials = [{"call": "total([])", "should_give": "0"}, {"call": "total([4])", "should_give": "4"}]
    provider = judged({"trials": reply(trials=trials), "bugs": reply(bugs=[])})
    [bug] = call("find-bugs", {"code": SKIPS_THE_LAST})["bugs"]
    assert (bug["line"], bug["input"]) == (None, "total([4])")
    told = given(provider.requests[1])["failed_tests"]
    assert told == ["`total([4])` should give 4, and gives 0."]


def test_a_claim_about_another_language_stands_and_says_that_it_was_not_run(judged):
    provider = judged(claim("total([1])", "1"))
    [bug] = call("find-bugs", {"code": "const total = xs => xs.slice(0, -1);"})["bugs"]
    assert (bug["outcome"], len(provider.requests)) == ("not_run", 1)


def test_code_under_review_gets_none_of_the_servers_grants(judged, tmp_path):
    provider = judged(claim("save()", "1"))
    context.current.set(context.Context({"provider": provider, "write": [tmp_path / "out"]}))
    (tmp_path / "out").mkdir()
    code = f"def save():\n    return open({str(tmp_path / 'out' / 'x')!r}, 'w').write('x')"
    [bug] = call("find-bugs", {"code": code})["bugs"]
    assert (bug["outcome"], [*(tmp_path / "out").iterdir()]) == ("not_run", [])


def review(judged, replies):
    def plan(request):
        stages = given(request)["stages"]
        return reply(**{stage: {"how_to_do_it": "Read.", "complexity": "low"} for stage in stages})

    def scores(request):
        is_approval = given(request)["option"]["name"] == "approve"
        return reply(quality="very high" if is_approval else "low", risk="low")

    content = {"plan": plan, "scores": scores, "program": reply(code=""), "promise": reply(score=9)}
    judged(content | {"step": reply(thought="Fine.", answer="None.", finished=True)} | replies)
    return call("run-preset", {"preset_id": "code-review", "input": {"code": SKIPS_THE_LAST}})


def test_a_review_with_a_bug_requests_changes_however_content_the_model_is(judged):
    assert review(judged, claim("total([1, 2, 3])", "6"))["final_result"]["recommendation"] == (
        "Choose request_changes. Line 3: It skips the last. "
        "`total([1, 2, 3])` should give 6, and gives 3."
    )


def test_a_review_approves_only_if_the_search_for_bugs_ran(judged):
    clean = review(judged, NO_TRIALS | {"bugs": reply(bugs=[])})
    assert clean["final_result"]["recommendation"].startswith("Choose approve")
    failed = review(judged, NO_TRIALS | {"bugs": ProviderError("It is down.")})
    assert (failed["status"], failed["final_result"]) == ("failed", None)
