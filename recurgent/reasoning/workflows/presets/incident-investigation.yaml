name: Incident investigation
description: Map an incident's causes, check the account for bias, and choose a remedy.
category: operations
input_schema:
  incident: {required: true, max_length: 10000}
  timeline: {type: array, default: [], max_items: 20, max_length: 2000}
  severity: {default: medium, max_length: 100}
  remedies:
    type: array
    default: [Earlier detection, A change of architecture, Better monitoring]
    max_items: 10
    max_length: 200
steps:
  - id: start_session
    tool: start-reasoning-session
    description: Get advice from similar sessions.
    input:
      session_id: "{{run.id}}"
      description: "{{incident}}"
      domain: operations
      tags: ["{{severity}}"]
  - id: timeline
    store_as: causes
    tool: build-causal-graph
    description: Map the causes that are stated. There may be none.
    optional: true
    input:
      description: "{{incident}}"
      observations: ["{{incident}}", "{{...timeline}}"]
  - id: counterfactual
    tool: generate-counterfactual
    description: Ask what would have happened without the first cause.
    condition: {field: causes.status, operator: eq, value: success}
    input:
      graph_id: "{{causes.graph.id}}"
      scenario: "Without {{causes.graph.variables.0.name}}"
      changes: {"{{causes.graph.variables.0.name}}": remove}
  - id: bias_check
    tool: detect-biases
    description: Check the account for hindsight and blame.
    optional: true
    input: {content: "{{incident}}\n{{timeline}}"}
  - id: recommendations
    tool: make-decision
    description: Score the remedies.
    input:
      estimate_scores: true
      question: |
        Which remedy should follow this incident, of {{severity}} severity? {{incident}}
        Timeline: {{timeline}}
        Causes: {{causes.graph.mermaid}}
        {{counterfactual.counterfactual.scenario}} {{counterfactual.counterfactual.outcomes}}
        Biases in this account: {{bias_check.biases.*.description}}
      options: "{{remedies}}"
      criteria:
        - {id: effectiveness, weight: 0.35}
        - {id: effort, weight: 0.25, maximize: false}
        - {id: risk_reduction, weight: 0.25}
        - {id: time_to_implement, weight: 0.15, maximize: false}
  - id: complete
    tool: complete-reasoning-session
    description: Keep the trajectory, as partial, since the remedy has not been tried.
    always: true
    condition: {field: start_session.status, operator: eq, value: active}
    input:
      session_id: "{{run.id}}"
      status: "{{run.status}}"
      solution: "{{recommendations.decision.recommendation}}"
output:
  recommendation: "{{recommendations.decision.recommendation}}"
  causes: "{{causes.graph.mermaid}}"
  counterfactual: "{{counterfactual.counterfactual}}"
  biases: "{{bias_check.biases}}"
  advice: "{{start_session.suggestions.*.suggestion}}"
  trajectory_id: "{{complete.trajectory_id}}"
