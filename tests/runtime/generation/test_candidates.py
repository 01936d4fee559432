import dataclasses
from pathlib import Path

import recurgent
from amounts import NAIVE, PLAIN, RIGHT, amounts, value_of
from recurgent import Agent
from recurgent_providers import Provider, Reply

ALSO_RIGHT = RIGHT.replace("text", "word")


def test_the_program_that_most_agree_with_on_the_items_is_stored(scripted):
    texts = amounts(1000)
    agent, provider = scripted(NAIVE, "not code", PLAIN, RIGHT, ALSO_RIGHT, candidates=5)
    assert recurgent.map(agent.clean, texts) == [*map(value_of, texts)]
    assert len({request.user_prompt for request in provider.requests}) == 5
    assert not any("def clean" in request.user_prompt for request in provider.requests)


def test_a_single_call_votes_on_its_result_and_changes_the_state_once(scripted):
    replies = [f"def add(self, n): self.total {step}" for step in ("-= n", "+= n", "-= -n")]
    agent, provider = scripted(*replies, candidates=3)
    agent.remember(total=1).add(2)
    agent.add(10)
    assert (agent.total, len(provider.requests)) == (13, 3)


def test_a_repair_is_one_request_and_candidates_that_all_fail_are_tried_again(scripted):
    agent, provider = scripted("no", "no", PLAIN, RIGHT, candidates=2)
    assert [agent.clean("1.5"), agent.clean("(2)")] == [1.5, -2]
    assert len(provider.requests) == 4


def test_candidates_with_effects_act_once(scripted):
    code = (
        "def note(self, text):\n    with open('out/log', 'a') as file:\n        file.write(text{})"
    )
    agent, _ = scripted(code.format(""), code.format(" + ''"), candidates=2, write=["out"])
    agent.note("x")
    assert Path("out/log").read_text() == "x"


@dataclasses.dataclass
class Drawing(Provider):
    """A scripted small model that draws samples side by side."""

    replies: list
    counts: list = dataclasses.field(default_factory=list)
    small = scripted = True
    draws_at_once = 8

    def complete(self, request):
        return self.draw(request, 1)[0]

    def draw(self, request, count):
        self.counts.append(count)
        return [Reply(text=self.replies.pop(0), input_tokens=100) for _ in range(count)]


def test_a_small_model_draws_its_later_tries_side_by_side_and_they_vote():
    texts = amounts(300)
    provider = Drawing(["def clean(self, text): 1 +", NAIVE, RIGHT, PLAIN, ALSO_RIGHT])
    agent = Agent("clerk", provider=provider)
    assert recurgent.map(agent.clean, texts) == [*map(value_of, texts)]
    assert provider.counts == [1, 4]
    assert (recurgent.usage(agent).model_calls, recurgent.usage(agent).input_tokens) == (2, 200)

    provider.replies += [NAIVE] * 9
    assert recurgent.audit(agent.clean, texts, programs=10).programs == 2
    assert provider.counts == [1, 4, 8, 1]
