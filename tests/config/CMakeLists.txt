posenc_add_program(posenc_config_tests GTEST
                   files_test.cpp limits_test.cpp model_test.cpp published_test.cpp
                   refusals_test.cpp towers_test.cpp unapplied_test.cpp values_test.cpp)
posenc_compile_as_one_file(posenc_config_tests)
add_test(NAME config COMMAND posenc_config_tests)
set_tests_properties(config PROPERTIES COST 5)

if(NOT MSVC)
  add_test(NAME config.old_json
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -x c++
                   -I "${CMAKE_CURRENT_SOURCE_DIR}/old_json" -I "${PROJECT_SOURCE_DIR}/include"
                   "${PROJECT_SOURCE_DIR}/include/posenc/hf_config.hpp")
  set_tests_properties(config.old_json PROPERTIES
                       PASS_REGULAR_EXPRESSION "needs nlohmann/json 3.9 or later"
                       FAIL_REGULAR_EXPRESSION " error: .* error: ")
endif()
