// The release of posenc. CMake and the Conan recipe read it from here.
#pragma once

// Macros, so that `#if` can test them.
#define POSENC_VERSION_MAJOR 0
#define POSENC_VERSION_MINOR 1
#define POSENC_VERSION_PATCH 0
