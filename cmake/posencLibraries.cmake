# Defines posenc::compiled and posenc::c, for the source tree and for an installed package alike.
# posenc ships no binary, so the consumer's own build compiles each, and only if something links it.

function(posenc_add_library name)
  add_library(posenc_${name} ${ARGN})
  add_library(posenc::${name} ALIAS posenc_${name})
  set_target_properties(posenc_${name} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF
                                                  LINKER_LANGUAGE CXX POSITION_INDEPENDENT_CODE ON)
  # Conan's posenc::posenc does not ask for a language standard.
  target_compile_features(posenc_${name} PRIVATE cxx_std_20)
  # With no build type and no level of the consumer's own, it would not be optimised.
  if(NOT MSVC AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    target_compile_options(posenc_${name} PRIVATE $<$<CONFIG:>:-O2>)
  endif()
endfunction()

function(posenc_add_libraries include_dir)
  # Always static, since the C++ interface has no stable ABI.
  posenc_add_library(compiled STATIC "${include_dir}/posenc/compiled/encoders.cpp"
                                     "${include_dir}/posenc/compiled/readers.cpp")
  target_compile_definitions(posenc_compiled PUBLIC POSENC_COMPILED)
  target_link_libraries(posenc_compiled PUBLIC posenc::posenc)

  # Static unless BUILD_SHARED_LIBS is on. A new minor version may change what a call means, which
  # no loader can see, so the soname changes with it.
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" soversion "${posenc_VERSION}")
  posenc_add_library(c "${include_dir}/posenc/c/posenc.cpp")
  set_target_properties(posenc_c PROPERTIES CXX_VISIBILITY_PRESET hidden SOVERSION "${soversion}"
                                            WINDOWS_EXPORT_ALL_SYMBOLS ON)
  target_include_directories(posenc_c INTERFACE "$<BUILD_INTERFACE:${include_dir}>")
  # Private, so that neither Eigen nor C++20 reaches the consumer.
  target_link_libraries(posenc_c PRIVATE posenc::posenc)
  # It needs exceptions even in an engine that has them off.
  if(NOT MSVC)
    target_compile_options(posenc_c PRIVATE -fexceptions)
  endif()

  if(posenc_has_json)
    target_link_libraries(posenc_compiled PUBLIC nlohmann_json::nlohmann_json)
    target_link_libraries(posenc_c PRIVATE nlohmann_json::nlohmann_json)
  else()
    target_compile_definitions(posenc_compiled PRIVATE POSENC_DETAIL_WITHOUT_JSON)
    target_compile_definitions(posenc_c PRIVATE POSENC_C_WITHOUT_JSON)
  endif()
endfunction()
