clarion_part(device PUBLIC clarion_core PRIVATE thirdparty_opencl ${CMAKE_DL_LIBS})
# fork.cpp has an exit handler, which must outlast dlclose.
target_link_options(clarion_device INTERFACE LINKER:-z,nodelete)
