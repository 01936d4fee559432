# The site's sidebar. A page that is not listed here fails `make site`.
root: README
subtrees:
  - entries:
      - file: docs/tutorial
      - file: docs/concepts/comparison
        title: Beside other libraries
      - file: CHANGELOG
  - caption: Recipes
    entries:
      - file: docs/recipes/clean-data
      - file: docs/recipes/find-wrong-results
      - file: docs/recipes/team
      - file: docs/recipes/many-calls
      - file: docs/recipes/judge-many
      - file: docs/recipes/testing
      - file: docs/recipes/deploy
      - file: docs/recipes/export
      - file: docs/recipes/connect-a-client
      - file: docs/recipes/claude-code
      - file: docs/recipes/add-a-tool
      - file: docs/recipes/migrating
      - file: docs/recipes/openclaw
      - file: examples/README
  - caption: Concepts
    entries:
      - file: docs/concepts/agents
      - file: docs/concepts/typed-agents
      - file: docs/concepts/functions
      - file: docs/concepts/values
      - file: docs/concepts/samples
      - file: docs/concepts/store
      - file: docs/concepts/providers
      - file: docs/concepts/sandbox
      - file: docs/concepts/wasm
      - file: docs/concepts/security
      - file: docs/concepts/run-agent
      - file: docs/concepts/effects
      - file: docs/concepts/specialists
      - file: docs/concepts/mcp
  - caption: Memory
    entries:
      - file: docs/memory/notes
      - file: docs/memory/note-schemas
      - file: docs/memory/search
      - file: docs/memory/agent-memory
      - file: docs/memory/code-memory
      - file: docs/memory/lessons
      - file: docs/memory/domain-rules
      - file: docs/memory/hooks
  - caption: Reasoning
    entries:
      - file: docs/reasoning/modes
      - file: docs/reasoning/engines
      - file: docs/reasoning/judges
      - file: docs/reasoning/thoughts
      - file: docs/reasoning/map-think-do
      - file: docs/reasoning/experience
      - file: docs/reasoning/workflows
  - caption: Reference
    entries:
      - file: docs/reference/api
      - file: docs/reference/settings
      - file: docs/reference/commands
      - file: docs/reference/checks
      - file: docs/reference/log
      - file: docs/reference/telemetry
      - file: docs/reference/formats
      - file: docs/reference/tools/README
        entries:
          - glob: docs/reference/tools/[a-z]*
      - file: docs/reference/figures
      - file: docs/reference/glossary
  - caption: Design
    entries:
      - file: docs/concepts/architecture
      - file: docs/adrs/README
        entries:
          - glob: docs/adrs/[a-z]*
          - glob: docs/plans/*
