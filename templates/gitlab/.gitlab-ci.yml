# Opens merge requests on a schedule, and checks what each merge request does to sizes. Copy it to the repository's
# root, or its jobs into the file that is there, and replace IMAGE with an image built from rightsizer's Dockerfile.
#
# Add a pipeline schedule for the default branch, such as `17 */6 * * *`, and these CI/CD variables:
#   GITLAB_TOKEN              Scope `api`, role Developer. Protected, masked, and for the environment `rightsizer`.
#   KUBECONFIG                Of type File, for an account that may only read. Protected, for that environment too.
#   RIGHTSIZER_REVIEW_TOKEN   Optional, for the comment. Scope `api`, role Reporter: every branch's pipeline can read it.

.rightsizer:
  stage: test
  needs: []
  image:
    name: IMAGE
    entrypoint: [""]

rightsizer-run:
  extends: .rightsizer
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    # Merge requests that share a file are then rebuilt as soon as one of them merges. Its failure must not hold a deploy.
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      allow_failure: true
  environment:
    name: rightsizer
    action: access
  resource_group: rightsizer
  timeout: 1h
  variables:
    # It makes a clone of its own.
    GIT_STRATEGY: none
  script:
    - rightsizer run --repo "$CI_PROJECT_URL.git"

rightsizer-review:
  extends: .rightsizer
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  timeout: 30m
  variables:
    GIT_DEPTH: "0"
  script:
    # The runner's user owns the checkout, and the image runs as another.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
    - >-
      GITLAB_TOKEN="${RIGHTSIZER_REVIEW_TOKEN:-}"
      rightsizer review --base "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" --comment --output codequality
      >gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json

# GitLab shows a merge request's report only if the target branch has one to compare it with.
rightsizer-baseline:
  extends: .rightsizer
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - echo '[]' >gl-code-quality-report.json
  artifacts:
    reports:
      codequality: gl-code-quality-report.json
