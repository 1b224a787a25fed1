add_executable(posenc_inspect main.cpp)
target_link_libraries(posenc_inspect PRIVATE posenc::hf_config posenc_warnings)
