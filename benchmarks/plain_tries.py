"""Runs a reasoning mode beside as many plain tries, on the embedded model."""

import dataclasses
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

import recurgent_providers as providers
from recurgent import RecurgentError
from recurgent.reasoning import solve
from recurgent.reasoning.modes.computing import TEMPERATURE
from recurgent.reasoning.modes.roles import Proposer
from recurgent.storage.files import write_atomically
from recurgent_providers import embedded

MODEL = "local:HuggingFaceTB/SmolLM3-3B"
# Large batches make the best use of a processor, so the model gets room for many replies at once.
AT_ONCE, DRAWN_AT_ONCE = 6, 4
embedded._SLOTS, embedded.CONTEXT_TOKENS = AT_ONCE * DRAWN_AT_ONCE, 16_384
EMBEDDED = embedded.Embedded(turns=AT_ONCE)
REPLIES = TypeAdapter(list[providers.Reply])


class Counted(providers.Provider):
    """The embedded model. Each of several replies that it writes side by side counts as one."""

    small, draws_at_once = True, EMBEDDED.draws_at_once

    def __init__(self):
        self.requests, self.replies = [], []
        self.settings = {"provider": self, "model": MODEL, "request_timeout": 3600}

    def complete(self, request):
        return self.draw(request, 1)[0]

    def draw(self, request, count):
        self.requests.append(request)
        self.replies += (replies := self.drawn(request, count))
        return replies

    def drawn(self, request, count):
        return EMBEDDED.draw(request, count)

    def cost(self):
        tokens = sum(reply.output_tokens for reply in self.replies)
        return {"replies": len(self.replies), "tokens": tokens}


class Resumed(Counted):
    """Keeps each draw in a folder, since one problem's tries can take longer than a whole run."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def drawn(self, request, count):
        path = self.folder / f"{len(self.requests)}.json"
        if not path.exists():
            write_atomically(path, REPLIES.dump_json(super().drawn(request, count)))
        return REPLIES.validate_json(path.read_bytes())


def in_mode(problem, mode, check):
    model = Counted()
    try:
        solution = solve(problem, mode, check, **model.settings)
        found = {"answer": solution.answer, "rests_on": solution.rests_on, "tree": solution.tree()}
    except RecurgentError as error:
        found = {"answer": None, "error": str(error)}
    return found | model.cost()


def plainly(problem, count, needed, kept):
    """The first try is at temperature 0, and the others are sampled as programs are.

    `needed(problem, answers, left)` says how many more could change the outcome.
    """
    model, answers = Resumed(kept / hashlib.sha256(problem.encode()).hexdigest()[:16]), [None]
    with suppress(RecurgentError):
        answers = [Proposer(**model.settings).attempt(problem, []).answer]
    # A request that has been answered says that any text is enough, so its copy needs a new rule.
    again = {"temperature": TEMPERATURE, "enough": lambda text: False}
    sampled = dataclasses.replace(model.requests[0], **again)
    while (left := count - len(answers)) > 0 and (more := needed(problem, answers, left)):
        for reply in model.draw(sampled, min(more, left, DRAWN_AT_ONCE)):
            assert reply.output_tokens, "An empty try would make the mode look better than it is."
            answers.append(None)
            with suppress(ValueError):
                answers[-1] = json.loads(reply.text)["answer"]
    return {"answers": answers} | model.cost()


def compare(checks, mode, results, needed):
    """For each problem in `checks`: what the mode found, and what the plain tries did."""
    path = Path(results)
    path.touch()
    rows = map(json.loads, path.read_text().splitlines())
    done = {(row["way"], row["problem"]): row for row in rows}

    def run_all(way, work):
        def run(problem):
            done[way, problem] = row = {"way": way, "problem": problem} | work(problem)
            with path.open("a") as file:
                file.write(json.dumps(row) + "\n")
            print(f"{len(done)} of {2 * len(checks)}", flush=True)

        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(run, [problem for problem in checks if (way, problem) not in done]))
        rows = [done[way, problem] for problem in checks]
        print(way, {key: sum(row[key] for row in rows) for key in ("replies", "tokens")})

    # The model must load in one thread.
    EMBEDDED.complete(providers.Request(model=MODEL, system="", prompt="1 + 1?", enough=bool))
    run_all(mode, lambda problem: in_mode(problem, mode, checks[problem]))
    kept = path.with_suffix(".draws")
    run_all("plain", lambda problem: plainly(problem, done[mode, problem]["replies"], needed, kept))
    return {problem: (done[mode, problem], done["plain", problem]) for problem in checks}
