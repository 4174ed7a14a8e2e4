# Copy this to .github/workflows/, and name researchkit's repository and a commit of it in place of OWNER and COMMIT.
name: Review
on:
  pull_request: {types: [opened, synchronize, reopened, edited]} # `edited` is for a change of base
  merge_group:
permissions: {contents: read, pull-requests: write}
concurrency: review-${{ github.ref }}
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: OWNER/researchkit@COMMIT
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
