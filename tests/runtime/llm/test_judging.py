from __future__ import annotations

import pytest

import recurgent
from recurgent import ContractViolationError, UsageError, judge
from typed_shop import Shop, Size, shop


def test_a_judge_is_answered_each_time_in_its_type_with_a_retry(home, log_lines):
    agent, provider = shop('["huge"]', '["l"]', "[]")
    assert [agent.sizes("a big one"), agent.sizes("none")] == [[Size.LARGE], []]
    first, retry, _ = provider.requests
    assert first.tool_schema["type"] == "array" and '"a big one"' in first.user_prompt
    assert "should be 's' or 'l'" in retry.user_prompt
    assert [line["model_calls"] for line in log_lines()] == [2, 1]
    assert not (home / "programs").exists()


def test_a_judge_without_a_valid_reply_or_a_model_fails_clearly():
    with pytest.raises(ContractViolationError, match="no valid answer in 3 attempts"):
        shop({"sizes": "large"})[0].sizes("x")
    with pytest.raises(recurgent.FrozenError):
        Shop(frozen=True).sizes("x")
    with pytest.raises(UsageError, match="@judge goes on"):
        judge(Shop.note)
