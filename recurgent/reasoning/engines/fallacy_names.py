"""The formal fallacies. They stand apart so that a judge can name them without loading Z3."""

from typing import Literal

FormalFallacy = Literal[
    "affirming_consequent",
    "denying_antecedent",
    "undistributed_middle",
    "illicit_distribution",
    "circular_reasoning",
    "non_sequitur",
]
