name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  all:
    runs-on: ubuntu-24.04
    # The linters' findings depend on their versions, which this pins.
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          # The upgrade tests build each released version from its commit.
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run --all

  # .ci/run leaves out 19, so that it depends on no pre-release.
  postgresql-19:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:experimental
    timeout-minutes: 60
    env:
      DEBIAN_FRONTEND: noninteractive
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - run: apt-get install -y --no-install-recommends postgresql-18 postgresql-server-dev-18
      - run: apt-get install -y --no-install-recommends -t experimental postgresql-19 postgresql-server-dev-19
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - run: scripts/test --all 18 19

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: docker build .
