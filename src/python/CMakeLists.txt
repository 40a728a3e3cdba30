set(libraries clarion)
if(TARGET clarion_ort)
    list(APPEND libraries clarion_ort)
endif()

# Makes python/ of the build folder look like an installed wheel, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/clarion)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/clarion
    clarion/*.py clarion/py.typed clarion/_torch)
foreach(name IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/clarion/${name} ${package}/${name} SYMBOLIC)
endforeach()
foreach(library IN LISTS libraries)
    file(CREATE_LINK ../../lib/lib${library}.so ${package}/lib${library}.so SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/api ${package}/include SYMBOLIC)
file(WRITE ${package}.dist-info/METADATA "Metadata-Version: 2.1\nName: clarion\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\nclarion = clarion._torch:backend\n")

if(NOT SKBUILD)
    return()
endif()

# A wheel holds no links, so the library has one name, which is also its SONAME.
set_property(TARGET clarion PROPERTY VERSION)
set_property(TARGET clarion PROPERTY SOVERSION)
install(TARGETS clarion_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
if(TARGET clarion_ort)
    install(TARGETS clarion_ort DESTINATION clarion COMPONENT wheel)
endif()

# The package's folder is also a prefix for find_package.
install(TARGETS clarion EXPORT wheel DESTINATION clarion COMPONENT wheel INCLUDES DESTINATION clarion/include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/api/clarion DESTINATION clarion/include COMPONENT wheel)
install(EXPORT wheel NAMESPACE clarion:: FILE clarion-config.cmake DESTINATION clarion/cmake COMPONENT wheel)
install(FILES ${PROJECT_BINARY_DIR}/clarion-config-version.cmake DESTINATION clarion/cmake COMPONENT wheel)

if(PROTOBUF_LITE_FOR_LIBRARIES MATCHES "\\.so$")
    set_target_properties(${libraries} PROPERTIES INSTALL_RPATH $ORIGIN)
    file(REAL_PATH ${PROTOBUF_LITE_FOR_LIBRARIES} protobuf)
    string(REGEX MATCH "lib[^/]*\\.so\\.[0-9]+" protobuf_soname ${protobuf})
    install(FILES ${protobuf} DESTINATION clarion RENAME ${protobuf_soname} COMPONENT wheel)
endif()

set(licenses ${SKBUILD_METADATA_DIR}/licenses/thirdparty)
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION ${licenses} COMPONENT wheel OPTIONAL)
foreach(name libcli11-dev libfmt-dev libprotobuf-dev libpugixml-dev libstb-dev libxxhash-dev nlohmann-json3-dev
             opencl-c-headers opencl-clhpp-headers)
    install(FILES /usr/share/doc/${name}/copyright RENAME ${name} DESTINATION ${licenses} COMPONENT wheel OPTIONAL)
endforeach()
