#!/usr/bin/env bash
# The steps of action.yml, which hands over its inputs as variables.
set -euo pipefail

venv="$RUNNER_TEMP/mutascope-venv"

fail() {
  echo "::error title=Mutascope::$1"
  exit 2
}

# A cut-off history can give a merge base that is too old, unless the cut is at or below the one it gives.
has_merge_base() {
  git merge-base HEAD "$1" >/dev/null 2>&1 || return 1
  local cuts
  cuts=$(git rev-parse --git-path shallow)
  [ ! -s "$cuts" ] || ! git rev-list "HEAD...$1" | grep -Fxf "$cuts" >/dev/null
}

# In a `container:` job the checkout belongs to the runner's user, and git refuses it. actions/checkout
# allows it only for its own step. Older releases of git take this setting from nowhere but a file.
trust_checkout() {
  local top
  top=$(pwd -P)
  while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
  [ -n "$top" ] || fail "path is not in a git checkout. Put actions/checkout before this action, with git installed."
  git rev-parse --git-dir >/dev/null 2>&1 && return
  case "$top/" in
    "$(cd -- "$GITHUB_WORKSPACE" && pwd -P)"/*) git config --global --add safe.directory "$top" ;;
  esac
}

step_fetch() {
  [ "${GITHUB_EVENT_NAME:-}" != pull_request_target ] ||
    fail "On pull_request_target a fork's tests would run with your secrets. Use pull_request."
  local branch="${INPUT_BASE_BRANCH:-${GITHUB_BASE_REF:-}}" source ref head depth
  if [ -n "${QUEUE_BASE:-}" ]; then
    # It holds the pull requests that are ahead in the merge queue, whose changes are not this one's.
    source=$QUEUE_BASE ref=$QUEUE_BASE
  else
    [ -n "$branch" ] || fail "This event has no base branch. Run on pull_request or merge_group, or set base-branch."
    ref="refs/remotes/origin/${branch#refs/heads/}"
    source="+refs/heads/${branch#refs/heads/}:$ref"
  fi
  command -v git >/dev/null || fail "git is not installed. Install it before actions/checkout."
  git check-ref-format --allow-onelevel "$ref" || fail "base-branch is not the name of a branch."
  cd -- "$INPUT_PATH" || fail "path is not a folder."
  trust_checkout
  head=$(git rev-parse HEAD) || fail "git cannot read the checkout. Its own message is in the log."
  for depth in --depth=32 --depth=512 --unshallow; do
    has_merge_base "$ref" && break
    [ "$(git rev-parse --is-shallow-repository)" = true ] || depth=
    git fetch --quiet --no-tags --no-recurse-submodules ${depth:+"$depth"} origin "$source" "$head" ||
      fail "The base branch cannot be fetched. Check its name, or check out with fetch-depth 0."
  done
  has_merge_base "$ref" || fail "The checkout shares no history with the base branch."
  echo "since=$ref" >>"$GITHUB_OUTPUT"
}

step_install() {
  [ ! -x "$venv/bin/mutascope" ] || return 0 # from an earlier use in this job
  # The job's Python may be too old for Mutascope, and still run the tests.
  local python
  for python in python3 python /usr/bin/python3 "${RUNNER_TOOL_CACHE:-/opt/hostedtoolcache}"/Python/3.*/*/bin/python; do
    if "$python" -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -I -m venv --clear "$venv"
      "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
      return
    fi
  done
  fail "Mutascope needs Python 3.11 or newer, with venv, somewhere on the runner."
}

step_review() {
  local out word status=0
  out=$(mktemp -d "$RUNNER_TEMP/mutascope.XXXXXX")
  local command=(review "--since=$SINCE" "--path=$INPUT_PATH" "--gates=$INPUT_GATES" "--output=$out/review.md")
  case "$INPUT_BASE_REPORT" in
    "") ;;
    none) command+=(--no-base-run) ;;
    *) command+=("--base=$INPUT_BASE_REPORT") ;;
  esac
  command+=(-- "--python=$INPUT_PYTHON" "--report=$out/report.json")
  "$venv/bin/python" -I -c 'import os, shlex; [print(word, end="\0") for word in shlex.split(os.environ["INPUT_ARGS"])]' \
    >"$out/args" 2>/dev/null || fail "args has a quote that is not closed."
  while IFS= read -r -d '' word; do command+=("$word"); done <"$out/args"
  "$venv/bin/mutascope" "${command[@]}" || status=$?
  [ ! -f "$out/report.json" ] || echo "report=$out/report.json" >>"$GITHUB_OUTPUT"
  [ ! -f "$out/review.md" ] || echo "markdown=$out/review.md" >>"$GITHUB_OUTPUT"
  return "$status"
}

step_upload() {
  [ -n "$REPORT" ] && [ -n "$INPUT_URL" ] && [ -n "$MUTASCOPE_TOKEN" ] || return 0
  cd -- "$INPUT_PATH"
  "$venv/bin/mutascope" upload "$REPORT" "--url=$INPUT_URL" ${INPUT_PROJECT:+"--project=$INPUT_PROJECT"}
}

"step_$1"
