#pragma once

// The whole C++ API: a Topology is compiled for an Engine into a Program, which Networks run.

#include <clarion/engine.hpp>
#include <clarion/error.hpp>
#include <clarion/generator.hpp>
#include <clarion/image.hpp>
#include <clarion/inspect.hpp>
#include <clarion/network.hpp>
#include <clarion/program.hpp>
#include <clarion/tiling.hpp>
#include <clarion/topology.hpp>
