mutants:
  image: python:3.12
  rules:
    - if: $CI_MERGE_REQUEST_IID || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    MUTASCOPE_URL: {{ site | quoted }}
    MUTASCOPE_PROJECT: {{ project.name | quoted }}
  script:
    - pip install -e . pytest "$MUTASCOPE_SOURCE"
    - mutascope run ${MUTASCOPE_TOKEN:+--upload}
