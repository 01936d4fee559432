- id: causal-analysis
  name: Causal analysis
  description: Map the causes in some observations, check them for bias, and draw a conclusion.
  type: sequential
  input_schema:
    problem: {required: true}
    observations: {type: array, required: true, max_items: 20, description: Such as `heat causes thirst`.}
  steps:
    - id: graph
      tool: build-causal-graph
      input: {description: "{{problem}}", observations: "{{observations}}"}
    - id: biases
      tool: detect-biases
      input: {content: "{{problem}}\n{{observations}}"}
    - id: conclusion
      tool: think
      input:
        mode: linear
        develop: true
        use_programs: false
        content: |
          {{problem}}
          Observed: {{observations}}
          The causes, as a graph:
          {{graph.graph.mermaid}}
          Biases to allow for: {{biases.combined.*.description}}
  output:
    conclusion: "{{conclusion.solution.answer}}"
    graph: "{{graph.graph.mermaid}}"
    biases: "{{biases.combined}}"

- id: critical-thinking
  name: Critical thinking
  description: Check an argument for bias, and prove it if its statements are well formed.
  type: sequential
  input_schema:
    content: {required: true, description: The argument in prose.}
    premises: {type: array, required: true, max_items: 50, description: Formulas or plain forms.}
    conclusion: {required: true}
  steps:
    - id: biases
      tool: detect-biases
      input: {content: "{{content}}"}
    - id: syntax
      tool: check-syntax
      input: {statements: ["{{...premises}}", "{{conclusion}}"]}
    - id: proof
      tool: prove
      condition: {field: syntax.checks.*.is_well_formed, operator: not_contains, value: false}
      input: {premises: "{{premises}}", conclusion: "{{conclusion}}"}
  output:
    verdict: "{{proof.verdict}}"
    syntax: "{{syntax.checks}}"
    biases: "{{biases.combined}}"

- id: multi-perspective-decision
  name: Decision from several perspectives
  description: Hear the stakeholders and test the assumptions side by side, then decide.
  type: parallel
  input_schema:
    situation: {required: true}
    decision: {required: true, description: What is proposed.}
    assumptions: {type: array, required: true, max_items: 20}
    criteria: {type: array, required: true, max_items: 10, description: As for make-decision, or names.}
    options:
      type: array
      default: [Go ahead, Do not go ahead]
      max_items: 10
      max_length: 200
      description: As for make-decision, or names.
    confidence: {type: number, default: 0.5, description: "Yours in the proposal, from 0 to 1."}
  steps:
    - id: perspectives
      tool: analyze-perspectives
      input: {situation: "{{situation}}\nProposed: {{decision}}"}
    - id: sensitivity
      tool: sensitivity-analysis
      input:
        target_claim: "{{decision}}"
        assumptions: "{{assumptions}}"
        base_confidence: "{{confidence}}"
    - id: decide
      tool: make-decision
      depends_on: [perspectives, sensitivity]
      input:
        options: "{{options}}"
        criteria: "{{criteria}}"
        estimate_scores: true
        question: |
          {{situation}}
          Proposed: {{decision}}
          The stakeholders' views: {{perspectives.perspectives.*.viewpoint}}
          The assumptions that matter most: {{sensitivity.analysis.key_assumptions}}
  output:
    recommendation: "{{decide.decision.recommendation}}"
    conflicts: "{{perspectives.conflicts}}"
    key_assumptions: "{{sensitivity.analysis.key_assumptions}}"
