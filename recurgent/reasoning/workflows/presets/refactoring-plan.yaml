name: Refactoring plan
description: Break a refactoring into phases, weigh its risks, and choose the goal to begin with.
category: code
input_schema:
  target: {required: true, max_length: 9000, description: "What is to be refactored, and its state."}
  goals: {type: array, required: true, max_items: 10, max_length: 200}
  constraints: {type: array, default: [], max_items: 10, max_length: 1000}
  confidence: {type: number, default: 0.5, description: "Yours that nothing will break, from 0 to 1."}
steps:
  - id: decompose
    tool: decompose-problem
    description: Break it into phases.
    input:
      domain: architecture
      problem: &brief "Refactor: {{target}}\nGoals: {{goals}}\nConstraints: {{constraints}}"
  - id: dependencies
    tool: build-causal-graph
    description: Map what affects what. Nothing may be stated.
    optional: true
    input:
      description: "{{target}}"
      observations: ["{{target}}", "{{...constraints}}"]
  - id: risk
    tool: sensitivity-analysis
    description: Find the assumption that matters most.
    input:
      target_claim: "This can be refactored without breaking anything: {{target}}"
      base_confidence: "{{confidence}}"
      assumptions:
        - The tests cover its behaviour.
        - Everything that depends on it is known.
        - It is no more complex than it looks.
  - id: timing
    tool: analyze-temporal
    description: Weigh the near effects against the far.
    input: {situation: *brief}
  - id: prioritize
    tool: make-decision
    description: Choose the first goal.
    input:
      estimate_scores: true
      question: |
        Which goal should come first in this refactoring? {{target}}
        Constraints: {{constraints}}
        What affects what: {{dependencies.graph.mermaid}}
        The assumptions that matter most: {{risk.analysis.key_assumptions}}
        On timing: {{timing.analysis.recommendation}}
      options: "{{goals}}"
      criteria:
        - {id: risk_reduction, weight: 0.3}
        - {id: effort, weight: 0.25, maximize: false}
        - {id: impact, weight: 0.25}
        - {id: dependencies, weight: 0.2, maximize: false, description: How much must be done first.}
output:
  first_goal: "{{prioritize.decision.recommendation}}"
  phases: "{{decompose.decomposition.subproblems.*.description}}"
  key_assumptions: "{{risk.analysis.key_assumptions}}"
  timing: "{{timing.analysis.recommendation}}"
