# The toolchain of the published wheel, which needs no more than glibc 2.28. scripts/manylinux_toolchain installs it.
get_filename_component(manylinux ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux ABSOLUTE)
set(tools ${manylinux}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
foreach(language C CXX)
    set(CMAKE_${language}_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "")
    set(CMAKE_${language}_STANDARD_INCLUDE_DIRECTORIES ${manylinux}/dependencies/include CACHE PATH "")
endforeach()

# The C++ runtime of those systems is too old for C++20, so each binary has a private one.
foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -pthread")
endforeach()
# Their libgcc_s also lacks the conversions of f16. It still does the unwinding, which a process must share.
set(CMAKE_CXX_STANDARD_LIBRARIES -lgcc CACHE STRING "" FORCE)

list(PREPEND CMAKE_PREFIX_PATH ${manylinux}/dependencies)
# Of protobuf there is only the lite runtime, which libraries can link too.
foreach(variable Protobuf_LIBRARY Protobuf_LITE_LIBRARY PROTOBUF_LITE_FOR_LIBRARIES)
    set(${variable} ${manylinux}/dependencies/lib/libprotobuf-lite.a CACHE FILEPATH "")
endforeach()
