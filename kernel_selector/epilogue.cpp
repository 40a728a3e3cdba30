// Turns an expression into the three functions through which every kernel stores its results.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"
#include "kernel_selector/kernel_builder.hpp"
#include "kernel_selector/quantization.hpp"

#include <cstring>

namespace clarion {
namespace {

/// The functions are the forms that the formulas of core/functions.cpp take.
struct EpilogueParameters {
    Literal width;
    Code relu, clamp_floats, sigmoid, gelu, sin, cos, divide;

    static constexpr std::string_view file = "common.cl";
    static void fields(auto& self, auto&& field) {
        field("WIDTH", self.width);
        field("RELU", self.relu);
        field("CLAMP_FLOATS", self.clamp_floats);
        field("SIGMOID", self.sigmoid);
        field("GELU", self.gelu);
        field("SIN", self.sin);
        field("COS", self.cos);
        field("DIVIDE", self.divide);
    }
};

/// A model that does so wants more digits than the fast GELU has in its tail.
bool casts_up(const Expression& expression) {
    return std::ranges::any_of(expression, [&](const Term& term) {
        return term.kind == Term::Kind::convert && term.element == ElementType::f32 &&
               is_half(expression[term.arguments[0]].element);
    });
}

/// OpenCL's name for one lane of a vector in which an element is computed.
std::string_view lane_type(ElementType element) {
    if (is_byte(element)) return element == ElementType::i8 ? "char" : "uchar";
    return is_float(element) ? "float" : "int";
}

std::string term_name(std::size_t term) { return fmt::format("value_{}", term); }

std::string arguments_of(const Quantization& levels) {
    return fmt::format("{} * {}, {}", term_name(levels.values), float_literal(1 / levels.scale),
                       float_literal(levels.zero));
}

std::string literal_code(const Tensor& literal) {
    if (is_float(literal.type().element)) return float_literal(literal.to_floats()[0]);
    std::uint64_t bits = 0;
    std::memcpy(&bits, literal.bytes().data(), literal.bytes().size());
    const ElementType element = literal.type().element;
    if (element == ElementType::f64) return fmt::format("as_double({:#x}UL)", bits);
    return fmt::format("({}){:#x}UL", scalar_type(element), bits);
}

}  // namespace

class EpilogueWriter {
public:
    /// Without joined layers, the problem itself is layer 0.
    EpilogueWriter(KernelBuilder& builder, std::size_t layer, const ResultSpace& space, std::int64_t width)
        : builder_(builder),
          layer_(layer),
          problem_(builder.problem_.layers.empty() ? builder.problem_ : builder.problem_.layers[layer]),
          space_(space),
          sums_(problem_.operation.sums_per_result),
          width_(width / sums_) {}

    void write() {
        const Expression& expression = problem_.operation.epilogue;
        const bool has_f64 = contains(map(expression, std::mem_fn(&Term::element)), ElementType::f64);
        const bool is_rounded = is_half(problem_.output.element) && !has_f64;
        const std::string precise_gelu = problem_.device.is_cpu && !has_f64 ? "VECTOR_GELU" : "PRECISE_GELU";
        const std::string quality = is_rounded ? "FAST" : "PRECISE";
        builder_.plan_.source.definitions += definitions_of(EpilogueParameters{
            .width = width_,
            .relu = quality + "_RELU",
            .clamp_floats = quality + "_CLAMP_FLOATS",
            .sigmoid = quality + "_SIGMOID",
            .gelu = is_rounded && !casts_up(expression) ? "FAST_GELU" : precise_gelu,
            .sin = is_rounded ? "FAST_SIN" : "sin",
            .cos = is_rounded ? "FAST_COS" : "cos",
            .divide = is_rounded || problem_.device.is_cpu ? "PLAIN_DIVIDE" : "CORRECTED_DIVIDE"});

        write_terms();
        const std::string store = store_code(value_as(expression.size() - 1, problem_.output.element));

        constexpr std::string_view text = R"(
typedef struct {{
{members}}} Operands;

FUNCTION Operands fetch_operands(PARAMETERS, index_t batch, index_t row, index_t column) {{
    Operands operands = {{0}};
{own_column}{fetches}    return operands;
}}

FUNCTION void finish_result(PARAMETERS, index_t batch, index_t row, index_t column, {produced} produced, Operands operands) {{
{own_column}{arithmetic}{store}}}

FUNCTION void store_result(PARAMETERS, index_t batch, index_t row, index_t column, {produced} produced) {{
    finish_result(ARGUMENTS, batch, row, column, produced, fetch_operands(ARGUMENTS, batch, row, column));
}}

)";
        builder_.plan_.source.definitions +=
            fmt::format(text, fmt::arg("members", members_), fmt::arg("fetches", fetches_),
                        fmt::arg("produced", produced_type_),
                        fmt::arg("own_column", sums_ > 1 ? "    column /= 2;\n" : ""),
                        fmt::arg("arithmetic", arithmetic_), fmt::arg("store", store));
    }

