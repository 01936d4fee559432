name: Code review
description: Look for bugs and try their inputs, review the rest, and approve or request changes.
category: code
input_schema:
  code: {required: true, max_length: 50000}
  focus: {default: quality, max_length: 1000, description: Such as security or performance.}
  context: {max_length: 10000, description: What the code is for.}
steps:
  - id: bugs
    tool: find-bugs
    description: Ask for bugs, each with its line and an input that shows it, and run those inputs.
    input: {code: "{{code}}", purpose: "{{context}}"}
  - id: decompose
    tool: decompose-problem
    description: Plan what to look at.
    input:
      domain: general
      problem: "Review this code for {{focus}}. {{context}}\n\n{{code}}"
  - id: analyze
    tool: think
    description: Find the faults.
    input:
      mode: linear
      develop: true
      use_programs: false
      content: |
        Review this code for {{focus}}. {{context}}

        {{code}}

        Look at: {{decompose.decomposition.subproblems.*.description}}
        What a search for bugs gave: {{bugs.summary}}
        Answer with its faults and how to mend them, or say that it has none.
  - id: fallacies
    tool: detect-fallacies
    description: Check the review's logic.
    optional: true
    input: &review
      content: "{{analyze.solution.steps.*.thought}}\n{{analyze.solution.answer}}"
  - id: biases
    tool: detect-biases
    description: Check the review for bias.
    optional: true
    input: *review
  - id: decide
    tool: make-decision
    description: Approve, or request changes. A bug leaves nothing to decide.
    condition: {field: bugs.bugs.0, operator: eq, value: null}
    input:
      estimate_scores: true
      question: |
        Should this code be merged as it is?

        {{code}}

        The review found: {{analyze.solution.answer}}
        Doubts about the review: {{fallacies.fallacies.*.explanation}} {{biases.biases.*.description}}
      options:
        - {id: approve, description: Merge the code as it is.}
        - {id: request_changes, description: Delay it until what the review found is changed.}
      criteria:
        - {id: quality, weight: 0.6, description: The quality of the code that is merged.}
        - {id: risk, weight: 0.4, maximize: false, description: The risk of faults or needless delay.}
output:
  recommendation: "{{bugs.recommendation}}{{decide.decision.recommendation}}"
  bugs: "{{bugs.bugs}}"
  review: "{{analyze.solution.answer}}"
  reasoning: "{{analyze.solution.steps.*.thought}}"
