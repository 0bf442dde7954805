name: Wheels and binaries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { system: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { system: macos-latest, target: aarch64-apple-darwin }
          - { system: macos-15-intel, target: x86_64-apple-darwin }
          - { system: windows-latest, target: x86_64-pc-windows-msvc, features: static-dxc }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup update stable --no-self-update
      - name: Build the command, and train with it
        run: |
          cargo install --locked --path . --root command --target-dir "$RUNNER_TEMP/target" --features "${{ matrix.features }}"
          command/bin/tilewise check
          command/bin/tilewise train examples/data/penguins.csv --target species --model penguins.json
          cp LICENSE-* command/bin
          tar -czf tilewise-${{ matrix.target }}.tar.gz -C command/bin .
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist
      - name: Install the wheel, and train with it
        run: |
          python -m pip install dist/*.whl
          python -c "import tilewise; found = tilewise.check(); assert found, found"
          python -c "import tilewise; print(tilewise.Classifier().fit('examples/data/penguins.csv', 'species').model_)"
      - uses: actions/upload-artifact@v4
        with:
          name: tilewise-${{ matrix.target }}
          path: |
            dist/*.whl
            tilewise-*.tar.gz
          if-no-files-found: error
