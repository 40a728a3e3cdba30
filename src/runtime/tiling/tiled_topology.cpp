#include "runtime/tiling/tiled_topology.hpp"

#include "core/binding.hpp"
#include "core/ports.hpp"
#include "core/shape_rules.hpp"

#include <numeric>

namespace clarion {
namespace {

using Node = Topology::Impl::Node;

Bindings pin_all(const std::vector<Port>& inputs, const std::map<std::string, Shape>& shapes) {
    Bindings bindings;
    for (const auto& [name, shape] : shapes)
        bind_symbols(inputs[find_port(inputs, "input", name)].type.shape, shape, bindings);
    for (const Port& input : inputs) {
        if (shapes.contains(input.name)) check_shape(input, shapes.at(input.name), bindings);
        require(is_constant(substitute(input.type.shape, bindings)),
                "tiling needs the shape of the input '{}', which is {}", input.name, input.type.shape);
    }
    return bindings;
}

/// The inputs and the nodes that the wanted outputs need, with constant shapes.
Topology pin(const Topology& topology, const CompileOptions& options) {
    auto outputs = topology.impl().outputs;
    if (!options.outputs.empty()) outputs.clear();
    for (const std::string& name : options.outputs) {
        const std::optional<Value> value = topology.find(name);
        if (!value) fail(ErrorCode::invalid_argument, "no node is named '{}'", name);
        outputs.emplace_back(name, *value);
    }
    const std::vector<Node>& nodes = topology.impl().nodes;
    std::vector<bool> is_needed(nodes.size());
    for (const auto& output : outputs) is_needed[output.second.node] = true;
    for (std::size_t node = nodes.size(); node-- > 0;)
        if (is_needed[node])
            for (const Value input : nodes[node].inputs) is_needed[input.node] = true;

    const Bindings bindings = pin_all(topology.inputs(), options.shapes);
    Topology pinned;
    std::vector<std::size_t> copies(nodes.size());
    const auto copy_of = [&](Value value) { return Value{copies[value.node], value.output}; };
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        Primitive primitive = nodes[node].primitive;
        if (!is_needed[node] && !std::holds_alternative<Input>(primitive)) continue;
        substitute(primitive, bindings);
        copies[node] = pinned.add(nodes[node].name, primitive, map(nodes[node].inputs, copy_of)).node;
    }
    for (const auto& [name, value] : topology.impl().names)
        if (is_needed[value.node]) pinned.add_name(name, copy_of(value));
    for (const auto& [name, value] : outputs) pinned.add_output(name, copy_of(value));
    return pinned;
}

/// Gives a primitive that states its output's shape another one.
void restate(Primitive& primitive, const Shape& shape) {
    if (auto* const slice = std::get_if<Slice>(&primitive)) slice->count = shape[slice->axis];
    if (auto* const input = std::get_if<Input>(&primitive)) input->shape = shape;
    if (auto* const reshape = std::get_if<Reshape>(&primitive)) reshape->shape = shape;
    if (auto* const resample = std::get_if<Resample>(&primitive)) resample->shape = shape;
}

}  // namespace

TiledTopology::TiledTopology(const Topology& topology, const CompileOptions& options)
    : whole_(pin(topology, options)) {
    for (const Port& input : whole_.inputs()) inputs_.push_back(whole_.find(input.name).value().node);
    // Images are [batch, channels, height, width] or [batch, height, width, channels], and channels are few.
    const auto is_channels_last = [](const Port& input) {
        const Shape& shape = input.type.shape;
        return shape.size() == 4 && shape[3].value() < shape[1].value();
    };
    const bool is_last_likelier = std::ranges::any_of(whole_.inputs(), is_channels_last);
    try {
        follow(is_last_likelier ? 1 : 2);
    } catch (const Error& likelier) {
        try {
            follow(is_last_likelier ? 2 : 1);
        } catch (const Error&) {
            throw Error(likelier);
        }
    }
    measure();
}

const Tracks& TiledTopology::output_tracks(std::size_t output) const {
    return tracks_[whole_.impl().outputs[output].second.node].value();
}

