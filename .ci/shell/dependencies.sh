# shellcheck shell=bash
# Installs what a script needs, from Debian, conda-forge or PyPI. Part of helpers.sh.

cmake_finds() {
  local scratch status=0
  scratch=$(mktemp -d)
  cmake -S "$POSENC_ROOT/cmake/probe" -B "$scratch" -G Ninja -DPACKAGE="$1" &>/dev/null || status=1
  rm -rf "$scratch"
  return "$status"
}

# have_package DEBIAN_NAME: a copy that came from somewhere other than apt counts too.
have_package() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]] &&
    return
  case $1 in
    g++) have_command "${CXX:-c++}" ;;
    ninja-build) have_command ninja ;;
    libeigen3-dev) cmake_finds Eigen3 ;;
    libgtest-dev | libgmock-dev) cmake_finds GTest ;;
    libbenchmark-dev) cmake_finds benchmark ;;
    libcli11-dev) cmake_finds CLI11 ;;
    nlohmann-json3-dev) cmake_finds nlohmann_json ;;
    *) have_command "$1" ;;
  esac
}

# need_packages DEBIAN_NAME...: installs those that are missing, or names them and stops.
need_packages() {
  # Scripts that run side by side take turns, and so never see a package that is half installed.
  {
    if have_command flock; then flock 9; fi
    install_missing "$@" 9<&-
  } 9<"${BASH_SOURCE[0]}"
}

install_missing() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
  for package; do have_package "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0

  have_command apt-get ||
    die "install your system's equivalents of these Debian packages, then run this again: ${missing[*]}"
  local by_hand="as root, run: apt-get install ${missing[*]}"
  if [[ $(id -u) != 0 ]]; then
    have_command sudo || die "packages are missing and there is no sudo; $by_hand"
    apt=(sudo "${apt[@]}")
  fi

  say "installing with apt-get: ${missing[*]}"
  # One unreachable source fails the update, yet the others may have all that is needed.
  quietly "${apt[@]}" update || say "could not refresh every package list; trying with those at hand"
  quietly "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" ||
    die "the installation failed; $by_hand"
}

# need_toolchain [DEBIAN_NAME...]: what every build needs, and the packages named.
need_toolchain() { need_packages g++ cmake ninja-build libeigen3-dev "$@"; }

# need_conda_env NAME SPEC...: makes $POSENC_CACHE/NAME hold these conda-forge packages.
need_conda_env() {
  local prefix=$POSENC_CACHE/$1 action=create
  shift
  # Written last, so that an interrupted installation or a changed list is taken up again.
  local receipt=$prefix/posenc-specs
  [[ -f $receipt && $(<"$receipt") == "$*" ]] && return

  have_command micromamba ||
    die "install micromamba (see mamba.readthedocs.io), which gets these from conda-forge: $*"
  [[ -d $prefix/conda-meta ]] && action=install
  say "installing from conda-forge into $prefix: $*"
  micromamba "$action" --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
    die "could not install from conda-forge: $*"
  printf '%s\n' "$*" >"$receipt"
}

# need_pypi_env NAME SPEC...: makes $POSENC_CACHE/NAME a Python with these packages from PyPI.
need_pypi_env() {
  local prefix=$POSENC_CACHE/$1
  need_conda_env "$1" python=3.12 pip
  shift
  [[ -f $prefix/posenc-pypi && $(<"$prefix/posenc-pypi") == "$*" ]] && return
  quietly "$prefix/bin/python" -m pip install "$@" || die "could not install from PyPI: $*"
  printf '%s\n' "$*" >"$prefix/posenc-pypi"
}

# need_python: sets POSENC_PYTHON to a Python with torch, transformers, diffusers and matplotlib.
need_python() {
  if [[ -z ${POSENC_PYTHON:-} ]]; then
    need_conda_env python python=3.12 pytorch-cpu matplotlib-base pip
    POSENC_PYTHON=$POSENC_CACHE/python/bin/python
    # PyPI has a newer transformers than conda-forge. llama.cpp's converter needs sentencepiece.
    quietly "$POSENC_PYTHON" -m pip install transformers==5.27.1 diffusers==0.43.0 \
      sentencepiece==0.2.3 || die "could not install transformers and diffusers from PyPI"
  fi
  export POSENC_PYTHON
}

# need_peers: sets POSENC_PEERS to a prefix with ggml and ONNX Runtime, for the benchmark.
need_peers() {
  need_conda_env peers 'llama.cpp=9222=cpu*' 'onnxruntime-cpp=1.24.2=*cpu'
  export POSENC_PEERS=$POSENC_CACHE/peers
}

# need_nvcc: sets the array POSENC_NVCC to a command that compiles CUDA C++20 with Eigen.
need_nvcc() {
  local nvcc=nvcc
  if ! have_command nvcc; then
    need_conda_env cuda cuda-nvcc=13.2.51
    nvcc=$POSENC_CACHE/cuda/bin/nvcc
  fi
  # Eigen's own device functions need the one option, and draw the warning that is switched off.
  # shellcheck disable=SC2034 # the caller uses it
  POSENC_NVCC=("$nvcc" -std=c++20 --expt-relaxed-constexpr --diag-suppress 20012)
}

eigen_include() { pkg-config --cflags-only-I eigen3 | sed 's/^-I//; s/ *$//'; }
