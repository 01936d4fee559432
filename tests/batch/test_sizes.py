"""A batch is bounded in bytes, by its items and by its results."""

import pytest

import recurgent

TEXT = "x" * 100_000


def largest_batch(lines):
    return max(line.get("batch_size") or 1 for line in lines)


@pytest.mark.parametrize("collect", [iter, list, tuple])
@pytest.mark.parametrize("item", [TEXT, {"rows": [TEXT]}, TEXT.encode()], ids=type)
def test_large_items_go_a_few_at_a_time(scripted, log_lines, item, collect):
    agent, _ = scripted("def size(self, x): return len(x)", store=False)
    assert recurgent.map(agent.size, collect([item] * 40)) == [len(item)] * 40
    assert 1 < largest_batch(log_lines()) <= 11


def test_large_results_end_a_batch(scripted, log_lines):
    agent, _ = scripted("def text(self, n): return [n, 'x' * 100_000]", store=False)
    assert recurgent.map(agent.text, range(80)) == [[n, TEXT] for n in range(80)]
    assert 1 < largest_batch(log_lines()) <= 17
