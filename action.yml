name: buildmend
description: Explains a failed job, or builds a project and repairs its environment, with annotations and a summary.
inputs:
  command:
    description: "`explain` or `build`"
    default: explain
  target:
    description: >-
      For `explain`, a log's file or the address of a run, a job or a pull request; by default, the run that set this
      workflow off, or else this one. For `build`, a source; by default, the checkout.
    default: ""
  arguments:
    description: More of the command's arguments, as a shell would split them
    default: ""
  token:
    description: Reads the logs of runs, for which it needs `actions:read`. No build sees it
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Get buildmend
      shell: bash
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases
      run: |
        ! command -v buildmend || exit 0
        version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        name=buildmend-$version-$(uname -m)-linux
        cd "$RUNNER_TEMP"
        curl -fsSL --retry 3 --remote-name-all "$RELEASES/download/v$version/$name.tar.gz"{,.sha256}
        sha256sum --check "$name.tar.gz.sha256"
        tar -xzf "$name.tar.gz"
        echo "$PWD/$name/bin" >>"$GITHUB_PATH"
    - name: Run buildmend
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        TARGET: ${{ inputs.target }}
        ARGUMENTS: ${{ inputs.arguments }}
        GH_TOKEN: ${{ inputs.token }}
        RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.event.workflow_run.id || github.run_id }}
      run: |
        case $COMMAND in
        explain) default=$RUN ;;
        build) default=. ;;
        *) echo "::error::The command is explain or build"; exit 2 ;;
        esac
        mapfile -d '' words < <(xargs -r printf '%s\0' <<<"$ARGUMENTS")
        buildmend "$COMMAND" "${TARGET:-$default}" --format github "${words[@]}"
