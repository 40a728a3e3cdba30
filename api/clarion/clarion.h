// Clarion's C API (C99): a topology is compiled for an engine into a program, which networks run.
//
// Status     A function that can fail returns a status, and writes its results only on success.
// Ownership  Arguments are borrowed for the call, and whatever must outlive it is copied or kept alive. A
//            handle that a function gives is the caller's, to release once, in any order. Releasing NULL does
//            nothing.
// Threads    One thread at a time may use a topology or a network. The other handles are thread-safe.
// Names      Text is UTF-8. Enumerators are passed by the names that they have in the C++ headers.

#ifndef CLARION_CLARION_H
#define CLARION_CLARION_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define CLARION_C_API extern "C" __attribute__((visibility("default")))
#else
#define CLARION_C_API __attribute__((visibility("default")))
#endif

// NOLINTBEGIN(readability-identifier-naming): C has no scopes, so names carry a prefix instead.

typedef struct clarion_engine clarion_engine;
typedef struct clarion_event clarion_event;
typedef struct clarion_generator clarion_generator;
typedef struct clarion_image clarion_image;
typedef struct clarion_memory clarion_memory;
typedef struct clarion_network clarion_network;
typedef struct clarion_pinned clarion_pinned;
typedef struct clarion_program clarion_program;
typedef struct clarion_sequence clarion_sequence;
typedef struct clarion_tiled clarion_tiled;
typedef struct clarion_topology clarion_topology;

// ---- Errors ----

typedef enum clarion_status {
    CLARION_OK,
    CLARION_INVALID_ARGUMENT,  ///< The call, the topology or the bound memory is wrong.
    CLARION_INVALID_FILE,      ///< A file cannot be read or written, or is damaged.
    CLARION_UNSUPPORTED,       ///< Valid, but beyond Clarion or this device.
    CLARION_NO_DEVICE,
    CLARION_OUT_OF_MEMORY,
    CLARION_BUILD_FAILED,  ///< The driver refused a kernel; see `clarion_error_log`.
    CLARION_DEVICE_FAILED,
    CLARION_NEEDS_SAMPLES,  ///< A model can be imported only with the option `sample_inputs`.
    CLARION_CANCELLED,
    CLARION_INTERNAL_ERROR = 100  ///< A fault in Clarion itself.
} clarion_status;

/// The whole message of this thread's last failure. The library owns it, until that thread's next failure.
CLARION_C_API const char* clarion_error_message(void);
/// The node at fault in that failure, or "". Owned like the message.
CLARION_C_API const char* clarion_error_node(void);
/// The driver's output for a failed build, or "". Owned like the message.
CLARION_C_API const char* clarion_error_log(void);

/// Says, with a result other than 0, that the work should stop.
typedef int (*clarion_interrupt_check)(void* context);
/// Has this thread's imports, compilations, loops and long waits call `check`, at most every 50 ms. If it
/// says so, they fail with CLARION_CANCELLED, and all handles stay usable. It must not call Clarion, and is
/// kept with its context until the next one is set. NULL means none.
CLARION_C_API clarion_status clarion_set_interrupt_check(clarion_interrupt_check check, void* context);

/// For example "0.1.0". The text is static.
CLARION_C_API const char* clarion_version(void);

// ---- Types and attributes ----

#define CLARION_MAX_RANK 8

/// For example `{"f32", 2, {1, 1000}}`.
typedef struct clarion_type {
    const char* element;
    size_t rank;
    /// Where the library gives a type, -1 for a size that depends on symbols.
    int64_t sizes[CLARION_MAX_RANK];
    /// Where the library gives a type, the formula of each such size, and NULL for the others.
    const char* formulas[CLARION_MAX_RANK];
} clarion_type;

/// Row-major elements in host memory.
typedef struct clarion_tensor {
    clarion_type type;
    const void* data;
} clarion_tensor;

typedef struct clarion_port {
    const char* name;
    clarion_type type;
} clarion_port;

