// Programs and their networks.

#include "api/c/boundary.hpp"
#include "formats/saved_program.hpp"
#include "runtime/engine.hpp"

using namespace clarion;
using namespace clarion::c;

clarion_status clarion_program_compile(const clarion_engine* engine, const clarion_topology* topology,
                                       const clarion_attribute* options, clarion_program** program) {
    return give_handle(program, [&] {
        return Program(unwrap(engine), unwrap(topology), read_fields<CompileOptions>(from_c(options)));
    });
}

clarion_status clarion_program_save(const clarion_engine* engine, const clarion_topology* topology,
                                    const clarion_attribute* options, const char* path) {
    return guarded([&] {
        save_program(text(path, "path"), unwrap(engine), unwrap(topology),
                     read_fields<CompileOptions>(from_c(options)));
    });
}

clarion_status clarion_is_saved_program(const char* path, int* is_saved) {
    return give(is_saved, [&] { return is_saved_program(text(path, "path")); });
}

clarion_status clarion_program_load(const clarion_engine* engine, const char* path,
                                    clarion_program** program) {
    return give_handle(program, [&] { return load_program(text(path, "path"), unwrap(engine)); });
}

clarion_status clarion_program_load_with(const clarion_engine* engine, const char* path,
                                         const clarion_attribute* options, clarion_program** program) {
    const auto adjust = [&](CompileOptions& saved) {
        Attributes fields = from_c(options);
        fields.merge(write_fields(saved));
        const auto binaries = saved.binaries;
        saved = read_fields<CompileOptions>(fields);
        saved.binaries = binaries;
    };
    return give_handle(program, [&] { return load_program(text(path, "path"), unwrap(engine), adjust); });
}

void clarion_program_release(clarion_program* program) { delete program; }

clarion_status clarion_program_inputs(const clarion_program* program, const clarion_port** ports,
                                      size_t* count) {
    return guarded([&] { give_list(handle(program).inputs, ports, count); });
}

clarion_status clarion_program_outputs(const clarion_program* program, const clarion_port** ports,
                                       size_t* count) {
    return guarded([&] { give_list(handle(program).outputs, ports, count); });
}

clarion_status clarion_program_blocks(const clarion_program* program, int* blocks) {
    return give(blocks, [&] { return unwrap(program).blocks(); });
}

clarion_status clarion_program_wait_for_schedules(const clarion_program* program, size_t* count) {
    return give(count, [&] { return unwrap(program).wait_for_schedules(); });
}

clarion_status clarion_program_nodes(const clarion_program* program,
                                     void (*visit)(const char*, const char*, const char*, void*),
                                     void* context) {
    return guarded([&] {
        present(visit, "visit");
        for (const NodeInfo& node : unwrap(program).nodes())
            visit(node.name.c_str(), node.primitive.c_str(), node.kernel.c_str(), context);
    });
}

clarion_status clarion_network_create(const clarion_program* program, clarion_network** network) {
    return give_handle(network, [&] { return Network(unwrap(program)); });
}

void clarion_network_release(clarion_network* network) { delete network; }

clarion_status clarion_network_set_input(clarion_network* network, const char* name,
                                         const clarion_memory* memory) {
    return guarded([&] { unwrap(network).set_input(text(name, "name"), unwrap(memory)); });
}

clarion_status clarion_network_write_input(clarion_network* network, const char* name,
                                           const clarion_tensor* tensor) {
    return guarded([&] {
        const TensorType type = from_c(&present(tensor, "tensor").type);
        unwrap(network).write_input(
            text(name, "name"), type,
            list(static_cast<const std::byte*>(tensor->data), memory_bytes(type), "data"));
    });
}

clarion_status clarion_network_set_output(clarion_network* network, const char* name,
                                          const clarion_memory* memory) {
    return guarded([&] { unwrap(network).set_output(text(name, "name"), unwrap(memory)); });
}

clarion_status clarion_network_set_input_images(clarion_network* network, const char* name,
                                                clarion_image* const* images, size_t count,
                                                const clarion_attribute* conversion) {
    return guarded([&] {
        unwrap(network).set_input(text(name, "name"), unwrap(images, count),
                                  read_fields<ColorConversion>(from_c(conversion)));
    });
}

clarion_status clarion_network_set_output_images(clarion_network* network, const char* name,
                                                 clarion_image* const* images, size_t count,
                                                 const clarion_attribute* conversion) {
    return guarded([&] {
        unwrap(network).set_output(text(name, "name"), unwrap(images, count),
                                   read_fields<ColorConversion>(from_c(conversion)));
    });
}

clarion_status clarion_network_execute(clarion_network* network, clarion_event* const* dependencies,
                                       size_t count, clarion_event** done) {
    const auto execute = [&] { return unwrap(network).execute(unwrap(dependencies, count)); };
    return done == nullptr ? guarded(execute) : give_handle(done, execute);
}

clarion_status clarion_network_run(clarion_network* network, clarion_progress progress, void* context) {
    return guarded([&] { unwrap(network).run(from_c(progress, context)); });
}

clarion_status clarion_network_output(const clarion_network* network, const char* name,
                                      clarion_memory** memory) {
    return give_handle(memory, [&] { return unwrap(network).output(text(name, "name")); });
}

clarion_status clarion_network_output_type(const clarion_network* network, const char* name,
                                           clarion_type* type) {
    return give(type, [&] {
        Texts no_formulas;
        return to_c(unwrap(network).output(text(name, "name")).type(), no_formulas);
    });
}

clarion_status clarion_network_read_output(const clarion_network* network, const char* name, void* data,
                                           size_t bytes) {
    return guarded([&] {
        unwrap(network).read_output(text(name, "name"), list(static_cast<std::byte*>(data), bytes, "data"));
    });
}

clarion_status clarion_network_state(const clarion_network* network, const char* name,
                                     clarion_memory** memory) {
    return give_handle(memory, [&] { return unwrap(network).state(text(name, "name")); });
}

clarion_status clarion_network_cancel(clarion_network* network) {
    return guarded([&] { unwrap(network).cancel(); });
}

clarion_status clarion_network_reset_states(clarion_network* network) {
    return guarded([&] { unwrap(network).reset_states(); });
}
