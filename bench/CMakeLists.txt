find_package(benchmark REQUIRED)
find_package(Threads REQUIRED)

set(POSENC_BENCH_PEERS "" CACHE PATH "A prefix that holds ONNX Runtime and ggml's headers")
set(POSENC_BENCH_GGML "" CACHE PATH "A build of ggml for this CPU, to time beside ONNX Runtime")

add_library(posenc_contenders STATIC ours.cpp tables.cpp native.cpp floors.cpp)
set(native_flags -O3 -march=native)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND native_flags -mprefer-vector-width=512)
  # A cap on posenc's instruction set is only fair against loops with the same one.
  if("$ENV{POSENC_MAX_INSTRUCTION_SET}" STREQUAL "avx2")
    list(APPEND native_flags -mno-avx512f)
  endif()
endif()
set_source_files_properties(native.cpp floors.cpp PROPERTIES COMPILE_OPTIONS "${native_flags}")
target_link_libraries(posenc_contenders
                      PUBLIC posenc::posenc posenc_warnings benchmark::benchmark Threads::Threads)

if(POSENC_BENCH_PEERS)
  target_sources(posenc_contenders PRIVATE peers/ggml.cpp peers/onnx_runtime.cpp)
  target_compile_definitions(posenc_contenders PUBLIC POSENC_BENCH_PEERS)
  target_include_directories(
    posenc_contenders SYSTEM PRIVATE "${POSENC_BENCH_GGML}/include" "${POSENC_BENCH_PEERS}/include"
                                     "${POSENC_BENCH_PEERS}/include/onnxruntime/core/session")
  foreach(library cpu base)
    target_link_libraries(posenc_contenders PUBLIC "${POSENC_BENCH_GGML}/ggml/src/libggml-${library}.a")
  endforeach()
  # ONNX Runtime was built against its prefix's C++ runtime, which is newer than the system's.
  foreach(library onnxruntime.so stdc++.so.6)
    target_link_libraries(posenc_contenders PUBLIC "${POSENC_BENCH_PEERS}/lib/lib${library}")
  endforeach()
endif()

foreach(program speed accuracy)
  add_executable(posenc_${program} ${program}.cpp)
  target_link_libraries(posenc_${program} PRIVATE posenc_contenders)
endforeach()

set(includes "$<TARGET_PROPERTY:posenc_speed,INCLUDE_DIRECTORIES>")
file(GENERATE OUTPUT compile_command
     CONTENT "${CMAKE_CXX_COMPILER}\n-std=c++20\n-O2\n-I$<JOIN:${includes},\n-I>\n")
