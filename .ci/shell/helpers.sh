# shellcheck shell=bash
# Sourced by the project's scripts: gets what they need, and builds with the CMake presets.
# Everything here prints to stderr, so a script's stdout is its program's alone.
#
#   POSENC_BUILD_ROOT           where build folders go (default: build/)
#   POSENC_PYTHON               a Python to use instead of the one that need_python installs
#   CMAKE_BUILD_PARALLEL_LEVEL  how many jobs run at once (default: one a core)

POSENC_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
POSENC_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/posenc
POSENC_BUILD_ROOT=${POSENC_BUILD_ROOT:-$POSENC_ROOT/build}
[[ $POSENC_BUILD_ROOT == /* ]] || POSENC_BUILD_ROOT=$PWD/$POSENC_BUILD_ROOT
CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export POSENC_BUILD_ROOT CMAKE_BUILD_PARALLEL_LEVEL

say() { printf 'posenc: %s\n' "$*" >&2; }

die() {
  say "$*"
  exit 1
}

have_command() { command -v "$1" >/dev/null; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  return 1
}

# shellcheck source=.ci/shell/dependencies.sh
source "$POSENC_ROOT/.ci/shell/dependencies.sh"
# shellcheck source=.ci/shell/presets.sh
source "$POSENC_ROOT/.ci/shell/presets.sh"
