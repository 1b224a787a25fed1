add_executable(posenc_paged_cache paged_cache.c)
target_link_libraries(posenc_paged_cache PRIVATE posenc::c posenc_warnings)
