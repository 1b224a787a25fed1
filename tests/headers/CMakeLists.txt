# Each header compiles alone, twice over, without a warning.
set(include_dir "${PROJECT_SOURCE_DIR}/include")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${include_dir}" "${include_dir}/*.hpp")

add_library(posenc_headers OBJECT)
target_link_libraries(posenc_headers PRIVATE
                      posenc::hf_config posenc_warnings $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT "${header}.cpp" CONTENT "#include <${header}>\n#include <${header}>\n")
  target_sources(posenc_headers PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
endforeach()
