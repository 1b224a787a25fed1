posenc_add_program(posenc_diagnose_tests GTEST diagnose_test.cpp)
if(POSENC_BUILD_CLI)
  target_sources(posenc_diagnose_tests PRIVATE command_test.cpp)
  target_compile_definitions(posenc_diagnose_tests PRIVATE POSENC_COMMAND="$<TARGET_FILE:posenc_cli>")
  # Only the link waits for the command, so the two compile side by side.
  set_target_properties(posenc_diagnose_tests PROPERTIES LINK_DEPENDS $<TARGET_FILE:posenc_cli>)
endif()
posenc_compile_as_one_file(posenc_diagnose_tests)
add_test(NAME diagnose COMMAND posenc_diagnose_tests)
