#include "core/attributes.hpp"

namespace clarion {
namespace {

template <typename Kind>
const Kind& expect(const Item& item, std::string_view wanted) {
    constexpr std::array kinds{"an integer", "a float", "text", "a tensor"};
    require(std::holds_alternative<Kind>(item), "it takes {}, not {}", wanted, kinds.at(item.index()));
    return std::get<Kind>(item);
}

struct Maker {
    std::string_view name;
    Primitive (*make)(const Attributes&);
};

template <typename Kind>
Primitive make(const Attributes& attributes) {
    return read_fields<Kind>(attributes);
}

constexpr auto makers = []<typename... Kinds>(std::type_identity<std::variant<Kinds...>>) {
    return std::array{Maker{Kinds::name, make<Kinds>}...};
}(std::type_identity<Primitive>());

}  // namespace

std::int64_t items::integer(const Item& item) { return expect<std::int64_t>(item, "an integer"); }

double items::number(const Item& item) {
    if (const auto* const whole = std::get_if<std::int64_t>(&item)) return static_cast<double>(*whole);
    return expect<double>(item, "a number");
}

const std::string& items::text(const Item& item) { return expect<std::string>(item, "text"); }

const Tensor& items::tensor(const Item& item) { return expect<Tensor>(item, "a tensor"); }

std::size_t items::choice(const Item& item, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, text(item));
    require(found != names.end(), "'{}' is none of {}", text(item), join(names));
    return found - names.begin();
}

void items::blame_attribute(std::string_view name, const Error& error) {
    fail(error.code(), "attribute '{}': {}", name, error.what());
}

void items::refuse_unknown(const Attributes& attributes, const std::vector<std::string_view>& known) {
    for (const auto& entry : attributes)
        require(contains(known, entry.first), "there is no attribute '{}'; there are {}", entry.first,
                known.empty() ? "none" : join(known));
}

std::vector<std::string_view> primitive_names() {
    return map(makers, [](const Maker& maker) { return maker.name; });
}

Attributes attributes_of(const Primitive& primitive) {
    return std::visit([](const auto& kind) { return write_fields(kind); }, primitive);
}

Primitive make_primitive(std::string_view name, const Attributes& attributes) {
    const auto maker = std::ranges::find(makers, name, &Maker::name);
    if (maker == makers.end())
        fail(ErrorCode::invalid_argument, "there is no primitive '{}'; there are {}", name,
             join(primitive_names()));
    return maker->make(attributes);
}

}  // namespace clarion