typedef enum clarion_attribute_kind {
    CLARION_ATTRIBUTE_INTEGERS,  ///< `int64_t`: integers, constant sizes, and flags as 0 or 1.
    CLARION_ATTRIBUTE_FLOATS,    ///< `double`.
    CLARION_ATTRIBUTE_TEXTS,     ///< `const char*`: text, enumerators, and formulas such as "2 * batch".
    CLARION_ATTRIBUTE_TENSORS    ///< `clarion_tensor`.
} clarion_attribute_kind;

/// One field of a primitive or of a set of options, under its name in the C++ struct. A field that is no list
/// has one value, and a map alternates keys and values. Attributes of one name are joined, so that a field
/// can mix kinds. Functions take a list that ends with a NULL name, or NULL. Fields that it lacks keep their
/// defaults.
typedef struct clarion_attribute {
    const char* name;
    clarion_attribute_kind kind;
    size_t count;
    const void* values;
} clarion_attribute;

// For example CLARION_ATTRIBUTES(CLARION_TEXTS("mode", "max"), CLARION_INTEGERS("kernel", 2, 2)).
// clang-format off
#define CLARION_ATTRIBUTES(...) ((const clarion_attribute[]){__VA_ARGS__, {0}})
#define CLARION_INTEGERS(name, ...) CLARION_ATTRIBUTE(name, CLARION_ATTRIBUTE_INTEGERS, int64_t, __VA_ARGS__)
#define CLARION_FLOATS(name, ...) CLARION_ATTRIBUTE(name, CLARION_ATTRIBUTE_FLOATS, double, __VA_ARGS__)
#define CLARION_TEXTS(name, ...) CLARION_ATTRIBUTE(name, CLARION_ATTRIBUTE_TEXTS, const char*, __VA_ARGS__)
#define CLARION_TENSOR(name, pointer) {name, CLARION_ATTRIBUTE_TENSORS, 1, pointer}
#define CLARION_ATTRIBUTE(name, kind, type, ...) \
    {name, kind, sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]){__VA_ARGS__}}
// clang-format on

// ---- Devices and engines ----

/// Later releases may append fields.
typedef struct clarion_device {
    const char* name;
    const char* platform;
    const char* driver;
    const char* kind;
    int64_t compute_units;
    int64_t memory_bytes;
    /// Ends with NULL.
    const char* const* memory_kinds;
    /// Why no engine can use it, or NULL.
    const char* refusal;
} clarion_device;

/// Every OpenCL device, in the order of the indices that select them. The library owns the list for ever.
CLARION_C_API clarion_status clarion_list_devices(const clarion_device* const** devices, size_t* count);

/// Takes the fields of `EngineOptions`. The caller owns the engine.
CLARION_C_API clarion_status clarion_engine_create(const clarion_attribute* options, clarion_engine** engine);
/// Gives up the handle. The engine lasts until all that was made from it is released too.
CLARION_C_API void clarion_engine_release(clarion_engine* engine);
/// The engine's handle owns the result.
CLARION_C_API clarion_status clarion_engine_device(const clarion_engine* engine,
                                                   const clarion_device** device);
/// Has `callback` told what goes wrong without causing a failure, on the thread that compiles. No other
/// thread may be using the engine now. `context` stays the caller's, and the message lasts for the callback.
CLARION_C_API clarion_status clarion_engine_on_warning(clarion_engine* engine,
                                                       void (*callback)(const char* message, void* context),
                                                       void* context);
/// The same for how many kernels are ready, on the thread that waits for them. To cancel, `callback` returns
/// 0. It must not call Clarion.
CLARION_C_API clarion_status clarion_engine_on_build_progress(
    clarion_engine* engine, int (*callback)(size_t done, size_t total, void* context), void* context);
/// Copies out one field of `EngineStatistics`, such as "allocated_bytes" or "peak_bytes".
CLARION_C_API clarion_status clarion_engine_statistic(const clarion_engine* engine, const char* name,
                                                      int64_t* value);

// ---- Events ----

