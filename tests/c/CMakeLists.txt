add_executable(posenc_c_tests encoders_test.cpp models_test.cpp)
target_link_libraries(posenc_c_tests PRIVATE posenc::c posenc::posenc posenc_warnings GTest::gtest_main Threads::Threads)
# Only the library's speed matters.
target_compile_options(posenc_c_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)
add_test(NAME c COMMAND posenc_c_tests --gtest_brief=1)

add_executable(posenc_c_example "${PROJECT_SOURCE_DIR}/examples/paged_cache/paged_cache.c")
target_link_libraries(posenc_c_example PRIVATE posenc::c posenc_warnings)
add_test(NAME c.example COMMAND posenc_c_example)
# cos(1000) is 0.562379, and the nearest half is 0.5625.
set_tests_properties(c.example PROPERTIES PASS_REGULAR_EXPRESSION "1000: query starts  0.562379, slot 40 .* 3880")
