name: rightsizer
description: Turns VerticalPodAutoscaler recommendations into proven pull requests, or reviews what a pull request does to sizes
branding:
  icon: minimize-2
  color: green

inputs:
  command:
    description: "`run` opens pull requests, `review` checks this pull request, `plan` only reports."
    default: run
  repo:
    description: A directory, or for `run` a URL. By default `run` takes this repository's URL, and the others the workspace.
    default: ""
  base:
    description: For `run`, the branch that pull requests go into. For `review`, the ref to compare with; by default the pull request's base.
    default: ""
  comment:
    description: Whether `review` keeps a comment on the pull request.
    default: "false"
  args:
    description: More flags, such as `--env prod`. They are split at spaces and line ends; quotes have no meaning.
    default: ""
  token:
    description: The forge's token. By default the workflow's own, whose pull requests do not start checks by themselves, and whose merges start no `push` workflow.
    default: ""
  app-id:
    description: The ID of a GitHub App to act as.
    default: ""
  app-key:
    description: That App's private key.
    default: ""
  signing-key:
    description: An OpenSSH private key with no passphrase, which signs every commit.
    default: ""
  prometheus:
    description: The URL of a Prometheus to size from, or several as `CLUSTER=URL` with spaces between them.
    default: ""
  prometheus-selector:
    description: Label matchers for a shared server, such as `cluster="eu"`. Each line may start with `CLUSTER=`.
    default: ""
  prometheus-headers:
    description: "Headers for each query, one `Name: value` on a line."
    default: ""
  prometheus-token:
    description: Its bearer token.
    default: ""
  binary:
    description: The path of a rightsizer binary to use, instead of installing one.
    default: ""

outputs:
  changes:
    description: The number of changed values.
    value: ${{ steps.rightsizer.outputs.changes }}
  pull-requests:
    description: The URLs of the pull requests that `run` leaves open, as a JSON array.
    value: ${{ steps.rightsizer.outputs.pull-requests }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.rightsizer.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install
      id: install
      shell: bash
      env:
        BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/install"'

    - name: Run
      id: rightsizer
      shell: bash
      env:
        DIRECTORY: ${{ steps.install.outputs.directory }}
        COMMAND: ${{ inputs.command }}
        REPO: ${{ inputs.repo }}
        BASE: ${{ inputs.base }}
        COMMENT: ${{ inputs.comment }}
        ARGS: ${{ inputs.args }}
        # The program sends this one only to the server that runs the job.
        GITHUB_TOKEN: ${{ github.token }}
        RIGHTSIZER_TOKEN: ${{ inputs.token }}
        RIGHTSIZER_APP_ID: ${{ inputs.app-id }}
        RIGHTSIZER_APP_KEY: ${{ inputs.app-key }}
        SIGNING_KEY: ${{ inputs.signing-key }}
        PROMETHEUS: ${{ inputs.prometheus }}
        PROMETHEUS_SELECTOR: ${{ inputs.prometheus-selector }}
        PROMETHEUS_HEADERS: ${{ inputs.prometheus-headers }}
        PROMETHEUS_TOKEN: ${{ inputs.prometheus-token }}
      run: '"$GITHUB_ACTION_PATH/run"'
