# Programs that were written against a release must go on working; see ./run.
add_test(NAME compatibility.0.1.0 COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" 0.1.0)
set_property(TEST compatibility.0.1.0 PROPERTY ENVIRONMENT
             "CXX=${CMAKE_CXX_COMPILER}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
             "Eigen3_DIR=${Eigen3_DIR}" "nlohmann_json_DIR=${nlohmann_json_DIR}"
             CMAKE_BUILD_PARALLEL_LEVEL=1)
add_test(NAME compatibility.unedited COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/unedited")

# This only tells the linter how the files are compiled.
add_library(posenc_compatibility OBJECT EXCLUDE_FROM_ALL
            0.1.0/config.cpp 0.1.0/headers.cpp 0.1.0/model.cpp 0.1.0/rope.cpp)
target_link_libraries(posenc_compatibility PRIVATE posenc::hf_config posenc_warnings
                                                   $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
