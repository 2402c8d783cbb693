# Checks what each pull request does to sizes. Copy it to .github/workflows/, and replace OWNER and COMMIT.
#
# It needs no cluster and no secret. On a pull request from a fork it cannot comment; the rest works.
name: rightsizer review

on: pull_request

permissions: {}

concurrency:
  group: rightsizer-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    name: Review sizes
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # only for the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: OWNER/rightsizer/action@COMMIT # zizmor: ignore[unpinned-uses]
        with:
          command: review
          comment: true
