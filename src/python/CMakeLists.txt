# Links the package's files and the library into python/ of the build folder, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/clarion)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/clarion clarion/*.py clarion/py.typed)
foreach(name IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/clarion/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../lib/libclarion.so ${package}/libclarion.so SYMBOLIC)

# A wheel cannot hold links, so it takes the library itself.
install(FILES $<TARGET_FILE:clarion> DESTINATION clarion RENAME libclarion.so COMPONENT python EXCLUDE_FROM_ALL)
