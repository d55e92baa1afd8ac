# Set the variable HF_NAMESPACE and the secret HF_TOKEN in the repository's settings first.
name: publish models

on:
  workflow_dispatch:
    inputs:
      public:
        description: Let everyone see the models
        type: boolean
        default: false

permissions:
  contents: read

env:
  NAMESPACE: ${{ vars.HF_NAMESPACE }}
  PUBLIC: ${{ inputs.public && 'yes' || '' }}
  GRAPHTEN_CACHE_GB: "0"

jobs:
  named:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        model: [convnext_tiny.fmd, dinov2_base.fmd, resnet50.fmd, texton.outex]
    env:
      MODEL: ${{ matrix.model }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: graphten push "$MODEL" "$NAMESPACE/$MODEL" ${PUBLIC:+--public}
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}

  fitted:
    needs: named # a wrong token or namespace fails before the long fits
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        data: [dtd, fmd, kth-tips2b, minc2500]
    env:
      DATA: ${{ matrix.data }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --no-cache-dir .
      # Status 1 means that the model was written without a few unreadable photos.
      - run: graphten build "$DATA" --root "data/$DATA" --download --out model || test $? -eq 1
      - run: graphten push model "$NAMESPACE/graphten-$DATA" ${PUBLIC:+--public}
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
