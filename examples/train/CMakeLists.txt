add_executable(posenc_train main.cpp)
target_link_libraries(posenc_train PRIVATE posenc::posenc posenc_warnings)
