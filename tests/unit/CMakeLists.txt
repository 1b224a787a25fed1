option(POSENC_TEST_HEADER_ONLY "Build the unit tests on the headers, and not on posenc::compiled" OFF)

add_library(posenc_test_support OBJECT support/main.cpp support/allocations.cpp support/reference.cpp)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS "${posenc_unoptimized}")
set_source_files_properties(support/reference.cpp PROPERTIES COMPILE_OPTIONS -fno-fast-math)
target_link_libraries(
  posenc_test_support PUBLIC posenc::posenc posenc_warnings GTest::gtest Threads::Threads
                             $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
if(NOT APPLE AND NOT MSVC)
  target_compile_definitions(posenc_test_support PUBLIC POSENC_WRAP_MALLOC)
  target_link_options(posenc_test_support PUBLIC "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc")
endif()

# The files of a group instantiate much the same templates, so each group is compiled as one file.
# Only a group whose own code does much arithmetic repays any optimisation.
function(posenc_test_group name level)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC posenc_test_support)
  posenc_compile_as_one_file(${name})
  if(NOT POSENC_TEST_HEADER_ONLY)
    target_link_libraries(${name} PUBLIC posenc::compiled)
    target_compile_options(${name} PRIVATE $<$<CONFIG:>:${level}>)
  endif()
endfunction()

posenc_test_group(
  posenc_kernel_group -Og
  exactness_test.cpp memory_test.cpp property_test.cpp released_bits_test.cpp
  relative_logits_test.cpp rounding_mode_test.cpp scheme_test.cpp table_options_test.cpp
  tensor_test.cpp window_bias_test.cpp)
posenc_test_group(
  posenc_safety_group -O0
  eigen_views_test.cpp limits_test.cpp ownership_test.cpp refusal_test.cpp still_channels_test.cpp
  threads_test.cpp layer_test.cpp)
# GNU mode is where __int128 is an integer, and so could be passed as a position.
set_target_properties(posenc_safety_group PROPERTIES CXX_EXTENSIONS ON)

# What every toolchain and flag must pass. It needs only Eigen and GoogleTest.
set(core_groups posenc_test_support posenc_kernel_group posenc_safety_group)
add_executable(posenc_core_tests EXCLUDE_FROM_ALL)
target_link_libraries(posenc_core_tests PRIVATE ${core_groups})

add_executable(posenc_kernel_tests EXCLUDE_FROM_ALL)
target_link_libraries(posenc_kernel_tests PRIVATE posenc_test_support posenc_kernel_group)

add_executable(posenc_safety_tests EXCLUDE_FROM_ALL)
target_link_libraries(posenc_safety_tests PRIVATE posenc_test_support posenc_safety_group)

# Both modes must match the same hashes. The matrix row `header-only` runs these two.
add_library(posenc_header_only_bits OBJECT EXCLUDE_FROM_ALL released_bits_test.cpp)
target_link_libraries(posenc_header_only_bits PUBLIC posenc_test_support)
set_target_properties(posenc_header_only_bits PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(posenc_header_only_tests EXCLUDE_FROM_ALL)
target_link_libraries(posenc_header_only_tests PRIVATE posenc_test_support posenc_header_only_bits)

# One program with a file of each mode.
add_executable(posenc_mixed_mode_tests EXCLUDE_FROM_ALL)
target_link_libraries(posenc_mixed_mode_tests PRIVATE
                      posenc_test_support posenc_header_only_bits posenc_safety_group)

if(posenc_has_json)
  posenc_test_group(
    posenc_encoder_group -O0
    attention_test.cpp axial_test.cpp bias_test.cpp embeddings_test.cpp generic_test.cpp grid_test.cpp
    positions_test.cpp recorded_test.cpp rope_test.cpp scaling_test.cpp serving_test.cpp
    tensor_sources_test.cpp)
  target_link_libraries(posenc_encoder_group PUBLIC nlohmann_json::nlohmann_json)
  add_executable(posenc_tests)
  target_link_libraries(posenc_tests PRIVATE ${core_groups} posenc_encoder_group)
  add_test(NAME unit COMMAND posenc_tests --gtest_brief=1)
  set_tests_properties(unit PROPERTIES COST 10)

  # The variable is read once, so each value takes a process of its own.
  function(posenc_expect_cap value output)
    add_test(NAME unit.cap_${value} COMMAND posenc_tests --gtest_filter=InstructionSet.*)
    set_tests_properties(unit.cap_${value} PROPERTIES
                         ENVIRONMENT POSENC_MAX_INSTRUCTION_SET=${value} PASS_REGULAR_EXPRESSION ${output})
  endfunction()
  posenc_expect_cap(scalar "^Chosen: scalar")
  posenc_expect_cap(avx3 "POSENC_MAX_INSTRUCTION_SET must be avx512, .* got \"avx3\"")
endif()
