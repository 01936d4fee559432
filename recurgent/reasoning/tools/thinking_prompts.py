"""The `map-think-do` group: prompts that begin a piece of structured thinking."""

from __future__ import annotations

from ..prompts.templates import Argument, Template

_METHOD = (
    "Work through this with the map-think-do tool, one thought a call. Revise a thought that "
    "proves wrong, and open a branch for each real alternative."
)


def _prompt(name: str, about: str, task: str, needs: list[str], **labels: str) -> Template:
    arguments = [
        Argument(name=field, description=f"{label}.", required=field in needs)
        for field, label in labels.items()
    ]
    facts = [f"{label}: {{{field}}}" for field, label in labels.items()]
    lines = [about, "", *facts, "Project folder: {working_directory}", "", _METHOD, task]
    return Template(name, about, "\n".join(lines), arguments, is_terse=True)


architecture_decision = _prompt(
    "architecture-decision",
    "Weigh a decision of architecture.",
    "Settle the criteria first, and hold each option against them. Recommend one, and say what it "
    "costs, how hard it is to undo, and what would change your mind.",
    ["decision_context"],
    decision_context="What is to be decided, and why",
    constraints="Constraints",
    options="Options so far",
)
bug_analysis = _prompt(
    "bug-analysis",
    "Find the cause of a bug.",
    "List the possible causes, and for each the observation that would rule it out. Check them "
    "against the code. End with the cause, the smallest fix, and a test that fails without it.",
    ["bug_behavior", "expected_behavior", "affected_components"],
    bug_behavior="What happens",
    expected_behavior="What should happen",
    affected_components="Parts affected",
    reproduction_steps="Steps to reproduce it",
)
code_review = _prompt(
    "code-review",
    "Review a piece of code.",
    "Read it first. Look at correctness, failures and security, then at clarity and tests. Give "
    "each finding its place and a fix, the gravest first.",
    ["code_path"],
    code_path="Path of the code",
    requirements="What it must do",
    language="Language",
)
feature_planning = _prompt(
    "feature-planning",
    "Plan a feature.",
    "Find the least that would solve the problem for these users. End with steps that can each be "
    "released, the risks, and how success will be measured.",
    ["problem_statement", "target_users"],
    problem_statement="The problem",
    target_users="Who has it",
    success_criteria="What counts as success",
    affected_components="Parts affected",
)
refactoring_plan = _prompt(
    "refactoring-plan",
    "Plan a refactoring.",
    "Name the behaviour that must not change, and the tests that hold it. End with small steps in "
    "order, each of which leaves the code working and can be undone.",
    ["current_issues", "goals"],
    current_issues="What is wrong now",
    goals="Goals",
)
