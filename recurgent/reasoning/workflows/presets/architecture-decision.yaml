name: Architecture decision
description: Weigh options by stakeholder and over time, choose one, and record why.
category: architecture
input_schema:
  decision: {required: true, max_length: 20000, description: What is to be decided.}
  options: {type: array, required: true, max_items: 10, max_length: 200, description: "Names, or as for make-decision."}
  constraints: {type: array, default: [], max_items: 20, max_length: 1000}
  stakeholders: {type: array, default: [developers, operations, business], max_items: 8, max_length: 200}
steps:
  - id: perspectives
    tool: analyze-perspectives
    description: Hear the stakeholders.
    input:
      situation: &brief "{{decision}}\nOptions: {{options}}\nConstraints: {{constraints}}"
      stakeholder_hints: "{{stakeholders}}"
  - id: temporal
    tool: analyze-temporal
    description: Look years ahead.
    input: {situation: *brief, time_horizon: years}
  - id: decide
    tool: make-decision
    description: Score the options.
    input:
      estimate_scores: true
      question: |
        {{decision}}
        Constraints: {{constraints}}
        The stakeholders' views: {{perspectives.perspectives.*.viewpoint}}
        In the long term: {{temporal.analysis.long_term_view}}
      options: "{{options}}"
      criteria:
        # Without `fit`, an option that breaks a constraint could win on general virtues.
        - {id: fit, weight: 0.5, description: How well it suits this need and meets the constraints.}
        - {id: scalability, weight: 0.125}
        - {id: maintainability, weight: 0.125}
        - {id: cost, weight: 0.1, maximize: false}
        - {id: risk, weight: 0.075, maximize: false}
        - {id: time_to_implement, weight: 0.075, maximize: false}
  - id: blind_spots
    tool: detect-blind-spots
    description: Look for what was overlooked.
    optional: true
    input:
      content: "{{decision}}\n{{decide.decision.recommendation}}"
      context: *brief
      domain: software architecture
  - id: document
    tool: think
    description: State the decision and its consequences.
    input:
      mode: linear
      develop: true
      use_programs: false
      content: |
        The question was: {{decision}}
        The options were: {{options}}
        The result: {{decide.decision.recommendation}}
        Trade-offs: {{temporal.analysis.tradeoffs}}
        Possibly overlooked: {{blind_spots.missing_considerations}}
        Answer with what was decided, why, and its consequences.
output:
  title: "{{decision}}"
  decision: "{{decide.decision.recommendation}}"
  rationale: "{{document.solution.answer}}"
  options: "{{decide.decision.options}}"
  tradeoffs: "{{temporal.analysis.tradeoffs}}"
  conflicts: "{{perspectives.conflicts}}"
  open_questions: "{{blind_spots.suggested_questions}}"
