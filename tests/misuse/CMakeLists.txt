# Misuse must fail to compile, and say why. The control is the same file with no mistake switched
# on; it is part of the ordinary build.
link_libraries(posenc::compiled posenc_warnings)

add_library(posenc_misuse_control OBJECT misuse.cpp)
posenc_compile_quickly(posenc_misuse_control)

# One run of the compiler makes every mistake, and each test looks in its output for one message.
add_library(posenc_misuse OBJECT EXCLUDE_FROM_ALL misuse.cpp)
target_compile_definitions(posenc_misuse PRIVATE MISTAKES)
posenc_compile_quickly(posenc_misuse)
set_target_properties(posenc_misuse PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME misuse.compile COMMAND sh -c "! \"$@\" >errors 2>&1" sh
                                     "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --target posenc_misuse)
set_tests_properties(misuse.compile PROPERTIES FIXTURES_SETUP misuse_errors)

function(posenc_expect_error mistake message)
  add_test(NAME misuse.${mistake} COMMAND "${CMAKE_COMMAND}" -E cat errors)
  set_tests_properties(misuse.${mistake} PROPERTIES FIXTURES_REQUIRED misuse_errors
                       PASS_REGULAR_EXPRESSION "${message}")
endfunction()

posenc_expect_error(const_matrix "pass a mutable matrix")
posenc_expect_error(no_direct_access "pass an Eigen matrix with direct access")
posenc_expect_error(wrong_matrix_scalar "pass a matrix of the encoder's scalar type")
posenc_expect_error(wrong_encoder_scalar "RoPE<int>.*the scalar must be float, double")
posenc_expect_error(integer_as_positions "pass posenc::starting_at")
posenc_expect_error(matrix_as_positions "pass posenc::on_axes")
posenc_expect_error(misspelt_hook "an encoder needs a Scalar")
posenc_expect_error(span_of_temporary "the span would outlive this temporary")
posenc_expect_error(view_of_temporary "view would outlive this temporary")
posenc_expect_error(const_tensor "pass a tensor of mutable data")
posenc_expect_error(unnamed_format "name the format of this pointer's elements")
posenc_expect_error(wrong_format "cannot have the format that is named")
posenc_expect_error(unnamed_sizes "name the sizes")
posenc_expect_error(no_pairing "Pairing pairing")
