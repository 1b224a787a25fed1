# shellcheck shell=bash
# One function a row. Requirements that do not mask each other share a row, since compiling is
# nearly all of the cost. The default suite already covers g++ 12, Eigen 3.4.0, C++20 and -O2.
# shellcheck source=tests/matrix/steps.sh
source "$POSENC_ROOT/tests/matrix/steps.sh"

matrix=$POSENC_ROOT/tests/matrix
portable=$matrix/portable/main.cpp

row_gcc_latest() {
  need_conda_env gcc gxx_linux-64=16.2.0
  need_conda_env eigen5 eigen=5.0.1
  cxx=$POSENC_CACHE/gcc/bin/x86_64-conda-linux-gnu-g++
  core_tests "-O2 -march=native" -DCMAKE_CXX_STANDARD=23 \
    -DEigen3_DIR="$POSENC_CACHE/eigen5/share/eigen3/cmake"
}

row_clang_latest() {
  need_packages clang-22 libc++-22-dev libc++abi-22-dev
  cxx=clang++-22 abi_flags=-stdlib=libc++
  # Static, because Debian 12 pairs these headers with an older shared libc++.
  core_tests "-O2 -DEIGEN_DEFAULT_TO_ROW_MAJOR" -DCMAKE_CXX_STANDARD=23 \
    -DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++
}

# As in older releases of Xcode. Debian's builds of libc++ cannot be installed side by side.
row_clang_old_libcxx() {
  local version libcxx
  need_packages nlohmann-json3-dev
  for version in 14 15 16; do
    need_packages "clang-$version"
    # Later builds of the package leave out the headers.
    need_conda_env "libcxx$version" "libcxx=$version=*_0"
    cxx=clang++-$version libcxx=$POSENC_CACHE/libcxx$version
    compile -nostdinc++ -isystem "$libcxx/include/c++/v1" "$matrix/portable/readers.cpp" \
      -nostdlib++ -L "$libcxx/lib" -lc++ -lc++abi -Wl,-rpath,"$libcxx/lib" -o readers
    ./readers "$POSENC_ROOT/tests/data/gguf/llama31.gguf"
  done
}

row_clang_fast_math() {
  need_packages clang-14
  cxx=clang++-14
  # The tests' reference opts out with -fno-fast-math, which clang would warn about.
  core_tests "-O2 -ffast-math -Wno-overriding-t-option"
}

row_gcc_fast_math() { core_tests "-O2 -ffast-math"; }

row_unoptimized() { core_tests "-O0 -DEIGEN_DONT_VECTORIZE"; }

row_narrow_index() {
  need_packages clang-14
  cxx=clang++-14
  compile -O1 -DEIGEN_DEFAULT_DENSE_INDEX_TYPE=int -Wno-conversion "$portable" -o program
  run_portable ./program
}

row_emulated_avx512() {
  need_conda_env simde simde=0.8.2
  build_tests posenc_kernel_tests "-O1 -mavx2 -mfma -mf16c -Wno-psabi \
    -isystem $POSENC_CACHE/simde/include -include $matrix/simde/emulated_avx512.hpp" \
    -DPOSENC_TEST_HEADER_ONLY=ON
  # Emulation has an appetite for stack of its own.
  run_tests tests/unit/posenc_kernel_tests --gtest_filter='-*BoundedStack' --posenc_best_only
  expect_instruction_set avx512
}

build_with_sanitizers() {
  need_packages nlohmann-json3-dev libdlpack-dev
  build_tests "$1" "-O0 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all" \
    "${@:2}"
}

row_asan_ubsan() {
  build_with_sanitizers "posenc_tests posenc_c_tests posenc_config_tests posenc_gguf_tests posenc_decoder_tests"
  run_tests_in_shards tests/unit/posenc_tests --posenc_best_only
  run_tests tests/c/posenc_c_tests
  run_tests_in_shards tests/config/posenc_config_tests
  run_tests tests/gguf/posenc_gguf_tests
  run_tests tests/models/posenc_decoder_tests
}

row_asan_ubsan_every_set() {
  # In that row's folder, so that nothing is built twice.
  mkdir -p ../asan-ubsan
  cd ../asan-ubsan || return
  build_with_sanitizers posenc_tests
  run_tests_in_shards tests/unit/posenc_tests
}

row_asan_ubsan_diagnose() {
  mkdir -p ../asan-ubsan
  cd ../asan-ubsan || return
  need_packages libcli11-dev
  build_with_sanitizers posenc_diagnose_tests -DPOSENC_BUILD_CLI=ON
  run_tests_in_shards tests/diagnose/posenc_diagnose_tests
}

row_tsan() {
  # g++ warns that TSan ignores the fences in Eigen's pool. That can add reports, but hide none.
  build_tests posenc_safety_tests "-O0 -g1 -fsanitize=thread -Wno-tsan" -DPOSENC_TEST_HEADER_ONLY=ON
  run_tests tests/unit/posenc_safety_tests --gtest_filter='Threads*'
}

