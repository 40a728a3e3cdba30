#include "core/formula.hpp"

#include "core/broadcast.hpp"
#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/terms.hpp"
#include "core/utility.hpp"

#include <charconv>

namespace clarion {
namespace {

/// Bounds the parser's recursion.
constexpr int deepest_nesting = 64;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
    return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
           (letter >= 'A' && letter <= 'Z');
}

std::string spell_symbol(const std::string& name) {
    if (!is_digit(name[0]) && std::ranges::all_of(name, is_word_letter)) return name;
    std::string text = "\"";
    for (const char letter : name) text.append(letter == '"' ? 2 : 1, letter);
    return text + '"';
}

class Parser {
public:
    explicit Parser(std::string_view text) : text_(text), rest_(text) {}

    template <typename Result>
    Result whole(Result (Parser::*rule)()) {
        Result result = (this->*rule)();
        expect(at_end(), "the end");
        return result;
    }

    Dimension sum() {
        expect(++depth_ <= deepest_nesting, "less nesting");
        Dimension total = product();
        while (true) {
            if (take('+'))
                total = total + product();
            else if (take('-'))
                total = total - product();
            else
                break;
        }
        --depth_;
        return total;
    }

    Shape sizes() {
        const bool is_bracketed = take('[');
        Shape shape;
        if (is_bracketed ? take(']') : at_end()) return shape;
        do shape.push_back(sum());
        while (take(','));
        if (is_bracketed) expect(']');
        return shape;
    }

    TensorType tensor_type() { return {parse_element_type(word()), sizes()}; }

private:
    Dimension product() {
        Dimension total = factor();
        while (true) {
            if (take('*')) {
                total = total * factor();
            } else if (take('/')) {
                total = floor_divide(total, factor());
            } else if (take('%')) {
                const Dimension divisor = factor();
                total = total - floor_divide(total, divisor) * divisor;
            } else {
                return total;
            }
        }
    }

    Dimension factor() {
        const bool is_negative = take('-');
        return operand() * (is_negative ? -1 : 1);
    }

    Dimension operand() {
        if (take('(')) return before(')');
        if (take('"')) return quoted_symbol();
        if (take('$')) return earlier_part();
        const std::string_view name = word();
        expect(!name.empty(), "a number or a name");
        if (is_digit(name[0])) return number(name);
        if (!take('(')) return Dimension::symbol(std::string(name));
        if (name == "floor") return before(')');
        if (name == "group") return group(before(')'));
        if (name == "let") return last_of_parts();
        expect(name == "min" || name == "max" || name == "broadcast", "an operator");
        const Dimension left = before(',');
        const Dimension right = before(')');
        if (name == "broadcast") return broadcast(left, right);
        return name == "min" ? min(left, right) : max(left, right);
    }

    Dimension last_of_parts() {
        parts_.clear();
        do parts_.push_back(sum());
        while (take(','));
        expect(')');
        return parts_.back();
    }

    Dimension earlier_part() {
        const std::int64_t place = number(word()).value();
        expect(place >= 1 && place <= std::ssize(parts_), "the number of an earlier part");
        return parts_[place - 1];
    }

    Dimension before(char mark) {
        Dimension size = sum();
        expect(mark);
        return size;
    }

    Dimension number(std::string_view digits) const {
        std::int64_t value = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
        require(error == std::errc() && end == digits.data() + digits.size(),
                "'{}' in '{}' is not a 64-bit integer", digits, text_);
        return value;
    }

    Dimension quoted_symbol() {
        std::string name;
        while (true) {
            const std::size_t quote = rest_.find('"');
            expect(quote != std::string_view::npos, "a closing quote");
            name += rest_.substr(0, quote);
            rest_.remove_prefix(quote + 1);
            if (!rest_.starts_with('"')) return Dimension::symbol(name);
            name += '"';
            rest_.remove_prefix(1);
        }
    }

    std::string_view word() {
        skip_spaces();
        const std::string_view found(rest_.begin(), std::ranges::find_if_not(rest_, is_word_letter));
        rest_.remove_prefix(found.size());
        return found;
    }

    void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

    bool at_end() {
        skip_spaces();
        return rest_.empty();
    }

    bool take(char mark) {
        if (at_end() || rest_[0] != mark) return false;
        rest_.remove_prefix(1);
        return true;
    }

    void expect(char mark) { expect(take(mark), fmt::format("'{}'", mark)); }

    void expect(bool is_there, std::string_view wanted) const {
        require(is_there, "cannot read '{}': expected {} after {} characters", text_, wanted,
                text_.size() - rest_.size());
    }

    std::string_view text_;
    std::string_view rest_;
    int depth_ = 0;
    Shape parts_;
};

}  // namespace

std::string formula_of(const Dimension& size) {
    std::map<const Sum*, std::size_t> places;
    const Spelling spelling{spell_symbol,
                            [&](const Sum& sum) { return fmt::format("${}", places.at(&sum)); }};
    const Sum* const whole = DimensionAlgebra::sum_of(size);
    std::string parts;
    for_each_long_part(
        size, [&](const Dimension& part) { return places.contains(DimensionAlgebra::sum_of(part)); },
        [&](const Dimension& part) {
            if (DimensionAlgebra::sum_of(part) == whole) return;
            parts += text_of(part - DimensionAlgebra::constant_of(part), spelling) + ", ";
            places.emplace(DimensionAlgebra::sum_of(part), places.size() + 1);
        });
    return parts.empty() ? text_of(size, spelling) : fmt::format("let({}{})", parts, text_of(size, spelling));
}

std::string formula_of(const Shape& shape) {
    return "[" + join(map(shape, [](const Dimension& size) { return formula_of(size); })) + "]";
}

std::string formula_of(const TensorType& type) {
    return fmt::format("{}{}", type.element, formula_of(type.shape));
}

Dimension parse_dimension(std::string_view text) { return Parser(text).whole(&Parser::sum); }

Shape parse_sizes(std::string_view text) { return Parser(text).whole(&Parser::sizes); }

TensorType parse_tensor_type(std::string_view text) { return Parser(text).whole(&Parser::tensor_type); }

ElementType parse_element_type(std::string_view text) {
    std::vector<std::string_view> names;
    for (std::size_t value = 0; value < enum_names<ElementType>.size(); ++value) {
        names.push_back(to_string(static_cast<ElementType>(value)));
        if (names.back() == text) return static_cast<ElementType>(value);
    }
    fail(ErrorCode::invalid_argument, "'{}' is none of {}", text, join(names));
}

}  // namespace clarion
