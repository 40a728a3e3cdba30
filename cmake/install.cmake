# `cmake --install` gives the libraries, the headers, the command, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS clarion EXPORT clarion INCLUDES DESTINATION include)
install(TARGETS clarion_cli)
if(TARGET clarion_ort)
    install(TARGETS clarion_ort DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY api/clarion DESTINATION include)
install(FILES thirdparty/NOTICES.md TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clarion)
install(EXPORT clarion NAMESPACE clarion:: FILE clarion-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clarion-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/clarion-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/clarion.pc.in clarion.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/clarion.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
