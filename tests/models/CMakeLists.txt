if(NOT TARGET nlohmann_json::nlohmann_json)
  return()
endif()

include_directories("${PROJECT_SOURCE_DIR}/examples/decoder")

add_executable(posenc_decoder_tests decoder_test.cpp)
target_link_libraries(posenc_decoder_tests PRIVATE
                      posenc::hf_config posenc_warnings GTest::gmock GTest::gtest_main)
# The models are tiny, so compiling is all that takes time.
target_compile_options(posenc_decoder_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)
gtest_discover_tests(posenc_decoder_tests TEST_PREFIX decoder. DISCOVERY_MODE PRE_TEST)

add_executable(posenc_tables EXCLUDE_FROM_ALL tables.cpp)
target_link_libraries(posenc_tables PRIVATE posenc::hf_config posenc_warnings)
