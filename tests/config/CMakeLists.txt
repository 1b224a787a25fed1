add_executable(posenc_config_tests files_test.cpp limits_test.cpp refusals_test.cpp values_test.cpp)
target_link_libraries(posenc_config_tests PRIVATE posenc::hf_config posenc_warnings GTest::gtest_main)
add_test(NAME config COMMAND posenc_config_tests)
