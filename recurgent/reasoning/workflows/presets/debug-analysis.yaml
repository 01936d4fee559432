name: Debug analysis
description: Map a bug's causes, and propose explanations with ways to test them.
category: code
input_schema:
  problem: {required: true, max_length: 10000}
  observations: {type: array, default: [], max_items: 20, max_length: 10000}
  context: {max_length: 10000}
steps:
  - id: start_session
    tool: start-reasoning-session
    description: Get advice from similar sessions.
    input: {session_id: "{{run.id}}", description: "{{problem}}", context: "{{context}}", domain: debugging}
  - id: causal_graph
    tool: build-causal-graph
    description: Map the causes that the observations state.
    optional: true
    condition: {field: observations.0, operator: ne, value: null}
    input:
      description: "{{problem}}"
      observations: "{{observations}}"
  - id: hypotheses
    tool: generate-hypotheses
    description: Propose explanations.
    input:
      max_hypotheses: 5
      observations:
        $each: ["{{problem}}", "{{...observations}}", "{{...context}}"]
        $as: {description: "{{item}}"}
  - id: simulate
    tool: simulate-intervention
    description: See what removing the first cause would change.
    optional: true
    condition: {field: causal_graph.status, operator: eq, value: success}
    input:
      graph_id: "{{causal_graph.graph.id}}"
      variable_id: "{{causal_graph.graph.links.0.from}}"
      intervention_type: remove
  - id: complete_session
    tool: complete-reasoning-session
    description: Keep the trajectory, as partial, since no explanation has been tested.
    always: true
    condition: {field: start_session.status, operator: eq, value: active}
    input:
      session_id: "{{run.id}}"
      status: "{{run.status}}"
      solution: "{{hypotheses.hypotheses.0.description}}"
output:
  hypotheses: "{{hypotheses.hypotheses}}"
  graph: "{{causal_graph.graph.mermaid}}"
  removed: "{{simulate.intervention.variable}}"
  effects: "{{simulate.intervention.predicted_effects}}"
  advice: "{{start_session.suggestions.*.suggestion}}"
  trajectory_id: "{{complete_session.trajectory_id}}"