row_nehalem() {
  need_packages qemu-user libgtest-dev libgmock-dev nlohmann-json3-dev libcli11-dev
  emulator=(qemu-x86_64 -cpu Nehalem)
  build_preset tests posenc_core_tests
  run_tests "$POSENC_BUILD_ROOT/tests/tests/unit/posenc_core_tests" --posenc_best_only
  expect_instruction_set sse2
}

row_aarch64() {
  use_qemu_for aarch64
  core_tests -O2
  expect_instruction_set neon
}

row_riscv64() {
  use_qemu_for riscv64
  core_tests -O2
  expect_instruction_set scalar
}

row_i686() {
  use_qemu_for i686 i386
  # An x86-64 kernel that can run it directly is ten times as fast.
  local libraries=/usr/i686-linux-gnu/lib
  if "$libraries/ld-linux.so.2" --version &>/dev/null; then
    emulator=("$libraries/ld-linux.so.2" --library-path "$libraries")
  fi
  core_tests -O2
  expect_instruction_set scalar
}

row_wasm32() {
  use_zig_for wasm32-wasi
  compile -O2 -fno-exceptions "$portable" -o program.wasm
  run_portable "$POSENC_CACHE/zig/bin/python" "$matrix/portable/run_wasm.py" program.wasm
}

row_macos_x86_64() { compile_only_for x86_64-macos; }
row_macos_aarch64() { compile_only_for aarch64-macos; }
row_windows_x86_64() { compile_only_for x86_64-windows-gnu; }
row_windows_aarch64() { compile_only_for aarch64-windows-gnu; }

row_clang_msvc_intrinsics() {
  need_packages clang-14 clang-22
  for cxx in clang++-14 clang++-22; do
    compile -O2 -S "$matrix/portable/msvc_intrinsics.cpp" -o kernels.s
    grep -q ymm kernels.s || die "$cxx left out AVX2"
    grep -q zmm kernels.s || die "$cxx left out AVX-512"
  done
}

row_nvcc() {
  need_nvcc
  "${POSENC_NVCC[@]}" -O2 -x cu -I "$POSENC_ROOT/include" -isystem "$(eigen_include)" "$portable" -o program
  run_portable ./program
}

row_dangling() {
  need_packages clang-14
  cxx=clang++-14
  compile -fsyntax-only -DDANGLING -Xclang -verify "$matrix/portable/dangling.cpp"
}

row_cxx17() {
  local header
  need_packages nlohmann-json3-dev
  for header in posenc.hpp gguf.hpp hf_config.hpp rope.hpp executors/eigen_thread_pool.hpp; do
    if compile -std=c++17 -fsyntax-only -include "posenc/$header" "$portable" 2>errors; then
      die "$header compiled as C++17"
    fi
    [[ $(grep -c 'error' errors) == 1 ]] || die "$header gave more than one error"
    grep 'error.*posenc needs C++20' errors
  done
}

row_mingw() {
  need_packages g++-mingw-w64-x86-64-posix wine wine64
  cxx=x86_64-w64-mingw32-g++-posix emulator=(env WINEPREFIX="$PWD/wine" WINEDEBUG=-all wine)
  target_system=(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64)
  compile -fsyntax-only -include windows.h "$POSENC_ROOT/tests/package/consumer.cpp"
  # Static, so that Wine has no DLLs to find; CMake would link OpenMP's all the same.
  core_tests -O2 -DCMAKE_EXE_LINKER_FLAGS=-static -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON
}

