# Every cpp block of the README and the docs is compiled. A block with `int main` is a program, and
# is run. Any other is the body of a function; those share one source file, to parse Eigen once.
include(Markdown.cmake)

file(GLOB pages CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

link_libraries(posenc::hf_config Threads::Threads $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
add_compile_options($<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)

# Leaves an unchanged file untouched, so that editing prose rebuilds nothing.
function(posenc_write_source name text)
  file(CONFIGURE OUTPUT "${name}.cpp" CONTENT "@text@" @ONLY)
endfunction()

set(include_line "#include *[<\"][^>\"]*[>\"]")
set(implied_includes "#include <posenc/posenc.hpp>\n#include <vector>")
set(includes "${implied_includes}")
set(functions "")

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  posenc_read_cpp_blocks("${page}" block)
  if(block_count EQUAL 0)
    continue()
  endif()

  foreach(n RANGE 1 ${block_count})
    string(MAKE_C_IDENTIFIER "${stem}_${n}" name)
    set(code "#line ${block_line_${n}} \"${page}\"\n${block_code_${n}}")
    if(code MATCHES "int main *\\(")
      # A program that shows its includes must show them all.
      if(NOT code MATCHES "${include_line}")
        string(PREPEND code "${implied_includes}\n")
      endif()
      posenc_write_source(${name} "${code}")
      add_executable(posenc_snippet_${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
      add_test(NAME snippets.${name} COMMAND posenc_snippet_${name})
    else()
      string(REGEX MATCHALL "${include_line}" hoisted "${code}")
      list(APPEND includes ${hoisted})
      string(REGEX REPLACE "${include_line}" "" code "${code}")
      string(APPEND functions "\nvoid snippet_${name}() {\n${code}}\n")
    endif()
  endforeach()
endforeach()

list(REMOVE_DUPLICATES includes)
list(JOIN includes "\n" includes)
posenc_write_source(fragments "${includes}\n${functions}")
add_library(posenc_snippets OBJECT "${CMAKE_CURRENT_BINARY_DIR}/fragments.cpp")
