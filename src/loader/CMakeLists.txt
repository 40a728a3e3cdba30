clarion_part(loader PRIVATE ${CMAKE_DL_LIBS})
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET clarion_loader APPEND PROPERTY ${property}
        $<TARGET_PROPERTY:thirdparty_opencl,INTERFACE_${property}>)
endforeach()
