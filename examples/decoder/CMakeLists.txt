add_executable(posenc_decoder main.cpp)
target_link_libraries(posenc_decoder PRIVATE posenc::hf_config posenc_warnings)

# posenc picks its instruction set at run time, but Eigen's matrix products follow the flags.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native POSENC_HAS_MARCH_NATIVE)
if(POSENC_HAS_MARCH_NATIVE)
  target_compile_options(posenc_decoder PRIVATE -march=native)
  # g++ 12 warns about its own AVX-512 headers.
  target_compile_options(posenc_decoder PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
endif()
