# Sets posenc_version from version.hpp, the one place where it is written.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../include/posenc/version.hpp" posenc_version
     REGEX "^#define POSENC_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM posenc_version REPLACE "^.* " "")
list(JOIN posenc_version "." posenc_version)
