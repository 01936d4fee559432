# Recipes for a client to follow. A step that begins with a tool's name calls that tool.
- name: Research, then think
  description: Ground a line of thought in sources found on the web.
  use_case: The answer depends on facts that may have changed.
  servers: [recurgent, web search]
  steps:
    - Search the web for the question, and fetch the best pages.
    - "assess-evidence: weigh each passage, with its address as the source."
    - "think: reason from the passages that held up."
    - "write_note: keep the conclusion with its sources."
- name: Decide from what is known
  description: Let earlier notes and decisions inform a new choice.
  use_case: Something like this has been decided before.
  servers: [recurgent]
  steps:
    - "search-knowledge-graph: find related decisions and their neighbours."
    - "make-decision: score the options in their light."
    - "store-entity: keep the choice as a Decision."
    - "create-relationship: link it to what it builds upon."
- name: Keep a causal model
  description: Turn a causal graph into linked notes.
  use_case: The causes of a problem will matter again.
  servers: [recurgent]
  steps:
    - "build-causal-graph: state the observations."
    - "store-entity: one Concept for each variable."
    - "create-relationship: one CAUSES for each link."
- name: Divide and solve
  description: Split a problem, settle the parts, and join the answers.
  use_case: The problem is too large for one line of thought.
  servers: [recurgent, web search]
  steps:
    - "decompose-problem: get the parts and their order."
    - Search the web for what each part lacks.
    - "think: answer each part."
    - "synthesize-insights: join the answers, and see where they conflict."
- name: Decide over time
  description: Weigh what a choice does now against what it does later.
  use_case: The cheap option may be dear in a year.
  servers: [recurgent]
  steps:
    - "compare-time-horizons: see the choice over weeks, months and years."
    - "make-decision: give each horizon a criterion."
    - "sensitivity-analysis: find the weight at which the winner changes."
    - "write_note: keep the decision, and when to look at it again."
- name: Plan with stakeholders
  description: Hear each party before fixing a plan.
  use_case: A change touches people who want different things.
  servers: [recurgent]
  steps:
    - "search_notes: find what the parties have said."
    - "analyze-perspectives: get their concerns and conflicts."
    - "make-decision: make criteria of their priorities."
    - "detect-blind-spots: look for whoever was left out."
- name: Check before changing files
  description: Examine a plan before a file server carries it out.
  use_case: The change is hard to undo.
  servers: [recurgent, files]
  steps:
    - Read the files that would change.
    - "think: state the change, and why it is safe."
    - "validate: check that thought."
    - Make the change only if it holds, and read the files again.
- name: From evidence to causes
  description: Build a causal model from only the findings that hold up.
  use_case: Reports disagree about what causes what.
  servers: [recurgent, web search]
  steps:
    - Search the web for studies and reports.
    - "assess-evidence: weigh each finding."
    - "build-causal-graph: use the strong ones."
    - "simulate-intervention: see what a change would reach."
- name: Refine in rounds
  description: Draft, criticise and redraft.
  use_case: A first answer is unlikely to be good enough.
  servers: [recurgent]
  steps:
    - "think: record a draft."
    - "self-evaluate: find its weaknesses."
    - "detect-biases: check its reasoning."
    - "think: redraft, with the first draft as the parent."
- name: Discover connections
  description: Look for what separate notes say together.
  use_case: Much has been written down, and little of it linked.
  servers: [recurgent]
  steps:
    - "search-knowledge-graph: gather the notes around a subject."
    - "detect-emergent-patterns: read them side by side."
    - "create-relationship: record each connection that holds."