/// An event that `clarion_event_signal` completes. The caller owns it.
CLARION_C_API clarion_status clarion_event_create(const clarion_engine* engine, clarion_event** event);
/// Gives up the handle. The work goes on.
CLARION_C_API void clarion_event_release(clarion_event* event);
/// Lets the work that waits for an event of `clarion_event_create` start. Keeps nothing.
CLARION_C_API clarion_status clarion_event_signal(const clarion_event* event);
/// Blocks until the work is done, with the least delay. Some drivers spin meanwhile. Keeps nothing.
CLARION_C_API clarion_status clarion_event_wait(const clarion_event* event);
/// The same without using the processor. Keeps nothing.
CLARION_C_API clarion_status clarion_event_wait_asleep(const clarion_event* event);
/// Copies out 1 or 0.
CLARION_C_API clarion_status clarion_event_is_complete(const clarion_event* event, int* is_complete);
/// Calls `callback` once, on any thread, when the work has ended. It must not block or release the last
/// handle of anything. `context` stays the caller's, who keeps it alive until then.
CLARION_C_API clarion_status clarion_event_on_complete(const clarion_event* event,
                                                       void (*callback)(clarion_status status, void* context),
                                                       void* context);

// ---- Memory ----

/// `kind` names a `MemoryKind`; NULL means one that the host can lock. The caller owns the memory.
CLARION_C_API clarion_status clarion_memory_create(const clarion_engine* engine, const clarion_type* type,
                                                   const char* kind, clarion_memory** memory);
/// Gives up the handle and its lock. The memory lasts while a network or an image uses it.
CLARION_C_API void clarion_memory_release(clarion_memory* memory);
/// Copies out the type, whose text is static.
CLARION_C_API clarion_status clarion_memory_type(const clarion_memory* memory, clarion_type* type);
/// The memory's handle owns the text.
CLARION_C_API clarion_status clarion_memory_kind(const clarion_memory* memory, const char** kind);
/// Copies in all the bytes, and blocks until `data` is free. No run may be using the memory.
CLARION_C_API clarion_status clarion_memory_write(const clarion_memory* memory, const void* data,
                                                  size_t bytes);
/// Copies all the bytes into the caller's `data`. Wait first for the run that writes the memory.
CLARION_C_API clarion_status clarion_memory_read(const clarion_memory* memory, void* data, size_t bytes);
/// Lends the host the bytes, until `clarion_memory_unlock`. No run may use the memory meanwhile.
CLARION_C_API clarion_status clarion_memory_lock(clarion_memory* memory, void** data);
/// Takes back the pointer of this handle's last lock.
CLARION_C_API clarion_status clarion_memory_unlock(clarion_memory* memory);

/// Page-locked host memory. Copies between it and the engine's device need no staging. The caller owns it.
CLARION_C_API clarion_status clarion_pinned_create(const clarion_engine* engine, size_t bytes,
                                                   clarion_pinned** pinned);
/// Frees the memory.
CLARION_C_API void clarion_pinned_release(clarion_pinned* pinned);
/// Copies out the address. The handle owns the bytes.
CLARION_C_API clarion_status clarion_pinned_data(const clarion_pinned* pinned, void** data);

// ---- Images ----

/// 2-D images of the device, in the format "rgba" or "nv12". The caller owns the image.
CLARION_C_API clarion_status clarion_image_create(const clarion_engine* engine, const char* format,
                                                  int64_t width, int64_t height, clarion_image** image);
/// An image in `memory`, with `pitch` bytes to a row, or no gaps if that is 0. The caller owns the image,
/// which keeps the memory alive.
CLARION_C_API clarion_status clarion_image_from_memory(const clarion_memory* memory, const char* format,
                                                       int64_t width, int64_t height, int64_t pitch,
                                                       clarion_image** image);
/// Gives up the handle. The image lasts while a network uses it.
CLARION_C_API void clarion_image_release(clarion_image* image);
/// Copies out the format and the size. The image's handle owns the text.
CLARION_C_API clarion_status clarion_image_describe(const clarion_image* image, const char** format,
                                                    int64_t* width, int64_t* height);
/// Copies in the rows, which have no gaps, and blocks until `data` is free.
CLARION_C_API clarion_status clarion_image_write(const clarion_image* image, const void* data, size_t bytes);
/// Copies the rows into the caller's `data`, without gaps.
CLARION_C_API clarion_status clarion_image_read(const clarion_image* image, void* data, size_t bytes);

