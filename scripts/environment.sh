# Sourced from the repository's root by the other scripts.

export PATH=$PWD/build/venv/bin:$PATH

# With paths relative to the root, clones in different folders share ccache's entries.
export CCACHE_BASEDIR=$PWD
export CCACHE_NOHASHDIR=1

# The packages are installed without bytecode. Where none may be kept, each import of PyTorch takes ten seconds more.
unset PYTHONDONTWRITEBYTECODE

# ONNX Runtime would otherwise report its use over the network.
export ORT_DISABLE_TELEMETRY=1

export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
