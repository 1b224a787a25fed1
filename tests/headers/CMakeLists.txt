# Each header compiles alone, twice over, without a warning. The matrix row `header-only` checks the
# public ones, and `private-headers` the rest, which takes minutes.
set(include_dir "${PROJECT_SOURCE_DIR}/include")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${include_dir}" "${include_dir}/*.hpp")

add_library(posenc_headers OBJECT EXCLUDE_FROM_ALL)
add_library(posenc_private_headers OBJECT EXCLUDE_FROM_ALL)
foreach(target posenc_headers posenc_private_headers)
  target_link_libraries(${target} PRIVATE posenc::hf_config posenc_precompiled_eigen_flags)
  target_precompile_headers(${target} REUSE_FROM posenc_precompiled_eigen)
endforeach()

foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT "${header}.cpp" CONTENT "#include <${header}>\n#include <${header}>\n")
  set(target posenc_headers)
  if(header MATCHES "^posenc/detail/")
    set(target posenc_private_headers)
  endif()
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
endforeach()
