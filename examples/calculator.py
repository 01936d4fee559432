"""A calculator with no code: a model writes each method on its first call.
Run it again and the kept programs serve, with no model request."""

import recurgent
from recurgent import Agent

calc = Agent.for_("calculator")
calc.memory = 5
calc.add(3)

print("memory:", calc.memory)
print("sqrt(144):", calc.sqrt(144))
print("model requests:", recurgent.usage(calc).model_calls)
