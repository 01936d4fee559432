"""A home with something of every kind in it, and a scripted model that can answer anything."""

import json
import random
import re
from collections import defaultdict
from pathlib import Path

from judge_scripts import given
from recurgent import tools
from recurgent.testing import ScriptedRequest

from .harness import SEED
from .values import Sampler

WORDS = [
    *("heat", "thirst", "kiln", "cost", "x", "person", "Kiln Log", "billing.py", "7d", "P -> Q"),
    *("x * x > 4", "2 * heat + 1", "heat causes thirst", "All kilns are hot.", "memory://studio/*"),
    "The glaze cracks because it cools too fast. So we should fire more slowly.",
    "---\ntype: person\n---\n# Ada\n- [role] Potter #clay\n- knows [[Kiln Log]]\n",
]
NOTES = {
    "Kiln Log": {"content": "## Firings\n- [temp] Cone six\n- run_by [[Ada]]"},
    "Ada": {"content": "- [role] Potter", "note_type": "person", "metadata": {"status": "active"}},
    "Person": {
        "content": "People.",
        "note_type": "schema",
        "metadata": {"entity": "person", "schema": {"role": "string"}},
    },
}
#: Before the tools' own examples are called.
FIRST_CALLS = [
    *(("write_note", {"title": title, **rest}) for title, rest in NOTES.items()),
    ("think", {"content": "Cool it slowly", "mode": "tree", "key_points": ["heat"]}),
    ("thoth_remember_fact", {"text": "Refunds need a reason", "stage": True}),
    ("thoth_remember_lesson", {"trigger": "refunds", "advice": "Test them.", "stage": True}),
    ("store-entity", {"entity_id": "clay", "label": "Clay", "type": "Tool", "content": "Wet."}),
    (
        "build-causal-graph",
        {"description": "Summer", "observations": ["heat causes thirst", "thirst causes cost"]},
    ),
]
GRAPH = {"graph_id": "causal-graph-1"}
THOUGHTS = {"graph_id": "kiln", "problem": "Cracks"}
#: After them, for the tools whose arguments must agree with each other.
LAST_CALLS = [
    ("generate-counterfactual", GRAPH | {"scenario": "Cold", "changes": {"heat": 0}}),
    ("analyze-correlation-vs-causation", GRAPH | {"cause": "heat", "effect": "cost"}),
    (
        "analyze-temporal-causal-effects",
        GRAPH | {"variable_id": "heat", "intervention_type": "increase"},
    ),
    ("analyze-decision-timing", {"situation": "Buy?", "causal_graph_id": "causal-graph-1"}),
    (
        "create-relationship",
        {"relationship_id": "r", "from_id": "kiln", "to_id": "clay", "type": "CAUSES"}
        | {"strength": 1, "confidence": 1},
    ),
    ("got-generate", THOUGHTS | {"k": 3}),
]
_ID = re.compile(r"(.*?)_?ids?$")


class Home:
    """Remembers the ids that tools give, and the calls that worked, to build further calls from."""

    def __init__(self, chance):
        self.chance, self.worked = chance, defaultdict(list)
        self._ids, self.sample = defaultdict(list), Sampler(chance, self._words)

    def furnish(self):
        Path("billing.py").write_text("def refund(invoice):\n    return -invoice\n")
        examples = [(name, tool.example or {}) for name, tool in tools.context.tools().items()]
        for name, arguments in FIRST_CALLS + examples + LAST_CALLS:
            self.call(name, arguments)
        vertices = re.findall(
            r"'id': '([^']+)'", str(self.call("got-get-state", {"graph_id": "kiln"}))
        )
        self._ids["vertex"] = self._ids["terminal"] = vertices
        self.call("got-aggregate", THOUGHTS | {"vertex_ids": vertices[1:3]})
        self.call("got-finalize", {"graph_id": "kiln", "terminal_ids": vertices[-1:]})

    def call(self, name, arguments):
        """The result, or the ToolError."""
        try:
            result = tools.call(name, arguments)
        except tools.ToolError as error:
            return error
        self.worked[name].append(arguments)
        self._notice(result, name)
        return result

    def end_sessions(self):
        for arguments in self.worked["start-reasoning-session"][-2:]:
            ending = {"session_id": arguments["session_id"], "status": "success"}
            self.call("complete-reasoning-session", ending)

    def _notice(self, value, name):
        if isinstance(value, dict):
            for key, item in value.items():
                self._notice(item, f"{name}_id" if key == "id" else key)
        elif isinstance(value, list):
            for item in value:
                self._notice(item, name)
        elif isinstance(value, str) and (found := _ID.match(name)):
            for kind in {found[1], value.rpartition("-")[0].rpartition("-")[2], ""}:
                if value not in self._ids[kind] and len(self._ids[kind]) < (4 if kind else 100):
                    self._ids[kind].append(value)

    def _words(self, name):
        found = _ID.match(name)
        if not found or self.chance.random() < 0.2:
            return WORDS
        return self._ids[found[1].rpartition("_")[2]] or self._ids[""] or WORDS


class AnyAnswer:
    """A scripted provider, whose reply depends only on the request and fits its schema."""

    scripted = True

    def generate_code(self, model, system_prompt, user_prompt, tool_schema):
        if [*tool_schema.get("properties", ())] == ["code"]:
            return "result = len(args) + len(kwargs)"
        # Judges must quote their input, so its texts are the model's words.
        words = re.findall(r'"([^"\\]{3,200})"[,}\]]', user_prompt)[:50] or WORDS
        chance = random.Random(ascii([SEED, user_prompt]))
        sample = Sampler(chance, lambda _: words)
        request = ScriptedRequest(model, system_prompt, user_prompt, tool_schema)
        # `lags` needs an entry for each effect. They are given on a retry, whose prompt goes on
        # after the input, so that the first reply still meets the check.
        if request.method == "lags" and not user_prompt.endswith("]}"):
            [(field, schema)] = tool_schema["properties"].items()
            entries = [
                Sampler(chance, lambda _, name=name: [name])(schema["items"], root=tool_schema)
                for name in given(request)["effects"]
            ]
            return json.dumps({field: entries})
        return json.dumps(sample(tool_schema))
