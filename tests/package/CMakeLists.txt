# Each test builds a consumer from outside, as a user would; see ./check.
get_target_property(eigen_include Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)

foreach(way include_path pkg_config moved_install hf_config add_subdirectory fetch_content refusals
            versions compiled c_moved_install c_fetch_content)
  add_test(NAME package.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${way})
  set_property(TEST package.${way} PROPERTY ENVIRONMENT
               "CXX=${CMAKE_CXX_COMPILER}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
               "Eigen3_DIR=${Eigen3_DIR}" "EIGEN_INCLUDE=${eigen_include}"
               "nlohmann_json_DIR=${nlohmann_json_DIR}" "POSENC_VERSION=${posenc_VERSION}"
               "POSENC_COMPILED_LIBRARY=$<TARGET_FILE:posenc_compiled>")
endforeach()

# The longest go first, so that no core waits for them at the end.
set_tests_properties(package.compiled package.hf_config package.c_fetch_content PROPERTIES COST 10)

# This only tells the linter that the file is C.
add_library(posenc_c_consumer OBJECT EXCLUDE_FROM_ALL c_only/consumer.c)
target_link_libraries(posenc_c_consumer PRIVATE posenc::c posenc_warnings)
