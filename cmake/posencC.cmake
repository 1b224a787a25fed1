# Defines posenc::c, the library behind <posenc/posenc.h>, for the source tree and for an installed
# package alike. posenc ships no binary, so the consumer's own build compiles it, and only if
# something links it. It is static unless BUILD_SHARED_LIBS is on.
function(posenc_add_c_library include_dir)
  add_library(posenc_c EXCLUDE_FROM_ALL "${include_dir}/posenc/c/posenc.cpp")
  add_library(posenc::c ALIAS posenc_c)
  set_target_properties(
    posenc_c PROPERTIES LINKER_LANGUAGE CXX POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                        WINDOWS_EXPORT_ALL_SYMBOLS ON EXPORT_COMPILE_COMMANDS OFF)
  # The C interface only grows, and its structs keep their size, so every release has this soname.
  set_target_properties(posenc_c PROPERTIES SOVERSION 0)
  target_include_directories(posenc_c INTERFACE "$<BUILD_INTERFACE:${include_dir}>")
  # Private, so that neither Eigen nor C++20 reaches the consumer.
  target_link_libraries(posenc_c PRIVATE posenc::posenc)
  if(TARGET nlohmann_json::nlohmann_json AND NOT "${nlohmann_json_VERSION}" MATCHES "^3\\.[0-8]\\.")
    target_link_libraries(posenc_c PRIVATE nlohmann_json::nlohmann_json)
  else()
    target_compile_definitions(posenc_c PRIVATE POSENC_C_WITHOUT_JSON)
  endif()
  # It needs exceptions even in an engine that has them off. With no build type and no level of the
  # consumer's own, it would not be optimised.
  set(options -fexceptions)
  if(NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    list(APPEND options $<$<CONFIG:>:-O2>)
  endif()
  if(NOT MSVC)
    target_compile_options(posenc_c PRIVATE ${options})
  endif()
endfunction()
