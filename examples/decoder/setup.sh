# shellcheck shell=bash
# Sourced by the scripts that drive the decoder from Python.
# shellcheck source=.ci/shell/helpers.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../.ci/shell/helpers.sh"

# need_decoder: sets POSENC_DECODER and POSENC_PYTHON.
need_decoder() {
  need_toolchain nlohmann-json3-dev
  need_python
  build_preset examples posenc_decoder
  export POSENC_DECODER=$POSENC_BUILD_ROOT/examples/examples/decoder/posenc_decoder
}
