#include "formats/records.hpp"

#include "core/checksum.hpp"

#include <bit>
#include <cstring>
#include <istream>

namespace clarion {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are stored as they lie in memory");

using Bytes = std::span<const std::byte>;

struct Header {
    /// Padded with zeros.
    std::array<char, 16> kind{};
    std::uint64_t length = 0;
    std::uint64_t checksum = 0;
};

/// The tag of each item, which is also its index in `Item`.
enum class Tag : std::uint64_t { integer, number, text, tensor };

class Encoder {
public:
    void word(auto value) { append(std::as_bytes(std::span(&value, 1))); }

    void text(std::string_view content) {
        word<std::uint64_t>(content.size());
        append(std::as_bytes(std::span(content)));
    }

    void item(const Item& value) {
        word(static_cast<Tag>(value.index()));
        std::visit(Overloaded{[&](const std::string& content) { text(content); },
                              [&](const Tensor& tensor) {
                                  text(formula_of(tensor.type()));
                                  word<std::uint64_t>(tensor.bytes().size());
                                  MappedFile::require_unchanged(tensor.bytes());
                                  pieces_.back().tensor = tensor.bytes();
                                  pieces_.emplace_back();
                              },
                              [&](auto number) { word(number); }},
                   value);
    }

    std::vector<Bytes> parts() const {
        std::vector<Bytes> parts;
        for (const Piece& piece : pieces_) parts.insert(parts.end(), {piece.words, piece.tensor});
        return parts;
    }

private:
    /// Tensors are not copied, since the host may have no room for them.
    struct Piece {
        std::vector<std::byte> words;
        Bytes tensor;
    };

    void append(Bytes content) {
        std::vector<std::byte>& words = pieces_.back().words;
        words.insert(words.end(), content.begin(), content.end());
    }

    std::vector<Piece> pieces_ = {Piece()};
};

class Decoder {
public:
    Decoder(Bytes bytes, const std::optional<MappedFile>& mapped) : rest_(bytes), mapped_(mapped) {}

    bool at_end() const { return rest_.empty(); }

    template <typename Word = std::uint64_t>
    Word word() {
        Word value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

    std::string text() {
        const Bytes content = take(word());
        return {reinterpret_cast<const char*>(content.data()), content.size()};
    }

    Item item() {
        switch (word<Tag>()) {
            case Tag::integer: return word<std::int64_t>();
            case Tag::number: return word<double>();
            case Tag::text: return text();
            case Tag::tensor: {
                TensorType type = parse_tensor_type(text());
                const Bytes content = take(word());
                if (mapped_) return mapped_->tensor(std::move(type), content);
                return Tensor(std::move(type), std::vector(content.begin(), content.end()));
            }
        }
        fail(ErrorCode::invalid_file, "a record holds a value of an unknown kind");
    }

private:
    Bytes take(std::uint64_t count) {
        require(count <= rest_.size(), "a value runs past the end of its record");
        return std::exchange(rest_, rest_.subspan(count)).first(count);
    }

    Bytes rest_;
    const std::optional<MappedFile>& mapped_;
};

void read_bytes(std::istream& stream, std::span<std::byte> bytes) {
    require(stream.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)).good(), "it is cut off");
}

}  // namespace

void write_record(std::ostream& stream, std::string_view kind, const Attributes& attributes) {
    Encoder body;
    for (const auto& [name, attribute] : attributes) {
        body.text(name);
        body.word<std::uint64_t>(attribute.size());
        for (const Item& item : attribute) body.item(item);
    }
    const std::vector<Bytes> parts = body.parts();
    Header header{.checksum = checksum_of_parts(parts)};
    for (const Bytes part : parts) header.length += part.size();
    kind.copy(header.kind.data(), header.kind.size());
    stream.write(reinterpret_cast<const char*>(&header), sizeof header);
    for (const Bytes part : parts) stream.write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
}

Record read_record(std::istream& stream, std::uint64_t& remaining, const std::optional<MappedFile>& mapped) {
    Header header;
    read_bytes(stream, std::as_writable_bytes(std::span(&header, 1)));
    require(remaining >= sizeof header && header.length <= remaining - sizeof header, "it is cut off");
    remaining -= sizeof header + header.length;
    const auto storage = std::make_unique_for_overwrite<std::byte[]>(mapped ? 0 : header.length);
    const Bytes body = mapped ? mapped->bytes().last(remaining + header.length).first(header.length)
                              : Bytes(storage.get(), header.length);
    if (mapped)
        stream.seekg(std::ssize(body), std::ios::cur);
    else
        read_bytes(stream, {storage.get(), header.length});

    Record record{.kind = {header.kind.begin(), std::ranges::find(header.kind, '\0')}};
    if (checksum(body) != header.checksum) return record;
    record.attributes.emplace();
    for (Decoder decoder(body, mapped); !decoder.at_end();) {
        Attribute& attribute = (*record.attributes)[decoder.text()];
        for (std::uint64_t count = decoder.word(); count > 0; --count) attribute.push_back(decoder.item());
    }
    return record;
}

}  // namespace clarion
