name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.100 --component rustfmt,clippy && rustup default 1.100
      - run: .ci/run

  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.100 && rustup default 1.100
      - run: cargo install --locked --path crates/bagdiff-cli --root dist
      - run: dist/bin/bagdiff examples/race/entrants.csv examples/race/entrants.csv
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
          rust-toolchain: "1.100"
      - run: pip install dist/*.whl && python -c "import bagdiff; bagdiff.assert_equal([1, 2], [2, 1])"
      - uses: actions/upload-artifact@v4
        with:
          name: bagdiff-${{ matrix.os }}
          path: |
            dist/bin/*
            dist/*.whl
