name: Research synthesis
description: Explore a topic from three angles and merge them, from the model's own knowledge.
category: research
input_schema:
  topic: {required: true, max_length: 20000}
  depth: {default: medium, max_length: 100, description: The level of detail that the model is asked for.}
  focus_areas: {type: array, default: [], max_items: 20, max_length: 1000}
steps:
  - id: init_graph
    tool: got-initialize
    description: Start a graph of thoughts.
    input:
      graph_id: "{{run.id}}"
      initial_thought: "{{topic}}"
      config: {max_vertices: 50, max_depth: 5}
  - id: generate
    tool: got-generate
    description: Take three angles.
    input:
      graph_id: "{{run.id}}"
      k: 3
      problem: &brief "{{topic}}\nLevel of detail: {{depth}}\nFocus on: {{focus_areas}}"
  - id: aggregate
    tool: got-aggregate
    description: Merge them with the topic.
    input:
      graph_id: "{{run.id}}"
      vertex_ids: ["{{...generate.new_vertices.*.id}}", "{{init_graph.root_id}}"]
      problem: *brief
  - id: refine
    tool: got-refine
    description: Improve the result.
    input: {graph_id: "{{run.id}}", vertex_id: "{{aggregate.aggregated_vertex.id}}", problem: *brief}
  - id: finalize
    tool: got-finalize
    description: Close the graph.
    input: {graph_id: "{{run.id}}", terminal_ids: ["{{refine.refined_vertex.id}}"]}
output:
  synthesis: "{{finalize.conclusions.0.content}}"
  angles: "{{generate.new_vertices.*.content}}"
  graph_id: "{{run.id}}"
