# A tag such as v0.2.0 builds and tests the packages, and attaches them to a draft release.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  debian:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: tests, command: .ci/run }
          - { name: linux, command: scripts/portability packages }
          - { name: windows, command: scripts/portability windows installer }
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # The packages are tried in bare systems, which takes namespaces.
      options: --privileged
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git python3
      - run: >-
          curl --fail --location https://conda.anaconda.org/conda-forge/linux-64/micromamba-2.3.2-0.tar.bz2 |
          tar --extract --bzip2 --directory /usr/local bin/micromamba
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}
      - if: matrix.name != 'tests'
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/*
          if-no-files-found: error

  # The real system, which Wine only stands in for
  windows:
    needs: debian
    runs-on: windows-2025
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: windows
      - run: 7z x tierscope-*.zip && scripts/try-package tierscope-*/bin/tierscope-cli.exe

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: scripts/package macos
      - run: scripts/try-package build/macos/stage/Tierscope.app/Contents/MacOS/tierscope-cli
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist/*
          if-no-files-found: error

  attach:
    if: github.ref_type == 'tag'
    needs: [debian, windows, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum tierscope* >SHA256SUMS && gh release create "$GITHUB_REF_NAME" --draft --verify-tag ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
