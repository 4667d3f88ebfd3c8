# It has no `rules`, so that it joins the pipelines of your other jobs and starts none of its own.
mutants:
  image: python:3.12
  variables:
    MUTASCOPE_URL: {{ site | quoted }}
    MUTASCOPE_PROJECT: {{ project.name | quoted }}
  script:
    - pip install -e . pytest "$MUTASCOPE_SOURCE"
    - mutascope run ${MUTASCOPE_TOKEN:+--upload}