    void write_inner(const std::string& name) {
        write_terms();
        const ElementType element = problem_.output.element;
        const std::string result = value_as(problem_.operation.epilogue.size() - 1, element);
        constexpr std::string_view text = R"(
typedef struct {{
{members}}} {Name}Operands;

FUNCTION {Name}Operands fetch_{name}(PARAMETERS, index_t row, index_t column) {{
    const index_t batch = 0;
    {Name}Operands operands = {{0}};
{fetches}    return operands;
}}

#define PREFETCH_{NAME}(batch, row, column){prefetches}

FUNCTION {type} finish_{name}({produced} produced, {Name}Operands operands) {{
{arithmetic}    return {result};
}}

)";
        builder_.plan_.source.definitions += fmt::format(
            text, fmt::arg("name", name), fmt::arg("Name", upper_case(name.substr(0, 1)) + name.substr(1)),
            fmt::arg("NAME", upper_case(name)), fmt::arg("prefetches", prefetches_),
            fmt::arg("members", members_), fmt::arg("fetches", fetches_),
            fmt::arg("type", fmt::format("{}x{}", element, width_)), fmt::arg("produced", produced_type_),
            fmt::arg("arithmetic", arithmetic_), fmt::arg("result", narrowed(result)));
    }

private:
    void write_terms() {
        const Expression& expression = problem_.operation.epilogue;
        for (std::size_t index = 0; index < expression.size(); ++index) {
            const Term& term = expression[index];
            if (term.kind == Term::Kind::produced) produced_type_ = type_of(term.element, sums_);
            arithmetic_ += fmt::format("    const {0} {1} = ({0})({2});\n", type_of(term.element),
                                       term_name(index), term_code(term, index + 1 == expression.size()));
        }
        if (members_.empty()) members_ = "    char unused;\n";
    }

    std::string type_of(ElementType element, std::int64_t vectors = 1) const {
        if (width_ * vectors == 1) return scalar_type(element);
        return fmt::format("{}{}", lane_type(element), width_ * vectors);
    }

    Layout view_of(const Layout& layout) const {
        return layout.blocking ? layout : *layout.broadcast(problem_.output.shape).reshaped(space_.shape);
    }

    std::string columns() { return builder_.code(extent(space_.shape, space_.groups.back())); }

    std::string term_code(const Term& term, bool is_last) {
        switch (term.kind) {
            case Term::Kind::produced:
                return sums_ == 1 ? "produced" : term.input == 0 ? "produced.even" : "produced.odd";
            case Term::Kind::literal: return literal_code(term.literal);
            case Term::Kind::operand:
                // Several terms may read one operand, which is declared and fetched once.
                if (!operands_.contains(term.input)) operands_[term.input] = operand_code(term.input);
                return term.element == ElementType::boolean && width_ > 1
                           ? fmt::format("(int{})({}) != 0", width_, operands_[term.input])
                           : operands_[term.input];
            case Term::Kind::convert: return conversion_code(term, is_last);
            case Term::Kind::apply: break;
        }
        const FunctionInfo& info = info_of(term.function);
        const ElementType element = problem_.operation.epilogue[term.arguments.back()].element;
        std::vector<std::string> arguments = map(term.arguments, term_name);
        arguments.resize(3);
        const std::string_view formula =
            is_real(element) || info.integer_formula.empty() ? info.formula : info.integer_formula;
        return fmt::format(fmt::runtime(formula), arguments[0], arguments[1], arguments[2],
                           fmt::arg("type", type_of(element)));
    }

    /// A term in the type in which `element` is computed. Scalars convert by themselves.
    std::string value_as(std::size_t term, ElementType element) const {
        const ElementType from = problem_.operation.epilogue[term].element;
        std::string value = term_name(term);
        if (width_ == 1 || lane_type(from) == lane_type(element)) return value;
        if (from == ElementType::u8 && is_float(element))
            return fmt::format("WIDEN(u8, {}, {})", width_, value);
        // By way of i32, a value beyond the range of bytes wraps around on every device.
        if (is_float(from) && is_byte(element)) value = fmt::format("convert_int{}({})", width_, value);
        return fmt::format("convert_{}({})", type_of(element), value);
    }

    std::string conversion_code(const Term& term, bool is_last) const {
        const std::size_t argument = term.arguments[0];
        const Expression& expression = problem_.operation.epilogue;
        if (const auto levels = match_quantization(expression, term))
            return fmt::format("QUANTIZE({}, {}, {})", term.element, width_, arguments_of(*levels));
        if (const auto levels = match_quantization(expression, expression[argument]);
            levels && term.element == ElementType::f32)
            return fmt::format("LEVELS({}, {})", expression[argument].element, arguments_of(*levels));
        if (term.element == ElementType::boolean) return term_name(argument) + " != 0";
        std::string value = value_as(argument, term.element);
        const bool store_rounds = is_last && problem_.output.element == term.element;
        if (!is_float(term.element) || term.element == ElementType::f32 || store_rounds) return value;
        return fmt::format("WIDEN({0}, {1}, NARROW({0}, {1}, {2}))", term.element, width_, value);
    }

    /// Adds an operand to those that are fetched, as it is stored, and gives the code of its value.
    std::string operand_code(std::size_t input) {
        const Layout view = view_of(problem_.inputs[input]);
        const std::size_t number = builder_.problem_.input_of(layer_, input);
        const std::string name = fmt::format("operand_{}", number - builder_.problem_.operation.arity);
        builder_.read(name, number, view, space_.groups);
        const std::string type = storage_type(view.element);
        const auto address = [&](std::string_view column) {
            return fmt::format("{} + {}_AT(batch, row, {})", name, upper_case(name), column);
        };

        const VectorAccess access = vector_access(view, space_.groups, width_);
        if (access == VectorAccess::scattered) {
            const std::int64_t piece =
                is_float(view.element) ? widest_vector(view, space_.groups, width_) : 1;
            const std::string lane =
                address(fmt::format("min(column + lane, (index_t){} - {})", columns(), piece));
            members_ += fmt::format("    {} {}[WIDTH];\n", lane_type(view.element), name);
            fetches_ +=
                fmt::format("    UNROLL for (int lane = 0; lane < WIDTH; lane += {})\n        {};\n", piece,
                            is_float(view.element)
                                ? fmt::format("TO_LANES({0}, LOAD({1}, {0}, {2}), operands.{3} + lane)",
                                              piece, type, lane, name)
                                : fmt::format("operands.{}[lane] = *({})", name, lane));
            return fmt::format("{}(WIDTH, operands.{})",
                               is_float(view.element) ? "FROM_LANES" : "FROM_INTEGER_LANES", name);
        }
        const std::int64_t width = access == VectorAccess::aligned ? width_ : 1;
        if (element_count(problem_.inputs[input].shape) == element_count(view.shape))
            prefetches_ += fmt::format(" prefetch_line({});", address("column"));
        const std::string stored =
            is_float(view.element) || width > 1 ? fmt::format("{}x{}", type, width) : type;
        members_ += fmt::format("    {} {};\n", stored, name);
        fetches_ +=
            fmt::format("    operands.{} = *(global const {}*)({});\n", name, stored, address("column"));
        if (is_float(view.element)) return fmt::format("WIDEN({}, {}, operands.{})", type, width, name);
        const bool is_condition = view.element == ElementType::boolean && width > 1;
        return is_condition ? fmt::format("convert_int{}(operands.{})", width, name) : "operands." + name;
    }

    /// The floating-point result as it is stored.
    std::string narrowed(const std::string& result) const {
        const Expression& terms = problem_.operation.epilogue;
        const Term& last = terms.back();
        const ElementType element = problem_.output.element;
        const auto applies = [&](Function function) {
            return last.kind == Term::Kind::apply && last.function == function && is_float(last.element);
        };
        const auto is_literal = [&](std::size_t argument) {
            return terms[last.arguments[argument]].kind == Term::Kind::literal;
        };
        const auto bound = [&](std::size_t argument) {
            return literal_code(terms[last.arguments[argument]].literal);
        };
        const bool is_clamped = applies(Function::clamp) && is_literal(1) && is_literal(2);
        if (problem_.device.has_inline_ptx && is_half(element) && width_ == 8 &&
            (is_clamped || applies(Function::relu)))
            return fmt::format("clamped_{}x8({}, {}, {})", element, term_name(last.arguments[0]),
                               is_clamped ? bound(1) : "0", is_clamped ? bound(2) : "INFINITY");
        return fmt::format("NARROW({}, WIDTH, {})", element, result);
    }

    std::string store_code(const std::string& result) {
        const Layout view = view_of(problem_.output);
        builder_.pointer("output", view.element, {KernelPlan::Target::Kind::output});
        builder_.define_offset("output", view, space_.groups);
        if (!is_float(view.element)) return integer_store_code(view, result);
        if (is_aligned(view, space_.groups, width_))
            return fmt::format(
                "    STORED(OUTPUT_TYPE, WIDTH, output + OUTPUT_AT(batch, row, column)) = {};\n",
                narrowed(result));
        return fmt::format(
            "    float lanes[WIDTH];\n"
            "    TO_LANES(WIDTH, {0}, lanes);\n"
            "    UNROLL for (int lane = 0; lane < WIDTH; lane += {2})\n"
            "        if (column + lane < {1})\n"
            "            STORE(OUTPUT_TYPE, {2}, output + OUTPUT_AT(batch, row, column + lane), "
            "FROM_LANES({2}, lanes + lane));\n",
            result, columns(), widest_vector(view, space_.groups, width_));
    }

    std::string integer_store_code(const Layout& view, const std::string& result) {
        if (width_ == 1) return fmt::format("    output[OUTPUT_AT(batch, row, column)] = {};\n", result);
        if (is_aligned(view, space_.groups, width_))
            return fmt::format(
                "    STORED(OUTPUT_TYPE, WIDTH, output + OUTPUT_AT(batch, row, column)) = {};\n", result);
        std::string code;
        for (const std::int64_t lane : axis_range(0, width_))
            code += fmt::format(
                "    if (column + {0} < {1}) output[OUTPUT_AT(batch, row, column + {0})] = {2}.s{0:x};\n",
                lane, columns(), result);
        return code;
    }

    KernelBuilder& builder_;
    std::size_t layer_;
    const Problem& problem_;
    const ResultSpace& space_;
    std::int64_t sums_;
    /// Of the results.
    std::int64_t width_;
    std::map<std::size_t, std::string> operands_;
    std::string members_;
    std::string fetches_;
    std::string prefetches_;
    std::string arithmetic_;
    /// Pointwise kernels produce nothing, and pass 0.
    std::string produced_type_ = "int";
};

void KernelBuilder::epilogue(const ResultSpace& space, std::int64_t width) {
    const std::size_t last = problem_.layers.empty() ? 0 : problem_.layers.size() - 1;
    EpilogueWriter(*this, last, space, width).write();
}

void KernelBuilder::inner_epilogue(const std::string& name, std::size_t layer, const ResultSpace& space,
                                   std::int64_t width) {
    EpilogueWriter(*this, layer, space, width).write_inner(name);
}

bool has_only_channel_operands(const Problem& layer, std::int64_t channel_axis) {
    return std::ranges::all_of(
        std::span(layer.inputs).subspan(layer.operation.arity), [&](const Layout& operand) {
            const Layout view = operand.broadcast(layer.output.shape);
            return std::ranges::all_of(other_axes({channel_axis}, view.shape.size()), [&](std::int64_t axis) {
                return view.shape[axis] == 1 || view.strides[axis] == 0;
            });
        });
}

}  // namespace clarion
