add_executable(posenc_config_tests
               files_test.cpp inspect_test.cpp limits_test.cpp model_test.cpp published_test.cpp
               refusals_test.cpp towers_test.cpp values_test.cpp)
target_include_directories(posenc_config_tests PRIVATE "${PROJECT_SOURCE_DIR}/examples/inspect")
target_link_libraries(posenc_config_tests PRIVATE
                      posenc::hf_config posenc_warnings GTest::gmock GTest::gtest_main Threads::Threads)
# The configs are small, so compiling is nearly all that takes time. As one file, the readers are
# compiled once.
posenc_compile_as_one_file(posenc_config_tests)
target_compile_options(posenc_config_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)
add_test(NAME config COMMAND posenc_config_tests)

if(NOT MSVC)
  add_test(NAME config.old_json
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -x c++
                   -I "${CMAKE_CURRENT_SOURCE_DIR}/old_json" -I "${PROJECT_SOURCE_DIR}/include"
                   "${PROJECT_SOURCE_DIR}/include/posenc/hf_config.hpp")
  set_tests_properties(config.old_json PROPERTIES
                       PASS_REGULAR_EXPRESSION "needs nlohmann/json 3.9 or later"
                       FAIL_REGULAR_EXPRESSION " error: .* error: ")
endif()
