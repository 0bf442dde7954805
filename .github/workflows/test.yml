name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    steps:
      - name: Keep line ends as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - uses: Swatinem/rust-cache@v2
      - run: scripts/test && scripts/test-desktop
        shell: bash
      - run: cargo run --locked -- check --device gpu
        if: ${{ !cancelled() }}
      - name: The same with DXC in place of FXC
        run: cargo run --locked --features static-dxc -- check --device dx12
        if: ${{ !cancelled() && runner.os == 'Windows' }}
      - run: scripts/test-python
        if: runner.os == 'Linux'

  web:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm test && npm run lint
        working-directory: web-demo
        env:
          TILEWISE_CHROMIUM: google-chrome
