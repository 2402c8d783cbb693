# Opens the pull requests. Copy it to .github/workflows/, and replace OWNER and COMMIT.
#
# It needs the secret KUBECONFIG, for an account that may only read. With the workflow's own token, also turn on
# Settings > Actions > General > "Allow GitHub Actions to create and approve pull requests".
# A merge made with that token starts no `push` workflow, so use an App if you set `automerge`.
name: rightsizer

on:
  schedule:
    # Several times a day, so that the ledger sees each day's peak.
    - cron: 17 */6 * * *
  push:
    # Your base branch. Pull requests that share a file are then rebuilt as soon as one of them merges.
    branches: [main]
  workflow_dispatch:

permissions: {}

concurrency:
  group: rightsizer

jobs:
  run:
    name: Open pull requests
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Keep the secrets in this environment, and limit it to the default branch.
    environment: rightsizer
    permissions:
      contents: write # to push its branches and the ledger
      pull-requests: write # to open, label and close its pull requests
      issues: write # for `pullRequests.dashboard`; without that, leave it out
    steps:
      # Or replace this step with your cloud's login.
      - name: Write the kubeconfig
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: umask 077 && printf '%s\n' "$CONTENT" >"$RUNNER_TEMP/kubeconfig"

      - uses: OWNER/rightsizer/action@COMMIT # zizmor: ignore[unpinned-uses]
        env:
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        with:
          # Optional. Checks start by themselves on an App's pull requests, and the job then needs no permissions.
          app-id: ${{ vars.RIGHTSIZER_APP_ID }}
          app-key: ${{ secrets.RIGHTSIZER_APP_KEY }}
