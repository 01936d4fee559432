"""A chat on standard input; Ctrl-D or "quit" ends it.
The program of `chat` is written once, and asks the model afresh at every turn."""

import sys

from recurgent import Agent

assistant = Agent.for_("helpful assistant that remembers the conversation", tolerant=True)
assistant.conversation = []

print('Say something, or "quit".', file=sys.stderr)
for line in sys.stdin:
    message = line.strip()
    if message == "quit":
        break
    if message:
        reply = assistant.chat(message)
        print(reply.value if reply.status == "ok" else f"[{reply.error_message}]", flush=True)
