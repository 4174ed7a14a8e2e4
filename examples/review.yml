# Copy this to .github/workflows/. It needs the secrets ANTHROPIC_API_KEY and OPENAI_API_KEY, and the variable
# RESEARCHKIT_SOURCE: what pip should install, such as git+URL@TAG.
#
# It is safe for forks. `pull_request` gives a fork's run no secrets, the token can only read, and nothing from the
# pull request is run. Do not change the trigger to `pull_request_target`.
name: Review

on: pull_request

permissions:
  contents: read

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      # It fails, because GitHub would count a skipped job as a pass.
      - name: Stop for a fork
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error title=Not reviewed::A fork's run has no keys. A maintainer can push its commits to a branch here."
          exit 1

      # Before the checkout, so that no file in the pull request has a say in what is installed.
      - name: Install
        env:
          SOURCE: ${{ vars.RESEARCHKIT_SOURCE }}
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install -g @anthropic-ai/claude-code @openai/codex
          pipx install "$SOURCE"

      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      - name: Review
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: researchkit review --base "$BASE" --harnesses claude,codex --format github --fail-on high
