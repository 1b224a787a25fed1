add_executable(posenc_figures numbers.cpp)
target_link_libraries(posenc_figures PRIVATE posenc::posenc posenc_warnings)
