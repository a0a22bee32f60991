name: panicle
description: Tells the reporter of a Go panic whether it is known, fixed or a regression.

inputs:
  token:
    description: A token that may write issues and read the repository.
    default: ${{ github.token }}
  author:
    description: The account of that token. Only its comments are edited.
    default: github-actions[bot]
  source:
    description: Whether to check out the repository, to check the stated version and find likely fixes.
    default: "true"
  likely-fixed:
    description: Whether a comment may say that the source shows a likely fix.
    default: "true"
  ask-for-trace:
    description: Whether to ask for the whole trace when an issue has only a panic's message.
    default: "false"
  release-patterns:
    description: Regular expressions, one a line, whose first group is the version that an issue states.
    default: ""

runs:
  using: composite
  steps:
    # It comes first, since `github.action_repository` names whichever action ran last.
    - id: install
      if: ${{ !github.event.issue.pull_request }}
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - if: ${{ steps.install.outputs.version }}
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/panicle-index.json
        key: panicle-${{ steps.install.outputs.version }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: panicle-${{ steps.install.outputs.version }}-

    - id: checkout
      if: ${{ steps.install.outputs.version && github.event.issue.state == 'open' && inputs.source == 'true' }}
      uses: actions/checkout@v4
      with:
        path: .panicle-source
        fetch-depth: 0
        token: ${{ inputs.token }}
        persist-credentials: false

    - if: ${{ steps.install.outputs.version }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_AUTHOR: ${{ inputs.author }}
        INPUT_LIKELY_FIXED: ${{ inputs.likely-fixed }}
        INPUT_ASK_FOR_TRACE: ${{ inputs.ask-for-trace }}
        INPUT_RELEASE_PATTERNS: ${{ inputs.release-patterns }}
        SOURCE_FOLDER: ${{ steps.checkout.outcome == 'success' && '.panicle-source' || '' }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"

    # GitHub lets no run for an issue save a cache.
    - if: ${{ !github.event.issue }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/panicle-index.json
        key: panicle-${{ steps.install.outputs.version }}-${{ github.run_id }}-${{ github.run_attempt }}
