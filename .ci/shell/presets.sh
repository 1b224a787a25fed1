# shellcheck shell=bash
# Builds with the CMake presets. Part of helpers.sh.

# configure_preset PRESET [CMAKE_OPTION...]: configures $POSENC_BUILD_ROOT/PRESET.
configure_preset() {
  quietly cmake -S "$POSENC_ROOT" -B "$POSENC_BUILD_ROOT/$1" --preset "$@" ||
    die "could not configure the preset $1"
}

# build_preset PRESET [TARGET...]: builds the targets, or all, in $POSENC_BUILD_ROOT/PRESET.
build_preset() {
  local preset=$1
  shift
  say "building ${*:-the $preset} in $POSENC_BUILD_ROOT/$preset"
  configure_preset "$preset"
  cmake --build "$POSENC_BUILD_ROOT/$preset" --target "${@:-all}" >&2 || die "the build failed"
}
