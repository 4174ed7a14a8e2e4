name: researchkit review
description: Models of several vendors review a pull request, and the review is kept on it.

inputs:
  anthropic-api-key:
    description: Seats claude.
  openai-api-key:
    description: Seats codex.
  gemini-api-key:
    description: Seats gemini.
  harnesses:
    description: Whom to ask, as for --harnesses. By default, each CLI that has a key above.
  fail-on:
    description: The least grave severity that fails the check.
    default: high
  post:
    description: With false, nothing is posted, and each push is reviewed afresh.
    default: "true"
  token:
    description: For gh. To post, it has to be able to write pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # It fails where it cannot review, because GitHub would count a skipped job as a pass.
    - id: plan
      name: Choose the pull request and the members
      shell: bash
      env:
        NUMBER: ${{ github.event.pull_request.number }}
        QUEUED: ${{ github.event.merge_group.head_ref }}
        HARNESSES: ${{ inputs.harnesses }}
        CLAUDE: ${{ inputs.anthropic-api-key != '' }}
        CODEX: ${{ inputs.openai-api-key != '' }}
        GEMINI: ${{ inputs.gemini-api-key != '' }}
      run: |
        if [[ $QUEUED =~ /pr-([0-9]+)-[0-9a-f]+$ ]]; then NUMBER=${BASH_REMATCH[1]}; fi
        if [ -z "$NUMBER" ]; then
          echo "::error title=Not reviewed::This event names no pull request. Run on pull_request and merge_group."
          exit 1
        fi
        with_keys=()
        if [ "$CLAUDE" = true ]; then with_keys+=(claude); fi
        if [ "$CODEX" = true ]; then with_keys+=(codex); fi
        if [ "$GEMINI" = true ]; then with_keys+=(gemini); fi
        if [ ${#with_keys[@]} = 0 ]; then
          echo "::error title=Not reviewed::This run has no keys. A fork's never has: push its commits to a branch here. For Dependabot, add the keys as Dependabot secrets."
          exit 1
        fi
        HARNESSES=${HARNESSES:-$(IFS=,; echo "${with_keys[*]}")}
        {
          echo "number=$NUMBER"
          echo "clis=${with_keys[*]}"
          echo "harnesses=${HARNESSES//$'\n'/,}"
        } >>"$GITHUB_OUTPUT"

    # Outside the checkout, so that no file in the pull request has a say in what is installed.
    - id: install
      name: Install
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        CLIS: ${{ steps.plan.outputs.clis }}
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap ripgrep
        sudo sysctl -e -q -w kernel.apparmor_restrict_unprivileged_userns=0
        python3 -m venv researchkit
        researchkit/bin/pip install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        for name in $CLIS; do
          researchkit/bin/python -I -c 'import sys; from researchkit.config.vendors import vendors
        row = vendors()[sys.argv[1]]; print(f"{row.package}@{row.pinned}")' "$name"
        done | xargs npm install --global --prefix "$PWD/researchkit" --no-audit --no-fund

    - id: review
      name: Review
      shell: bash
      env:
        NUMBER: ${{ steps.plan.outputs.number }}
        HARNESSES: ${{ steps.plan.outputs.harnesses }}
        FAIL_ON: ${{ inputs.fail-on }}
        POST: ${{ inputs.post }}
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        CODEX_API_KEY: ${{ inputs.openai-api-key }}
        GEMINI_API_KEY: ${{ inputs.gemini-api-key }}
      run: |
        export PATH=$RUNNER_TEMP/researchkit/bin:$PATH
        RESEARCHKIT_SESSIONS_DIR=$(mktemp -d "$RUNNER_TEMP/sessions.XXXXXX")
        export RESEARCHKIT_SESSIONS_DIR
        flags=(--harnesses "$HARNESSES" --fail-on "$FAIL_ON" --format github)
        if [ "$POST" = true ]; then flags+=(--post); fi
        code=0
        researchkit review --pr "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/pull/$NUMBER" "${flags[@]}" </dev/null || code=$?
        report=$RESEARCHKIT_SESSIONS_DIR.md
        researchkit sessions show last --format markdown >"$report" 2>/dev/null ||
          echo "The review did not start. The log says why." >"$report"
        head -c 1000000 "$report" >>"$GITHUB_STEP_SUMMARY"
        exit "$code"
