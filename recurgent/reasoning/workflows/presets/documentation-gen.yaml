name: Documentation
description: Work out what code does and what its readers need, and draft its documentation.
category: documentation
input_schema:
  code: {required: true, max_length: 50000}
  doc_type: {default: api, max_length: 200, description: Such as api or tutorial.}
  audiences: {type: array, default: [developers, users], max_items: 5, max_length: 200}
steps:
  - id: analyze
    tool: think
    description: Work out what the code does.
    input:
      mode: linear
      develop: true
      use_programs: false
      content: "What does this code do? Answer with its purpose, inputs, results and errors.\n\n{{code}}"
  - id: perspectives
    tool: analyze-perspectives
    description: Ask what each audience needs.
    input:
      situation: "We need {{doc_type}} documentation for code that does this: {{analyze.solution.answer}}"
      stakeholder_hints: "{{audiences}}"
  - id: structure
    tool: decompose-argument
    description: Find the main point, and what it takes for granted.
    optional: true
    input: {argument: "{{analyze.solution.steps.*.thought}}\n{{analyze.solution.answer}}"}
  - id: synthesize
    tool: synthesize-insights
    description: Join the facts with the needs.
    input:
      context: "What the {{doc_type}} documentation must say"
      inputs:
        - {ID: code, Content: "{{analyze.solution.answer}}"}
        - {ID: readers, Content: "{{perspectives.perspectives.*.viewpoint}}\n{{perspectives.perspectives.*.priorities}}"}
  - id: generate
    tool: think
    description: Write the draft.
    input:
      mode: linear
      develop: true
      use_programs: false
      content: |
        Write {{doc_type}} documentation of this code, for: {{audiences}}

        {{code}}

        It must cover: {{synthesize.synthesis.integrated_view}}
        It should not take for granted: {{structure.decomposition.hidden_assumptions}}
        Answer with the documentation itself.
output:
  documentation: "{{generate.solution.answer}}"
  analysis: "{{analyze.solution.answer}}"
