if(NOT TARGET nlohmann_json::nlohmann_json)
  return()
endif()

# A topic is TOPIC.cpp, with posenc's side of each model, and TOPIC.py, with the model's own code.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM topic)
  add_executable(posenc_multimodal_${topic} ${source})
  target_link_libraries(posenc_multimodal_${topic} PRIVATE posenc::hf_config posenc_warnings)
  # The inputs are small, so compiling is all that takes time.
  target_compile_options(posenc_multimodal_${topic} PRIVATE
                         $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)
  add_test(NAME multimodal.${topic}
           COMMAND posenc_multimodal_${topic} "${PROJECT_SOURCE_DIR}/tests/data/multimodal/${topic}.jsonl")
endforeach()
