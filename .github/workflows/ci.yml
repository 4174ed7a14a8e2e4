name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v7
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - name: Keep the pinned CLIs
        uses: actions/cache@v6
        with:
          path: |
            ~/.cache/researchkit/pinned
            ~/Library/Caches/researchkit/pinned
          key: pinned-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('presets/data/harnesses.toml') }}
      - name: Allow the user namespaces that bwrap and the tests need
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
