name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest # It has Chrome, for the reports' tests.
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: sudo apt-get update && sudo apt-get install -y strace
      - run: scripts/test
        env:
          UV_NO_CACHE: "1" # PyTorch takes much of a runner's disk.

  # This job has not run yet: the project has been tried on Linux alone.
  lite:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install ./lite ./weights/onh_net
      - run: python "${{ github.workspace }}/scripts/try_lite.py"
        working-directory: ${{ runner.temp }}
