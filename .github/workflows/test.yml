name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        database: [sqlite, postgres]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # tests/upgrade runs the code of each release
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
          cache: pip
          cache-dependency-path: requirements-dev.txt
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: .ci/install redis postgres chromium nginx pgbouncer
      - run: make test ARGS="$ARGS"
        env:
          ARGS: ${{ matrix.database == 'postgres' && '--postgres' || '' }}
      - run: make pytest ARGS="--cluster tests/engine"
        if: matrix.database == 'postgres'
      - run: make installs
        if: matrix.database == 'sqlite'
