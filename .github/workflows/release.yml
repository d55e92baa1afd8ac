name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/tests.yml

  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pipx run build
      - run: scripts/check_install.sh "$PWD/dist/graphten-${GITHUB_REF_NAME#v}-py3-none-any.whl"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
