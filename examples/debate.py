"""A moderator delegates to a panel and judges the result, all under one budget.
Usage: python examples/debate.py [TOPIC]"""

import sys

import recurgent
from recurgent import Agent, Budget

topic = " ".join(sys.argv[1:]) or "Should cities ban cars from their centres?"

moderator = Agent.for_(
    "debate moderator who delegates each viewpoint to a panelist of its own",
    budget=Budget(model_calls=20),
)

speeches = moderator.speeches_by_viewpoint(topic, ["economist", "ecologist"])
for viewpoint, speech in speeches.items():
    print(f"{viewpoint}: {speech}")

print("verdict:", moderator.verdict(topic, speeches))
print("model requests:", recurgent.usage(moderator).model_calls)