// ---- Topologies ----

/// One output of one node.
typedef struct clarion_value {
    size_t node;
    size_t output;
} clarion_value;

/// The caller owns the empty topology.
CLARION_C_API clarion_status clarion_topology_create(clarion_topology** topology);
/// Reads an ONNX model, with the fields of `OnnxOptions`. The caller owns the topology.
CLARION_C_API clarion_status clarion_topology_load_onnx(const char* path, const clarion_attribute* options,
                                                        clarion_topology** topology);
/// Calls `answer` for each node of an ONNX model's main graph, with why it cannot be imported, or "". The
/// text lasts for the call, and `context` stays the caller's.
CLARION_C_API clarion_status clarion_query_onnx(const char* path, const clarion_attribute* options,
                                                void (*answer)(const char* name, const char* operator_name,
                                                               const char* refusal, void* context),
                                                void* context);
/// Writes a saved program that has no binaries. Keeps nothing.
CLARION_C_API clarion_status clarion_topology_save(const clarion_topology* topology, const char* path);
/// Reads the topology of any saved program. The caller owns it.
CLARION_C_API clarion_status clarion_topology_load(const char* path, clarion_topology** topology);
/// Frees the topology and its weights. Programs do not need it.
CLARION_C_API void clarion_topology_release(clarion_topology* topology);
/// Adds a node of any primitive in primitives.hpp, copying its attributes, and gives its first output. Only
/// an input needs a name. A call that fails changes nothing.
CLARION_C_API clarion_status clarion_topology_add(clarion_topology* topology, const char* name,
                                                  const char* primitive, const clarion_attribute* attributes,
                                                  const clarion_value* inputs, size_t input_count,
                                                  clarion_value* value);
/// Adds the primitives that make up one of ONNX's operators, or another of those in docs/primitives.md, and
/// fills in its first `output_count` outputs. An input whose node is SIZE_MAX is an optional one left out. A
/// call that fails changes nothing.
CLARION_C_API clarion_status clarion_topology_add_operator(clarion_topology* topology, const char* name,
                                                           const char* operator_name,
                                                           const clarion_attribute* attributes,
                                                           const clarion_value* inputs, size_t input_count,
                                                           clarion_value* outputs, size_t output_count);
/// Appends an output to those that a program has by default, copying the name.
CLARION_C_API clarion_status clarion_topology_add_output(clarion_topology* topology, const char* name,
                                                         clarion_value value);
/// Copies out the value of a name. Fails if there is none.
CLARION_C_API clarion_status clarion_topology_find(const clarion_topology* topology, const char* name,
                                                   clarion_value* value);
/// Copies out the type. The topology owns its text.
CLARION_C_API clarion_status clarion_topology_type_of(clarion_topology* topology, clarion_value value,
                                                      clarion_type* type);
/// The topology owns the list, until this is called again.
CLARION_C_API clarion_status clarion_topology_inputs(clarion_topology* topology, const clarion_port** ports,
                                                     size_t* count);
/// The topology owns the list, until this is called again.
CLARION_C_API clarion_status clarion_topology_outputs(clarion_topology* topology, const clarion_port** ports,
                                                      size_t* count);

// ---- Programs ----

/// Takes the fields of `CompileOptions`. The caller owns the program, which keeps the engine alive.
CLARION_C_API clarion_status clarion_program_compile(const clarion_engine* engine,
                                                     const clarion_topology* topology,
                                                     const clarion_attribute* options,
                                                     clarion_program** program);
/// Compiles like `clarion_program_compile`, and writes a file for `clarion_program_load`. Keeps nothing.
CLARION_C_API clarion_status clarion_program_save(const clarion_engine* engine,
                                                  const clarion_topology* topology,
                                                  const clarion_attribute* options, const char* path);
/// Copies out 1 if the file begins as a saved program does, or else 0.
CLARION_C_API clarion_status clarion_is_saved_program(const char* path, int* is_saved);
/// Opens a saved program on any engine. The caller owns the program, which keeps the engine alive.
CLARION_C_API clarion_status clarion_program_load(const clarion_engine* engine, const char* path,
                                                  clarion_program** program);
