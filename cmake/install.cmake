# `cmake --install` gives the library, its headers, the command, and a package for find_package(clarion).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clarion)
install(TARGETS clarion EXPORT clarion)
install(TARGETS clarion_cli)
install(DIRECTORY api/clarion DESTINATION include)
install(FILES thirdparty/NOTICES.md TYPE DOC)
install(EXPORT clarion NAMESPACE clarion:: FILE clarion-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clarion-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/clarion-config-version.cmake DESTINATION ${package_folder})
