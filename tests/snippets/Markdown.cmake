# Reads code out of Markdown. The text stays in quoted strings throughout, because a CMake list
# would split it at every semicolon.

# Sets <prefix>_count, and <prefix>_code_N for the Nth block in this language, from 1. Each starts
# with a #line directive, so that the compiler's messages point into the page.
function(posenc_read_blocks page language prefix)
  file(READ "${page}" text)
  set(count 0)
  set(line 1)
  set(fence "```${language}\n")
  string(LENGTH "${fence}" fence_length)

  string(FIND "${text}" "${fence}" start)
  while(start GREATER_EQUAL 0)
    math(EXPR start "${start} + ${fence_length}")
    string(SUBSTRING "${text}" 0 ${start} passed)
    string(SUBSTRING "${text}" ${start} -1 text)
    string(REGEX REPLACE "[^\n]" "" newlines "${passed}")
    string(LENGTH "${newlines}" lines_passed)
    math(EXPR line "${line} + ${lines_passed}")

    string(FIND "${text}" "```" length)
    if(length LESS 0)
      message(FATAL_ERROR "${page}:${line}: this code block is never closed")
    endif()
    string(SUBSTRING "${text}" 0 ${length} code)

    math(EXPR count "${count} + 1")
    set(${prefix}_code_${count} "#line ${line} \"${page}\"\n${code}" PARENT_SCOPE)
    string(FIND "${text}" "${fence}" start)
  endwhile()
  set(${prefix}_count ${count} PARENT_SCOPE)
endfunction()
