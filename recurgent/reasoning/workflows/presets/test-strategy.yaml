name: Test strategy
description: Find how something could fail, and propose the tests that would show it.
category: testing
input_schema:
  target: {required: true, max_length: 9000, description: What is to be tested.}
  test_types: {type: array, default: [unit, integration, e2e], max_items: 10, max_length: 200}
  priority: {default: coverage, max_length: 200}
steps:
  - id: decompose
    tool: decompose-problem
    description: Plan the testing.
    input:
      domain: general
      problem: &brief "Test this: {{target}}\nKinds of test: {{test_types}}\nPriority: {{priority}}"
  - id: perspectives
    tool: analyze-perspectives
    description: Ask what each party fears.
    input: {situation: *brief, stakeholder_hints: [developer, tester, end user, operations]}
  - id: blind_spots
    tool: detect-blind-spots
    description: Look for gaps in the plan.
    optional: true
    input:
      content: "{{target}}\nThe plan: {{decompose.decomposition.subproblems.*.description}}"
      domain: software testing
  - id: predict_failures
    tool: generate-hypotheses
    description: Suppose that it has failed, and ask why.
    input:
      max_hypotheses: 10
      observations: [{description: "This has failed in use: {{target}}"}]
  - id: generate_tests
    tool: think
    description: Propose the tests.
    input:
      # A tree that has to be redone would not fit the default budget.
      mode: linear
      develop: true
      use_programs: false
      content: |
        What tests does this need? {{target}}
        Kinds of test: {{test_types}}
        Priority: {{priority}}
        Concerns: {{perspectives.perspectives.*.concerns}}
        Gaps: {{blind_spots.missing_considerations}}
        Likely failures: {{predict_failures.hypotheses.*.description}}
        Answer with the tests, each with its input and what it expects.
output:
  tests: "{{generate_tests.solution.answer}}"
  plan: "{{decompose.decomposition.subproblems.*.description}}"
  likely_failures: "{{predict_failures.hypotheses.*.description}}"
  gaps: "{{blind_spots.missing_considerations}}"
