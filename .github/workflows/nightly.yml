# Measures the whole table in shards, publishes it to Pages, and tries upstream's nightly builds.
name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

env:
  BASELINE: reports/results.json

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/setup
      - name: Freeze the plan, so that a release made tonight cannot part the shards
        id: plan
        run: |
          shards=$(profmatrix plan --suite history --freeze plan.json --github-matrix 16)
          echo "shards=$shards" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v5
        with: {name: plan, path: plan.json, overwrite: true}

  shard:
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.shards) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      INDEX: ${{ matrix.index }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v6
        with: {name: plan}
      - name: Install Wine
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends wine wine64
      - name: Measure
        timeout-minutes: 160
        run: |
          code=0
          profmatrix run --plan plan.json --shard "$SHARD" --baseline "$BASELINE" --disk-budget 10GB \
            --out "shard-$INDEX" || code=$?
          # Findings and gaps are for the gate, which sees all the shards.
          case $code in 0 | 1 | 3) ;; *) exit "$code" ;; esac
      - name: Pack the results, as an artifact cannot hold the colons in some captures' names
        if: ${{ !cancelled() }}
        run: tar -czf "shard-$INDEX.tar.gz" "shard-$INDEX"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.index }}
          path: shard-${{ matrix.index }}.tar.gz
          overwrite: true
          retention-days: 3

  merge:
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v6
        with: {pattern: shard-*, merge-multiple: true}
      - name: Merge
        run: |
          for archive in shard-*.tar.gz; do tar -xzf "$archive"; done
          profmatrix merge shard-*/results.json --out merged/results.json
      - name: Write the site, which needs every cell to have finished without an error
        run: profmatrix publish merged/results.json --out site
      - uses: actions/upload-pages-artifact@v4
        id: site
        with: {path: site}
      - name: Gate
        if: ${{ !cancelled() }}
        # The committed table may hold cells of other suites. A missing shard still fails.
        run: profmatrix gate merged/results.json --baseline "$BASELINE" --partial --strict
      - name: Write the report with its logs
        if: ${{ !cancelled() }}
        run: profmatrix report merged/results.json --out report && cp merged/results.json report/
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with: {name: report, path: report, overwrite: true}

  # A regression is news for the table's readers, so it does not hold the site back.
  pages:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.site == 'success' && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v4
        id: deploy

  upstream:
    strategy:
      fail-fast: false
      matrix:
        candidate: [tf-nightly, tb-nightly, xprof-nightly]
    uses: ./.github/workflows/release-gate.yml
    with:
      profmatrix: .
      suite: newest
      candidates: ${{ matrix.candidate }}
      report: report-${{ matrix.candidate }}
