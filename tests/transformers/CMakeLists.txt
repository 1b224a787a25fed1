add_executable(posenc_probe EXCLUDE_FROM_ALL probe.cpp)
target_link_libraries(posenc_probe PRIVATE posenc::hf_config posenc_warnings)