/// The same, with some fields of `CompileOptions` in place of the saved ones.
CLARION_C_API clarion_status clarion_program_load_with(const clarion_engine* engine, const char* path,
                                                       const clarion_attribute* options,
                                                       clarion_program** program);
/// Gives up the handle. The program lasts while a network uses it.
CLARION_C_API void clarion_program_release(clarion_program* program);
/// The program's handle owns the list.
CLARION_C_API clarion_status clarion_program_inputs(const clarion_program* program,
                                                    const clarion_port** ports, size_t* count);
/// The program's handle owns the list.
CLARION_C_API clarion_status clarion_program_outputs(const clarion_program* program,
                                                     const clarion_port** ports, size_t* count);
/// Copies out 1 if `clarion_network_execute` waits for the device to read a size or a condition, or else 0.
CLARION_C_API clarion_status clarion_program_blocks(const clarion_program* program, int* blocks);
/// Waits for the builds that the option `pinned_shapes` has brought about, and copies out the number of
/// pinned schedules.
CLARION_C_API clarion_status clarion_program_wait_for_schedules(const clarion_program* program,
                                                                size_t* count);
/// Calls `visit` for each node that a run executes, in order, with the kernel that was selected for it. The
/// text lasts for the call, and `context` stays the caller's.
CLARION_C_API clarion_status clarion_program_nodes(const clarion_program* program,
                                                   void (*visit)(const char* name, const char* primitive,
                                                                 const char* kernel, void* context),
                                                   void* context);

// ---- Networks ----

/// Is told, on the caller's thread, what part of the work is done, from 0 to 1. To cancel, it returns 0.
typedef int (*clarion_progress)(double fraction, void* context);

/// The caller owns the network, which keeps the program alive.
CLARION_C_API clarion_status clarion_network_create(const clarion_program* program,
                                                    clarion_network** network);
/// Frees the network. Runs that it has enqueued go on.
CLARION_C_API void clarion_network_release(clarion_network* network);
/// Binds memory with no copy. The network keeps it alive until the input is bound again.
CLARION_C_API clarion_status clarion_network_set_input(clarion_network* network, const char* name,
                                                       const clarion_memory* memory);
/// Copies a tensor into memory of the network's own, and binds that. Earlier runs are not disturbed, and the
/// caller's data is free on return.
CLARION_C_API clarion_status clarion_network_write_input(clarion_network* network, const char* name,
                                                         const clarion_tensor* tensor);
/// Has an output written to `memory`. The network keeps it alive until the output is bound again.
CLARION_C_API clarion_status clarion_network_set_output(clarion_network* network, const char* name,
                                                        const clarion_memory* memory);
/// Binds one image for each item of a batch, with the fields of `ColorConversion`. The network keeps them
/// alive until the input is bound again.
CLARION_C_API clarion_status clarion_network_set_input_images(clarion_network* network, const char* name,
                                                              clarion_image* const* images, size_t count,
                                                              const clarion_attribute* conversion);
/// The same for an output.
CLARION_C_API clarion_status clarion_network_set_output_images(clarion_network* network, const char* name,
                                                               clarion_image* const* images, size_t count,
                                                               const clarion_attribute* conversion);
/// Enqueues one run, to start after `dependencies` and this network's earlier runs. The caller owns the event
/// of its end; `done` may be NULL.
CLARION_C_API clarion_status clarion_network_execute(clarion_network* network,
                                                     clarion_event* const* dependencies, size_t count,
                                                     clarion_event** done);
/// Executes and waits. `progress` may be NULL. After a cancel, outputs and states are undefined, and the
/// network can run again. Keeps nothing.
CLARION_C_API clarion_status clarion_network_run(clarion_network* network, clarion_progress progress,
                                                 void* context);
/// An output of the last run. The caller owns the handle, whose contents last until the next run.
CLARION_C_API clarion_status clarion_network_output(const clarion_network* network, const char* name,
                                                    clarion_memory** memory);
/// Copies out the type of an output of the last run, which need not have ended. Its text is static.
CLARION_C_API clarion_status clarion_network_output_type(const clarion_network* network, const char* name,
                                                         clarion_type* type);
