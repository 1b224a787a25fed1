# Every cpp block of the README and the docs is compiled. A block with `int main` is a program, and
# is run; so is such a block in C. Any other cpp block is the body of a function, and those share
# one source file, to parse Eigen once.
include(Markdown.cmake)

file(GLOB pages CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

function(posenc_use_cpp target)
  target_link_libraries(${target} PRIVATE posenc::compiled posenc_precompiled_eigen_flags)
  target_precompile_headers(${target} REUSE_FROM posenc_precompiled_eigen)
  # The docs show names and values that a short block has no use for.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-w>)
endfunction()

# The programs run in this folder, and find the model file that the README tells its reader to copy.
configure_file("${PROJECT_SOURCE_DIR}/tests/data/gguf/llama31.gguf" model.gguf COPYONLY)

# Leaves an unchanged file untouched, so that editing prose rebuilds nothing.
function(posenc_write_source file text)
  file(CONFIGURE OUTPUT "${file}" CONTENT "@text@" @ONLY)
endfunction()

function(posenc_add_snippet name extension code)
  posenc_write_source(${name}.${extension} "${code}")
  add_executable(posenc_snippet_${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.${extension}")
  add_test(NAME snippets.${name} COMMAND posenc_snippet_${name})
endfunction()

set(main_function "int main *\\(")
set(include_line "#include *[<\"][^>\"]*[>\"]")
set(implied_includes "#include <posenc/posenc.hpp>\n#include <vector>")
set(includes "${implied_includes}")
set(functions "")

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  string(MAKE_C_IDENTIFIER "${stem}" stem)

  posenc_read_blocks("${page}" c block)
  if(block_count GREATER 0)
    foreach(n RANGE 1 ${block_count})
      if(block_code_${n} MATCHES "${main_function}")
        posenc_add_snippet(${stem}_c_${n} c "${block_code_${n}}")
        target_link_libraries(posenc_snippet_${stem}_c_${n} PRIVATE posenc::c)
      endif()
    endforeach()
  endif()

  posenc_read_blocks("${page}" cpp block)
  if(block_count EQUAL 0)
    continue()
  endif()

  foreach(n RANGE 1 ${block_count})
    set(code "${block_code_${n}}")
    if(code MATCHES "${main_function}")
      # A program that shows its includes must show them all.
      if(NOT code MATCHES "${include_line}")
        string(PREPEND code "${implied_includes}\n")
      endif()
      posenc_add_snippet(${stem}_${n} cpp "${code}")
      posenc_use_cpp(posenc_snippet_${stem}_${n})
    else()
      string(REGEX MATCHALL "${include_line}" hoisted "${code}")
      list(APPEND includes ${hoisted})
      string(REGEX REPLACE "${include_line}" "" code "${code}")
      string(APPEND functions "\nvoid snippet_${stem}_${n}() {\n${code}}\n")
    endif()
  endforeach()
endforeach()

# The pages say what these programs print.
set_tests_properties(snippets.README_3 PROPERTIES PASS_REGULAR_EXPRESSION
                     "^the kernel's base is 10000, not 500000")
set_tests_properties(snippets.engine_c_1 PROPERTIES PASS_REGULAR_EXPRESSION "^0\\.562379")

list(REMOVE_DUPLICATES includes)
list(JOIN includes "\n" includes)
posenc_write_source(fragments.cpp "${includes}\n${functions}")
add_library(posenc_snippets OBJECT "${CMAKE_CURRENT_BINARY_DIR}/fragments.cpp")
posenc_use_cpp(posenc_snippets)