void TiledTopology::follow(std::int64_t first_axis) {
    const std::vector<Node>& nodes = whole_.impl().nodes;
    const auto size_of = [&](std::size_t node, std::size_t side) -> std::int64_t {
        const Shape& shape = nodes[node].outputs[0].shape;
        return shape.size() == 4 ? shape[first_axis + side].value() : 0;
    };
    std::vector<std::size_t> images = inputs_;
    std::erase_if(images, [&](std::size_t node) { return size_of(node, 0) < 2 || size_of(node, 1) < 2; });
    if (images.empty()) fail(ErrorCode::unsupported, "tiling needs an image of rank 4 among the inputs");

    tracks_.assign(nodes.size(), {});
    for (std::size_t side = 0; side < sides_.size(); ++side)
        sides_[side] = {std::ranges::max(map(images, [&](std::size_t node) { return size_of(node, side); }))};
    for (const std::size_t node : images) {
        Tracks& tracks = tracks_[node].emplace(Tracks{Track{first_axis}, Track{first_axis + 1}});
        for (std::size_t side = 0; side < sides_.size(); ++side)
            tracks[side].rescale(size_of(node, side), sides_[side].size);
    }

    for (std::size_t index = 0; index < nodes.size(); ++index) {
        const Node& node = nodes[index];
        if (std::ranges::none_of(node.inputs, [&](Value input) { return tracks_[input.node].has_value(); }))
            continue;
        const auto inputs = map(node.inputs, [&](Value input) {
            return TrackedInput{whole_.type_of(input).shape, tracks_[input.node]};
        });
        tracks_[index] =
            at_node(node.name, [&] { return follow_tracks(node.primitive, inputs, node.outputs[0].shape); });
    }
    for (const auto& [name, value] : whole_.impl().outputs)
        if (!tracks_[value.node])
            fail(ErrorCode::unsupported, "the output '{}' is no image, so it cannot be tiled", name);
}

void TiledTopology::measure() {
    for (std::size_t index = 0; index < sides_.size(); ++index) {
        Side& side = sides_[index];
        for (const std::optional<Tracks>& tracks : tracks_)
            if (tracks) side.alignment = std::lcm(side.alignment, (*tracks)[index].pixels);
        for (std::size_t output = 0; const Port& port : whole_.outputs()) {
            const Track& track = output_tracks(output++)[index];
            const std::int64_t sound = port.type.shape[track.axis].value() - track.before - track.after;
            side.overlap = std::max(side.overlap, side.size - sound * track.pixels / track.elements);
        }
    }
}

Cut TiledTopology::cut(std::size_t side, std::int64_t count) const {
    const auto [size, alignment, overlap] = sides_[side];
    // A tile differs from the image by a multiple of the alignment, so that the last can end as the image
    // does.
    Cut best{size, {0}};
    for (std::int64_t tile = size - alignment; tile >= overlap + alignment; tile -= alignment) {
        const std::int64_t step = (tile - overlap) / alignment * alignment;
        if (1 + ceil_divide(size - tile, step) > count) break;
        best = {tile};
        for (std::int64_t origin = 0; origin < size - tile; origin += step) best.origins.push_back(origin);
        best.origins.push_back(size - tile);
    }
    return best;
}

Topology TiledTopology::tile(const Grid& grid) const {
    Topology topology;
    for (std::size_t index = 0; const Node& node : whole_.impl().nodes) {
        Primitive primitive = node.primitive;
        if (const std::optional<Tracks>& tracks = tracks_[index++]) {
            Shape shape = node.outputs[0].shape;
            for (std::size_t side = 0; const Track& track : *tracks)
                shape[track.axis] = shape[track.axis] - track.elements_in(grid[side++].origins.back());
            restate(primitive, shape);
        }
        topology.add(node.name, std::move(primitive), node.inputs);
    }
    for (const auto& [name, value] : whole_.impl().names) topology.add_name(name, value);
    for (const auto& [name, value] : whole_.impl().outputs) topology.add_output(name, value);
    return topology;
}

}  // namespace clarion