/// Waits for the last run, and copies all the bytes of one of its outputs into the caller's `data`.
CLARION_C_API clarion_status clarion_network_read_output(const clarion_network* network, const char* name,
                                                         void* data, size_t bytes);
/// What the next run reads for a state, by the name of its input. The caller owns the handle, whose contents
/// last until that run.
CLARION_C_API clarion_status clarion_network_state(const clarion_network* network, const char* name,
                                                   clarion_memory** memory);
/// Waits for the runs so far, and sets every state to zeros. Keeps nothing.
CLARION_C_API clarion_status clarion_network_reset_states(clarion_network* network);
/// Has an execution that is under way in another thread fail before the next iteration of a loop. Keeps
/// nothing.
CLARION_C_API clarion_status clarion_network_cancel(clarion_network* network);

// ---- Tiled networks ----

/// Like `TiledNetwork`, with the fields of `CompileOptions`. The caller owns the result, which keeps the
/// engines alive. One thread at a time may use it.
CLARION_C_API clarion_status clarion_tiled_create(clarion_engine* const* engines, size_t count,
                                                  const clarion_topology* topology, int64_t memory_limit,
                                                  const clarion_attribute* options, clarion_tiled** tiled);
/// Frees the tiled network.
CLARION_C_API void clarion_tiled_release(clarion_tiled* tiled);
/// With the shapes of the whole images. The handle owns the list.
CLARION_C_API clarion_status clarion_tiled_inputs(const clarion_tiled* tiled, const clarion_port** ports,
                                                  size_t* count);
/// With the shapes of the whole images. The handle owns the list.
CLARION_C_API clarion_status clarion_tiled_outputs(const clarion_tiled* tiled, const clarion_port** ports,
                                                   size_t* count);
/// Copies out the number of tiles.
CLARION_C_API clarion_status clarion_tiled_tile_count(const clarion_tiled* tiled, size_t* count);
/// Takes the caller's row-major memory for each port, in order, and blocks until all outputs are written.
/// `progress` may be NULL. Keeps nothing.
CLARION_C_API clarion_status clarion_tiled_run(clarion_tiled* tiled, const void* const* inputs,
                                               void* const* outputs, clarion_progress progress,
                                               void* context);

// ---- Language models ----

/// Like `Generator`, with the fields of `CompileOptions`. The caller owns the result, which keeps the engine
/// alive.
CLARION_C_API clarion_status clarion_generator_create(const clarion_engine* engine, const char* onnx_file,
                                                      int64_t context, const clarion_attribute* options,
                                                      clarion_generator** generator);
/// Frees the handle. The model lasts as long as its sequences.
CLARION_C_API void clarion_generator_release(clarion_generator* generator);
/// Copies out the number of distinct tokens.
CLARION_C_API clarion_status clarion_generator_vocabulary(const clarion_generator* generator, int64_t* count);

/// The caller owns the result. One thread at a time may use it.
CLARION_C_API clarion_status clarion_sequence_create(const clarion_generator* generator,
                                                     clarion_sequence** sequence);
/// Frees the sequence, and gives its pages back to the generator.
CLARION_C_API void clarion_sequence_release(clarion_sequence* sequence);
/// Like `Sequence::start`, with the fields of `Sampling`. Copies the tokens, and copies out how many it read.
CLARION_C_API clarion_status clarion_sequence_start(clarion_sequence* sequence, const int64_t* tokens,
                                                    size_t count, const clarion_attribute* sampling,
                                                    int64_t* read);
/// Blocks, and copies out the next token, or -1 at the end.
CLARION_C_API clarion_status clarion_sequence_next(clarion_sequence* sequence, int64_t* token);
/// Ends what was started. Any thread may call it. Keeps nothing.
CLARION_C_API clarion_status clarion_sequence_cancel(clarion_sequence* sequence);
/// Like `Sequence::logits`, into the caller's `logits`, which has room for the vocabulary. Copies the tokens.
CLARION_C_API clarion_status clarion_sequence_logits(clarion_sequence* sequence, const int64_t* tokens,
                                                     size_t count, float* logits);

// NOLINTEND(readability-identifier-naming)

#endif
