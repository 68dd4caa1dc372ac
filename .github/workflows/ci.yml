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
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: docker build .
