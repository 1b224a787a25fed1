# Read by find_package(posenc). Defines posenc::posenc and posenc::hf_config; asking for the
# component hf_config makes a missing nlohmann/json an error here rather than where it is linked.
include("${CMAKE_CURRENT_LIST_DIR}/posencDependencies.cmake")

set(posenc_hf_config_FOUND FALSE)
if(TARGET nlohmann_json::nlohmann_json AND NOT "${nlohmann_json_VERSION}" MATCHES "^3\\.[0-8]\\.")
  set(posenc_hf_config_FOUND TRUE)
endif()

foreach(posenc_component IN LISTS posenc_FIND_COMPONENTS)
  if(posenc_FIND_REQUIRED_${posenc_component} AND NOT posenc_${posenc_component}_FOUND)
    string(APPEND posenc_dependency_error
           " The component ${posenc_component} is not available: posenc has one component, "
           "hf_config, which needs nlohmann/json 3.9 or later.")
  endif()
endforeach()

if(posenc_dependency_error)
  set(posenc_FOUND FALSE)
  string(STRIP "${posenc_dependency_error}" posenc_NOT_FOUND_MESSAGE)
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/posencTargets.cmake")
