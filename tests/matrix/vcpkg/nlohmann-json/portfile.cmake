# Installs nothing, so that the system's copy is found and the check needs no download.
set(VCPKG_POLICY_EMPTY_PACKAGE enabled)
