name: Release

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
          # The oldest system that Qt's wheels run on: a build needs its builder's glibc.
          - os: ubuntu-22.04
          - os: windows-latest
          - os: macos-latest
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Qt's system libraries
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          python desktop/savedmodel_explorer/system/qt_libraries.py | xargs sudo apt-get install -y xvfb
      - name: Install NSIS
        if: runner.os == 'Windows'
        run: |
          choco install nsis -y --no-progress
          echo 'C:\Program Files (x86)\NSIS' >> "$GITHUB_PATH"
      - run: python packaging/start.py --build
      - name: Try the program
        run: |
          case "$RUNNER_OS" in
            Linux) xvfb-run -a python packaging/smoke_test.py dist/savedmodel-explorer/savedmodel-explorer ;;
            Windows) python packaging/smoke_test.py dist/savedmodel-explorer/savedmodel-explorer.exe ;;
            macOS) python packaging/smoke_test.py "dist/SavedModel Explorer.app/Contents/MacOS/savedmodel-explorer" ;;
          esac
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/savedmodel-explorer[-_]*
          if-no-files-found: error

  publish:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: downloads
          merge-multiple: true
      - name: Write checksums
        working-directory: downloads
        run: sha256sum -- savedmodel-explorer* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" downloads/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
