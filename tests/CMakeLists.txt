find_package(GTest REQUIRED)
find_package(OpenMP COMPONENTS CXX)
include(GoogleTest)

set(test_data POSENC_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
add_compile_definitions(${test_data})

# posenc_precompile(NAME LIBRARIES HEADER...)
# The users of a precompiled header need its flags, so they link NAME_flags.
function(posenc_precompile name libraries)
  add_library(${name}_flags INTERFACE)
  target_link_libraries(${name}_flags INTERFACE ${libraries} posenc_warnings Threads::Threads)
  target_compile_definitions(${name}_flags INTERFACE ${test_data})
  target_compile_options(${name}_flags INTERFACE ${posenc_unoptimized})
  file(CONFIGURE OUTPUT "${name}.cpp" CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE ${name}_flags)
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

if(posenc_has_json)
  posenc_precompile(posenc_precompiled "posenc::compiled;GTest::gmock"
                    <posenc/posenc.hpp> <posenc/gguf.hpp> <posenc/hf_config.hpp> <nlohmann/json.hpp>
                    <gmock/gmock.h> <fstream> <random>)
endif()
# For code that must show that it includes the right headers of posenc.
posenc_precompile(posenc_precompiled_eigen "Eigen3::Eigen;$<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>"
                  <Eigen/Core>)

# Names in the unnamed namespaces of the target's files must then differ. .ci/lint reads the list,
# to check them as one file too.
function(posenc_compile_as_one_file target)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  get_target_property(sources ${target} SOURCES)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  list(TRANSFORM sources PREPEND "${folder}/")
  list(JOIN sources " " sources)
  file(APPEND "${PROJECT_BINARY_DIR}/as_one_file" "${sources}\n")
endfunction()
file(WRITE "${PROJECT_BINARY_DIR}/as_one_file" "")

add_subdirectory(unit)
if(posenc_has_json)
  add_subdirectory(c)
  add_subdirectory(clients)
  add_subdirectory(config)
  add_subdirectory(diagnose)
  add_subdirectory(gguf)
  add_subdirectory(transformers)
  add_subdirectory(softmax)
  add_subdirectory(models)
  add_subdirectory(multimodal)
  add_subdirectory(headers)
  add_subdirectory(misuse)
  add_subdirectory(snippets)
  add_subdirectory(package)

  if(NOT POSENC_BUILD_EXAMPLES)
    add_subdirectory("${PROJECT_SOURCE_DIR}/examples/tour" tour)
  endif()
  add_test(NAME tour COMMAND posenc_tour)
endif()