row_no_exceptions() {
  local status=0
  compile -O0 -fno-exceptions -fno-rtti "$matrix"/no_exceptions/*.cpp -o program
  ./program
  { ./program past-the-table; } 2>message || status=$?
  [[ $(kill -l "$status") == ABRT ]] || die "bad input ended with status $status, not an abort"
  grep 'posenc::LearnedPE.*8' message
}

row_mixed_flags() {
  local level
  # At -O0 nothing is inlined, so the linker's choice of copy reaches every function.
  compile -c "$matrix/mixed_flags/main.cpp" -o main.o
  for level in -O0 -O2; do
    compile "$level" -c "$matrix/mixed_flags/side.cpp" -o baseline.o
    compile "$level" -mavx2 -mfma -c "$matrix/mixed_flags/side.cpp" -o avx2.o
    "$cxx" baseline.o avx2.o main.o -o baseline-first
    "$cxx" avx2.o baseline.o main.o -o avx2-first
    ./baseline-first
    ./avx2-first
  done
}

# In the suite's folder, whose objects it shares.
row_header_only() {
  local unit=$POSENC_BUILD_ROOT/tests/tests/unit
  need_packages libgtest-dev libgmock-dev nlohmann-json3-dev libcli11-dev libdlpack-dev
  build_preset tests posenc_header_only_tests posenc_mixed_mode_tests posenc_headers
  run_tests "$unit/posenc_header_only_tests"
  run_tests "$unit/posenc_mixed_mode_tests" --posenc_best_only
}

row_private_headers() {
  need_packages nlohmann-json3-dev libdlpack-dev
  build_tests posenc_private_headers -O0
}

row_min_max_macros() {
  need_packages nlohmann-json3-dev libdlpack-dev
  # libstdc++ and Eigen's thread pool would undefine the macros, so they come first.
  {
    echo '#include <bits/stdc++.h>'
    echo '#include <unsupported/Eigen/CXX11/ThreadPool>'
    echo '#define min(a, b) (((a) < (b)) ? (a) : (b))'
    echo '#define max(a, b) (((a) > (b)) ? (a) : (b))'
    find "$POSENC_ROOT/include" -name '*.hpp' -printf '#include <%P>\n'
    echo 'static_assert(min(1, 2) + max(1, 2) == 3, "the macros are still defined");'
    # Nor may posenc leave behind a macro without its prefix.
    find "$POSENC_ROOT/include" -type f -exec sed -n -E '/POSENC_/!s/^# *define (\w+).*/\1/p' {} + |
      sed 's/.*/#ifdef &\n#error "posenc leaves & defined"\n#endif/'
  } >every_header.cpp
  compile -fopenmp -fsyntax-only every_header.cpp
}

row_conan() {
  local hf_config
  need_packages nlohmann-json3-dev
  need_conda_env conan conan=2.26.2
  PATH=$POSENC_CACHE/conan/bin:$PATH
  EIGEN_INCLUDE=$(eigen_include)
  export EIGEN_INCLUDE CONAN_HOME=$PWD/home
  local offline=(--no-remote --settings build_type=Debug
    --conf tools.cmake.cmaketoolchain:generator=Ninja --conf tools.build:jobs="$CMAKE_BUILD_PARALLEL_LEVEL")

  quietly conan profile detect --force
  quietly conan create "$matrix/conan/system_headers.py" --name eigen --version 3.4.0 "${offline[@]}"
  quietly conan create "$matrix/conan/system_headers.py" --name nlohmann_json --version 3.11.2 \
    "${offline[@]}"
  # Each of these also builds and runs cmake/test_package.
  for hf_config in False True; do
    quietly conan create "$POSENC_ROOT/cmake" "${offline[@]}" --settings compiler.cppstd=20 \
      --options "posenc/*:hf_config=$hf_config" --conf tools.cmake.cmake_layout:test_folder="$PWD/test"
  done

  # A project in C, whose profile has an older C++ for everything but posenc.
  quietly conan install --requires 'posenc/[*]' "${offline[@]}" --settings compiler.cppstd=11 \
    --settings 'posenc/*:compiler.cppstd=20' --generator CMakeDeps --generator CMakeToolchain \
    --output-folder c_only
  run_consumer c_only --toolchain "$PWD/c_only/conan_toolchain.cmake"
}

row_vcpkg() {
  need_packages nlohmann-json3-dev
  need_conda_env vcpkg vcpkg=2023.04.15
  export VCPKG_ROOT=$POSENC_CACHE/vcpkg/share/vcpkg VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_DISABLE_METRICS=1
  export VCPKG_MAX_CONCURRENCY=$CMAKE_BUILD_PARALLEL_LEVEL
  rm -rf installed
  quietly "$POSENC_CACHE/vcpkg/bin/vcpkg" install 'posenc[hf-config]' --no-downloads --binarysource=clear \
    --overlay-ports="$POSENC_ROOT/cmake/vcpkg" --overlay-ports="$matrix/vcpkg" --enforce-port-checks \
    --x-install-root=installed --x-buildtrees-root=buildtrees --x-packages-root=packages \
    --downloads-root=downloads

  local toolchain=(--toolchain "$VCPKG_ROOT/scripts/buildsystems/vcpkg.cmake" -DVCPKG_INSTALLED_DIR="$PWD/installed")
  run_consumer hf_config "${toolchain[@]}"
  run_consumer c_only "${toolchain[@]}" -DCMAKE_C_FLAGS=-DWITH_JSON
}

row_meson() {
  need_packages meson nlohmann-json3-dev
  rm -rf prefix consumer
  quietly cmake -S "$POSENC_ROOT" -B posenc -G Ninja
  quietly cmake --install posenc --prefix "$PWD/prefix"
  quietly meson setup consumer "$POSENC_ROOT/tests/package/meson" --pkg-config-path "$PWD/prefix/share/pkgconfig"
  ninja -C consumer -j "$CMAKE_BUILD_PARALLEL_LEVEL"
  meson test -C consumer --print-errorlogs
}
