# Writes OUTPUT, which defines kernels/embedded.hpp's function for FILES.
set(text "#include \"kernels/embedded.hpp\"\n\nstd::string_view clarion::kernel_file(std::string_view path) {\n")
foreach(path IN LISTS FILES)
    file(READ ${path} source)
    string(APPEND text "if (path == \"${path}\") return R\"opencl(${source})opencl\";\n")
endforeach()
file(WRITE ${OUTPUT} "${text}return {};\n}\n")
