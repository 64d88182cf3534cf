name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read # to list the caches
  contents: read

# One at a time, because each run adds to the history that the last one saved.
concurrency:
  group: nightly

jobs:
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Restore the history
        id: history
        uses: actions/cache/restore@v6
        with:
          path: |
            reports/*
            !reports/README.md
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - name: Check every sampler
        timeout-minutes: 100
        run: |
          touch "$RUNNER_TEMP/started"
          make nightly
      # A restore that fails only warns. Saving after it would hide the history behind one night.
      - name: Confirm that no history was missed
        id: whole
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
          RESTORED: ${{ steps.history.outputs.cache-matched-key }}
        run: |
          if [ -n "$RESTORED" ]; then exit 0; fi
          saved=$(gh api --method GET "repos/$GITHUB_REPOSITORY/actions/caches" -f key=history- -f ref="$GITHUB_REF" --jq .total_count)
          if [ "$saved" != 0 ]; then
            echo "::error::The history exists but was not restored, so tonight is not added to it. Run again, or delete the history- caches to start afresh."
            exit 1
          fi
      - name: Save the history
        if: ${{ !cancelled() && steps.whole.outcome == 'success' }}
        uses: actions/cache/save@v6
        with:
          path: |
            reports/*
            !reports/README.md
          key: ${{ steps.history.outputs.cache-primary-key }}
      - name: Write the job summary
        id: tonight
        if: ${{ !cancelled() }}
        run: |
          report=$(find reports -mindepth 2 -maxdepth 2 -name report.md -newer "$RUNNER_TEMP/started" -print -quit)
          if [ -z "$report" ]; then
            echo "The run stopped before it wrote a report." >> "$GITHUB_STEP_SUMMARY"
            exit 1
          fi
          echo "folder=$(dirname "$report")" >> "$GITHUB_OUTPUT"
          {
            cat "$report"
            printf '\n## History\n\n'
            .venv/bin/crosscheck history | sed 's/^/    /'
          } >> "$GITHUB_STEP_SUMMARY"
      - name: Upload the report
        if: ${{ !cancelled() && steps.tonight.outputs.folder }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ github.run_attempt }}
          path: |
            ${{ steps.tonight.outputs.folder }}
            reports/index.html
