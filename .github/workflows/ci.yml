name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-latest, command: bash .ci/run }
          - { system: ubuntu-24.04-arm, command: bash .ci/run }
          - { system: macos-latest, command: make test }
          - { system: windows-latest, command: .\make test }
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ runner.os == 'Windows' && '3.12' || '3.11' }}
          cache: pip
          cache-dependency-path: requirements.lock
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('providers/recurgent_providers/gguf_conversion.py') }}
      - run: ${{ matrix.command }}
