"""Three delegated philosophers answer one another for two rounds; the host gives a typed summary.
Usage: python examples/philosophy_debate.py [QUESTION]"""

import sys
from dataclasses import dataclass

import recurgent
from recurgent import Agent


@dataclass
class Summary:
    agreement: str
    open_questions: list[str]


question = " ".join(sys.argv[1:]) or "What makes a life good?"

host = Agent.for_("host of a philosophy symposium")
speakers = {
    school: host.delegate(
        f"{school} philosopher", purpose="answer earlier speakers in two sentences", deliverable=str
    )
    for school in ("Stoic", "Epicurean", "Existentialist")
}

transcript: list[str] = []
for _ in range(2):
    for school, speaker in speakers.items():
        transcript.append(f"{school}: {speaker.respond(question, transcript)}")
        print(transcript[-1])

summary = recurgent.ask(host, "\n".join([f"Sum up this debate: {question}", *transcript]), Summary)
print("agreed:", summary.agreement)
print("still open:", "; ".join(summary.open_questions))
