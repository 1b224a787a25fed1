# What every toolchain and flag must pass. It needs only Eigen and GoogleTest.
add_library(
  posenc_core_test_objects OBJECT
  support/main.cpp support/allocations.cpp support/reference.cpp
  exactness_test.cpp property_test.cpp refusal_test.cpp released_bits_test.cpp
  threads_test.cpp)
set_source_files_properties(support/reference.cpp PROPERTIES COMPILE_OPTIONS -fno-fast-math)
target_link_libraries(posenc_core_test_objects
                      PUBLIC posenc::posenc posenc_warnings GTest::gtest Threads::Threads)
if(TARGET OpenMP::OpenMP_CXX)
  target_link_libraries(posenc_core_test_objects PUBLIC OpenMP::OpenMP_CXX)
endif()

add_executable(posenc_core_tests EXCLUDE_FROM_ALL)
target_link_libraries(posenc_core_tests PRIVATE posenc_core_test_objects)

if(TARGET nlohmann_json::nlohmann_json)
  add_executable(
    posenc_tests
    attention_test.cpp bias_test.cpp embeddings_test.cpp positions_test.cpp recorded_test.cpp
    rope_test.cpp scaling_test.cpp serving_test.cpp)
  target_link_libraries(posenc_tests PRIVATE posenc_core_test_objects nlohmann_json::nlohmann_json)
  add_test(NAME unit COMMAND posenc_tests --gtest_brief=1)
endif()
