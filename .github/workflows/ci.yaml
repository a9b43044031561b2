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
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # The test node needs Debian's packages, and a root that may make namespaces and mounts.
    container:
      image: python:${{ matrix.python }}-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Allow user namespaces, which Ubuntu restricts
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: .ci/run

  # A tag's files are kept with the run. Nothing is published, so no job needs a secret or may write.
  wheel:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: python3 -m pip wheel --no-deps --wheel-dir dist .
      - name: Check that the tag names this version
        run: ls dist/"restow-${GITHUB_REF_NAME#v}"-*.whl
      - name: Check that the wheel works by itself
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/venv/bin/restow" transform examples/shop -o "$RUNNER_TEMP/shop.yaml"
      - uses: actions/upload-artifact@v5
        with:
          name: wheel
          path: dist/

  image:
    if: github.ref_type == 'tag'
    needs: wheel
    strategy:
      matrix:
        include:
          - {name: restow, target: restow, platforms: "linux/amd64,linux/arm64", runner: ubuntu-24.04}
          # The plugin packs the Python that builds it, so each platform builds its own.
          - {name: restow-plugin-amd64, target: plugin, platforms: linux/amd64, runner: ubuntu-24.04}
          - {name: restow-plugin-arm64, target: plugin, platforms: linux/arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker buildx create --use
      - run: >-
          docker buildx build --target ${{ matrix.target }} --platform ${{ matrix.platforms }}
          --tag "${{ matrix.name }}:${GITHUB_REF_NAME#v}" --output type=oci,dest=${{ matrix.name }}.tar .
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.name }}
          path: ${{ matrix.name }}.tar
