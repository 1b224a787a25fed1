// Stands in for a release of nlohmann/json that is too old.
#pragma once

#define NLOHMANN_JSON_VERSION_MAJOR 3
#define NLOHMANN_JSON_VERSION_MINOR 8
