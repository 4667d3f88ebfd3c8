# Reviews merge requests without a server. See docs/ci-reviews.md.
# Set MUTASCOPE_SOURCE to a wheel's URL, or to git+ and the URL of Mutascope's repository.

# The job has no `rules`, so that it joins the pipelines of your other jobs. A rule for merge requests
# would start a pipeline that holds only this job, and GitLab would then merge although your tests fail.
# If your tests have `rules` of their own for merge requests, give this job the same.
mutascope:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
    MUTASCOPE_GATES: none # or such as new-survivors=0,changed-score=80,golden,optimizer
    MUTASCOPE_BASE_BRANCH: $CI_DEFAULT_BRANCH # for a branch's pipeline, which is not told the target
  before_script:
    # GitLab shows only what the target branch's report lacks, and nothing if that branch has none.
    - echo '[]' > gl-code-quality-report.json
    - if [ -n "${CI_COMMIT_TAG:-}" ] || [ "${CI_COMMIT_BRANCH:-}" = "$MUTASCOPE_BASE_BRANCH" ]; then exit 0; fi
    - if [ -n "${CI_COMMIT_BRANCH:-}" ] && [ "${CI_COMMIT_REF_PROTECTED:-}" = true ]; then exit 0; fi
    - pip install -e . pytest
    - python -m venv /tmp/mutascope
    - /tmp/mutascope/bin/pip install "$MUTASCOPE_SOURCE"
    - mutascope=/tmp/mutascope/bin/mutascope
  script:
    # The first is set only where the pipeline tests a trial merge. A fork's origin may lack the target branch.
    - since="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-}"
    - >-
      if [ -z "$since" ] && [ "$CI_PROJECT_ID" = "${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}" ];
      then git fetch --quiet origin "refs/heads/${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$MUTASCOPE_BASE_BRANCH}";
      since=$(git rev-parse FETCH_HEAD); fi
    - since="${since:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - status=0
    - >-
      "$mutascope" review --since "$since" --gates "$MUTASCOPE_GATES"
      --output mutascope-review.md --code-quality gl-code-quality-report.json
      -- --python python --report mutascope.json || status=$?
    - >-
      if [ -n "${MUTASCOPE_TOKEN:-}" ] && [ -n "${MUTASCOPE_URL:-}" ] && [ -f mutascope.json ];
      then "$mutascope" upload mutascope.json; fi
    - exit "$status"
  artifacts:
    when: always
    expose_as: Mutascope review
    paths: [mutascope-review.md]
    reports:
      codequality: gl-code-quality-report.json
