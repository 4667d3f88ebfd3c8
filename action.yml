name: Mutascope review
description: Shows which changed lines of a pull request no test would defend.
inputs:
  gates:
    description: What fails the step, such as new-survivors=0,changed-score=80,golden,optimizer. By default nothing does.
    default: ""
  path:
    description: The project's folder.
    default: "."
  python:
    description: The interpreter that runs the tests. It needs pytest and the project.
    default: python
  args:
    description: More arguments for `mutascope run`, quoted as in a shell. Nothing in them is expanded.
    default: ""
  base-branch:
    description: The branch to compare with. By default, the pull request's base.
    default: ""
  base-report:
    description: A report of the merge base, or `none` to do without. By default the merge base is tested when that matters.
    default: ""
  url:
    description: A Mutascope server to upload the report to.
    default: ""
  project:
    description: The project's name on that server.
    default: ""
  token:
    description: The project's token. If it is empty, as for a fork, nothing is uploaded.
    default: ""
outputs:
  report:
    description: The path of the change's report.
    value: ${{ steps.review.outputs.report }}
  markdown:
    description: The path of the review.
    value: ${{ steps.review.outputs.markdown }}
runs:
  using: composite
  steps:
    - name: Fetch the merge base
      id: fetch
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" fetch
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE_BRANCH: ${{ inputs.base-branch }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
    - name: Install Mutascope
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" install
    - name: Review
      id: review
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" review
      env:
        SINCE: ${{ steps.fetch.outputs.since }}
        INPUT_GATES: ${{ inputs.gates }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BASE_REPORT: ${{ inputs.base-report }}
    # A step of its own, so that no test runs beside the token.
    - name: Upload
      if: ${{ !cancelled() }}
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh" upload
      env:
        REPORT: ${{ steps.review.outputs.report }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_PROJECT: ${{ inputs.project }}
        MUTASCOPE_TOKEN: ${{ inputs.token }}
