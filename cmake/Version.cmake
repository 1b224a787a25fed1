# Sets posenc_VERSION from version.hpp, the one place where it is written. It is not given to
# project(), which would also make it the version of a parent that has none.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../include/posenc/version.hpp" posenc_VERSION
     REGEX "^#define POSENC_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM posenc_VERSION REPLACE "^.* " "")
list(JOIN posenc_VERSION "." posenc_VERSION)
