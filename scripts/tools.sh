#!/usr/bin/env bash
# Makes programs available to the tests. One that is not on PATH is installed
# from conda-forge into .tools, if micromamba or conda is there. Each that stays
# missing is named, and under CI=true that is a failure.
set -uo pipefail
cd "$(dirname "$0")/.."

installer=$(command -v micromamba || command -v mamba || command -v conda)
# --report only names what is missing, so that it is the last thing on the screen.
if [ "${1:-}" = --report ]; then
  installer=
  shift
fi

available() {
  command -v "$1" >/dev/null || [ -x ".tools/$1/bin/$1" ]
}

missing=()
for program in "$@"; do
  # conda-forge has no Chromium; it comes from the system's packages.
  if ! available "$program" && [ -n "$installer" ] && [ "$program" != chromium ]; then
    echo "Installing $program into .tools" >&2
    rm -rf ".tools/$program"
    "$installer" create --yes --quiet --prefix "$PWD/.tools/$program" --override-channels --channel conda-forge "$program" >&2
  fi
  available "$program" || missing+=("$program")
done

for program in ${missing[@]+"${missing[@]}"}; do
  echo "!!! NOT RUN: the suites that need $program. Install it, or micromamba, and run this again." >&2
done
[ ${#missing[@]} -eq 0 ] || [ "${CI:-}" != true ]
