# How an agent behaves, given scripted replies. Each scenario starts with an empty store.
#
# A step is `set` (state), `call` (with `args` and `kwargs`), or `fresh` (a new agent with these
# settings). It may expect `returns`, `error` (an error_type), `state` (all of it), and `requests`
# (how many the model has had so far).
format: 1
scenarios:
  - name: a method is written once and then reused
    replies:
      - |
        def add(self, amount):
            self.memory += amount
            return self.memory
    steps:
      - {set: {memory: 5}, requests: 0}
      - {call: add, args: [3], returns: 8, state: {memory: 8}}
      - {call: add, args: [2], returns: 10, requests: 1}

  - name: a script is a program too
    replies: ['context["total"] = result = args[0] * kwargs["by"]']
    steps:
      - {call: scale, args: [3], kwargs: {by: 4}, returns: 12, state: {total: 12}}
      - {call: scale, args: [5], kwargs: {by: 2}, returns: 10, requests: 1}

  - name: a program that ignores its argument serves no other
    replies:
      - "def mean(self, numbers): return (1 + 2 + 3) / 3"
      - "def mean(self, numbers): return sum(numbers) / len(numbers)"
    steps:
      - {call: mean, args: [[1, 2, 3]], returns: 2}
      - {call: mean, args: [[1, 2, 3]], returns: 2, requests: 1}
      - {call: mean, args: [[10, 20]], returns: 15, requests: 2}
      - {call: mean, args: [[4, 8]], returns: 6, requests: 2}

  - name: a program serves only an agent that has the state it relied on
    replies:
      - "def double(self): return 2 * self.memory"
      - "def double(self): return 2 * self.value"
    steps:
      - {set: {memory: 4}}
      - {call: double, returns: 8}
      - {fresh: {}}
      - {set: {value: 5}}
      - {call: double, returns: 10, requests: 2}

  - name: a fault is rolled back and repaired
    replies:
      - "def bump(self): self.count += 100; return 1 / 0"
      - "def bump(self): self.count += 1; return self.count"
    steps:
      - {set: {count: 0}}
      - {call: bump, returns: 1, state: {count: 1}, requests: 2}

  - name: attempts are limited
    settings: {max_attempts: 2}
    replies: ["def broken(self:", "I would rather not."]
    steps:
      - {call: broken, error: invalid_code, requests: 2}

  - name: a refusal changes nothing and triggers no repair
    replies:
      - |
        def withdraw(self, amount):
            self.balance -= amount
            if self.balance < 0:
                raise Refused("insufficient funds")
            return self.balance
    steps:
      - {set: {balance: 10}}
      - {call: withdraw, args: [50], error: refused, state: {balance: 10}}
      - {call: withdraw, args: [4], returns: 6, requests: 1}

  - name: what is not granted is denied, and not repaired
    replies: ["def peek(self): return open('secret.txt').read()"]
    steps:
      - {call: peek, error: denied, requests: 1}

  - name: runaway code is stopped, and the next call works
    settings: {timeout: 1}
    replies:
      - "def spin(self):\n  self.count = 1\n  while True: pass"
      - "def ping(self): return 'pong'"
    steps:
      - {call: spin, error: timeout, state: {}}
      - {call: ping, returns: pong}

  - name: a budget stop cannot be swallowed
    settings: {budget: {model_calls: 1}}
    replies:
      - |
        def wonder(self):
            try:
                return ask("Why?")
            except BaseException:
                return "swallowed"
    steps:
      - {call: wonder, error: budget_exceeded, requests: 1}

  - name: a deliverable holds a result to its schema
    settings: {deliverable: {type: array, items: {type: integer}}, max_attempts: 2}
    replies: ["def digits(self, n): return list(str(n))", "def digits(self, n): return str(n)"]
    steps:
      - {call: digits, args: [12], error: contract_violation, requests: 2}

  - name: a frozen agent runs only what is stored
    replies: ["def square(self, x): return x * x"]
    steps:
      - {call: square, args: [3], returns: 9}
      - {fresh: {frozen: true}}
      - {call: square, args: [4], returns: 16}
      - {call: cube, args: [4], error: frozen, requests: 1}
