# The library, its header, the benchmark, and the files for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(header "${OPWRIGHT_GENERATED}/include/cubutterfly/cubutterfly.h")
file(STRINGS "${header}" api_version REGEX "^#define CUBUTTERFLY_VERSION_")
list(TRANSFORM api_version REPLACE "^.* " "")
list(JOIN api_version "." api_version)

file(RELATIVE_PATH bin_to_lib "/${CMAKE_INSTALL_BINDIR}" "/${CMAKE_INSTALL_LIBDIR}")
set_target_properties(cubutterfly_plan_bench PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
set_target_properties(cubutterfly PROPERTIES EXPORT_NAME cuButterfly)
install(TARGETS cubutterfly EXPORT cuButterflyTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS cubutterfly_plan_bench)
install(FILES "${header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/cubutterfly")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cuButterfly")
install(EXPORT cuButterflyTargets NAMESPACE cuButterfly:: DESTINATION "${package_dir}")
write_basic_package_version_file(cuButterflyConfigVersion.cmake
  VERSION ${api_version} COMPATIBILITY SameMajorVersion)
install(FILES cmake/cuButterflyConfig.cmake
  "${CMAKE_CURRENT_BINARY_DIR}/cuButterflyConfigVersion.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
configure_file(cmake/cubutterfly.pc.in cubutterfly.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cubutterfly.pc"
  DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
