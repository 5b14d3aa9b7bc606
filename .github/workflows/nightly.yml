# Runs this project's tests and macrig's ladder on your Mac OS image, with tonight's build installed, and then
# audits both against contract.toml. `macrig init` writes this file and that one.
#
# Set these in the repository's settings. Until MACRIG_IMAGE is set, nothing runs.
#   MACRIG_IMAGE          variable  the image's name. Commit its profile, vm-images/NAME.toml.
#   MACRIG_IMAGE_URL      secret    where to fetch the disk that the profile names
#   MACRIG_PACKAGE        variable  what pip installs to get macrig, such as git+https://...@COMMIT
#   MACRIG_BUILD_COMMAND  variable  the command that makes tonight's build
#   MACRIG_BUILD_FILE     variable  the file that it leaves, such as build/MyApp.bin
#   MACRIG_GUEST_PATH     variable  where that goes in the guest, such as Applications:MyApp
#   MACRIG_SIGNING_KEY    secret    optional: a private key to sign the runs with
#
# The image can be a plain Mac OS 9. The ladder leaves out the rungs that need NOW or MPW if it has none.
#
# Only run folders and reports are uploaded. The image, the warm states and kept disks hold licensed
# software: they lie in vm-images/ and MACRIG_CACHE, which no step uploads or caches.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

defaults:
  run:
    shell: bash

env:
  PACKAGE: ${{ vars.MACRIG_PACKAGE }}
  BUILT: ${{ vars.MACRIG_BUILD_FILE }}

jobs:
  # Built once, so that every job tests the same bytes.
  build:
    if: vars.MACRIG_IMAGE != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Make tonight's build
        env:
          COMMAND: ${{ vars.MACRIG_BUILD_COMMAND }}
        run: |
          bash -c "${COMMAND:?Set the variable MACRIG_BUILD_COMMAND}"
          cp "${BUILT:?Set the variable MACRIG_BUILD_FILE}" "$RUNNER_TEMP/tonight.bin"
      - uses: actions/upload-artifact@v4
        with:
          name: build
          path: ${{ runner.temp }}/tonight.bin
          if-no-files-found: error
          retention-days: 7

  test:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      MACRIG_IMAGE: ${{ vars.MACRIG_IMAGE }}
    strategy:
      fail-fast: false
      matrix:
        part: [tests, ladder-1, ladder-2, ladder-3]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install QEMU and macrig
        run: |
          sudo apt-get update
          sudo apt-get install -y qemu-system-ppc qemu-utils seabios
          pip install "${PACKAGE:?Set the variable MACRIG_PACKAGE}"
          pip install "macrig[ocr]"  # Adds what reads the screen to the macrig that was just installed.
          echo "MACRIG_CACHE=$RUNNER_TEMP/cache" >> "$GITHUB_ENV"
      - uses: actions/download-artifact@v4
        with:
          name: build
          path: ${{ runner.temp }}
      - name: Fetch the image, and refuse any other than its profile names
        env:
          URL: ${{ secrets.MACRIG_IMAGE_URL }}
        run: |
          test -f "vm-images/$MACRIG_IMAGE.toml" || { echo "Commit vm-images/$MACRIG_IMAGE.toml"; exit 1; }
          curl --fail --silent --location --retry 3 --output "$RUNNER_TEMP/disk.img" "${URL:?Set the secret MACRIG_IMAGE_URL}"
          macrig image add "$MACRIG_IMAGE" "$RUNNER_TEMP/disk.img"
          rm "$RUNNER_TEMP/disk.img"
      - name: Run the tests or a third of the ladder
        timeout-minutes: 150
        env:
          KEY: ${{ secrets.MACRIG_SIGNING_KEY }}
          GUEST_PATH: ${{ vars.MACRIG_GUEST_PATH }}
          PART: ${{ matrix.part }}
        run: |
          if [ -n "$KEY" ]; then
            export MACRIG_SIGN_KEY="$RUNNER_TEMP/key.pem"
            (umask 077 && printf '%s\n' "$KEY" > "$MACRIG_SIGN_KEY")
          fi
          unset KEY
          # At its own path, so that macrig reproduce and macrig bisect find it in your checkout.
          install -D "$RUNNER_TEMP/tonight.bin" "$BUILT"
          export MACRIG_INSTALL="$BUILT=${GUEST_PATH:?Set the variable MACRIG_GUEST_PATH}"
          if [ "$PART" = tests ]; then
            pytest --macrig-out="$RUNNER_TEMP/run"
          else
            macrig ladder --shard "${PART#ladder-}/3" --out "$RUNNER_TEMP/run"
          fi
      # Each attempt keeps its own, so that running a job again cannot hide that it failed.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: run-${{ matrix.part }}-attempt-${{ github.run_attempt }}
          path: ${{ runner.temp }}/run
          include-hidden-files: true

  gate:
    needs: test
    if: ${{ !cancelled() && needs.test.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$PACKAGE"
      - uses: actions/download-artifact@v4
        with:
          pattern: run-*
          path: evidence/tonight
      - name: Fetch the last six nights, for the history
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" --status completed --limit 6 \
            --json databaseId --jq '.[].databaseId' |
            while read -r id; do
              if [ "$id" -lt "$GITHUB_RUN_ID" ]; then
                gh run download "$id" --pattern 'run-*' --dir "evidence/night-$id" || rm -rf "evidence/night-$id"
              fi
            done
      - name: Report
        run: |
          shopt -s nullglob
          for suite in tests ladder; do
            macrig report evidence/*/run-"$suite"-* --out "evidence/$suite.html" \
              --junit "evidence/$suite.xml" --markdown - >> "$GITHUB_STEP_SUMMARY"
          done
      - name: Gate
        if: ${{ !cancelled() }}
        run: |
          # "Re-run all jobs" deletes the evidence of every earlier attempt, failures included.
          for part in tests ladder-1 ladder-2 ladder-3; do
            if [ "$GITHUB_RUN_ATTEMPT" -gt 1 ] && [ ! -d "evidence/tonight/run-$part-attempt-1" ]; then
              echo "Not proved: the first attempt's evidence for $part is gone, and it may have held a failure." \
                "Mend the cause, and start a new run with Run workflow." | tee -a "$GITHUB_STEP_SUMMARY"
              exit 1
            fi
          done
          macrig gate evidence/tonight --contract contract.toml --with ladder --commit "$GITHUB_SHA" \
            --html evidence/gate.html --markdown - >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report-attempt-${{ github.run_attempt }}
          path: evidence
          include-hidden-files: true
