# Call this from your own release workflow; docs/gating.md shows how. Paths are relative to your repository.
name: Release gate

on:
  workflow_call:
    inputs:
      profmatrix:
        description: What to install profmatrix from, such as git+https://HOST/OWNER/profmatrix@COMMIT
        type: string
        required: true
      matrix:
        description: The matrix file
        type: string
        default: ""
      suite:
        description: The suite to run
        type: string
        default: ""
      candidates:
        description: Wheels, pins or images to test, one a line
        type: string
        default: ""
      wheels:
        description: The name of an artifact of this run; every wheel in it is a candidate
        type: string
        default: ""
      baseline:
        description: Earlier results, whose real cells must stay real
        type: string
        default: ""
      report:
        description: The name of the artifact that gets the report
        type: string
        default: profmatrix-report

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: astral-sh/setup-uv@v7
        with: {python-version: "3.11", enable-cache: false}
      - name: Install profmatrix
        env:
          SOURCE: ${{ inputs.profmatrix }}
        run: uv tool install -- "$SOURCE" && uv tool dir --bin >> "$GITHUB_PATH"
      - name: Allow the network namespaces that captures run in
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/download-artifact@v6
        if: inputs.wheels != ''
        with:
          name: ${{ inputs.wheels }}
          path: ${{ runner.temp }}/wheels
      - name: Run the suite
        env:
          MATRIX: ${{ inputs.matrix }}
          SUITE: ${{ inputs.suite }}
          CANDIDATES: ${{ inputs.candidates }}
          WHEELS: ${{ inputs.wheels }}
          BASELINE: ${{ inputs.baseline }}
        run: |
          args=(${MATRIX:+"--matrix=$MATRIX"} ${SUITE:+"--suite=$SUITE"} ${BASELINE:+"--baseline=$BASELINE"})
          while read -r candidate; do
            if [ -n "$candidate" ]; then args+=("--candidate=$candidate"); fi
          done <<< "$CANDIDATES"
          if [ -n "$WHEELS" ]; then
            # With no wheel the pattern stays as it is, and the run refuses it.
            for wheel in "$RUNNER_TEMP"/wheels/*.whl; do args+=("--candidate=$wheel"); done
          fi
          profmatrix run --out "$RUNNER_TEMP/report" "${args[@]}"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: ${{ inputs.report }}
          overwrite: true
          # An artifact cannot hold the colons in some captures' names.
          path: |
            ${{ runner.temp }}/report
            !${{ runner.temp }}/report/**/capture/**
