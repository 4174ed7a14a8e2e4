# These run the researchkit on your PATH, with your own logins. See docs/gate.md.
- id: researchkit-review
  name: researchkit review of the staged changes
  entry: researchkit review --staged --continue
  args: [--fail-on, high]
  language: system
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  verbose: true

- id: researchkit-review-push
  name: researchkit review of the commits to push
  # pre-commit names no start when a whole history is pushed. The empty tree is the start then.
  entry: >-
    sh -c 'exec researchkit review --continue
    --commit "${PRE_COMMIT_FROM_REF:-$(git hash-object -t tree /dev/null)}..${PRE_COMMIT_TO_REF:-HEAD}" "$@"' --
  args: [--fail-on, high]
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
