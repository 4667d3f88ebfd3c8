on:
  push:
    branches: [{{ branch | quoted }}]
  pull_request:
  merge_group:
jobs:
  mutants:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e . pytest "{{ '${{ vars.MUTASCOPE_SOURCE }}' }}"
      - run: mutascope run --report report.json
      - run: '[ -z "$MUTASCOPE_TOKEN" ] || mutascope upload report.json'
        if: {{ "${{ !cancelled() && hashFiles('report.json') != '' }}" }}
        env:
          MUTASCOPE_URL: {{ site | quoted }}
          MUTASCOPE_PROJECT: {{ project.name | quoted }}
          MUTASCOPE_TOKEN: {{ '${{ secrets.MUTASCOPE_TOKEN }}' }}
