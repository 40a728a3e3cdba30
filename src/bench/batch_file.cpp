#include "bench/batch_file.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/text.hpp"

namespace clarion::bench {
namespace {

namespace fs = std::filesystem;

struct Word {
    std::string text;
    int line = 0;
};

/// Splits at white space outside quotes. Drops comments, and joins a line that ends in '\' to the next.
std::vector<Word> words_of(std::string text) {
    std::erase(text, '\r');
    std::vector<Word> words;
    int number = 0;
    bool in_word = false;
    for (std::string line : split(text, '\n')) {
        ++number;
        line.erase(line.find_last_not_of(" \t") + 1);
        line.erase(0, line.find_first_not_of(" \t"));
        const bool continues = line.ends_with('\\');
        if (continues) line.pop_back();
        bool in_quotes = false;
        for (const char letter : line) {
            if (!in_quotes && letter == '#') break;
            if (letter == '"') in_quotes = !in_quotes;
            const bool belongs = in_quotes || (letter != ' ' && letter != '\t');
            if (belongs && !in_word) words.push_back({.line = number});
            if (belongs) words.back().text += letter;
            in_word = belongs;
        }
        in_word = in_word && continues;
    }
    return words;
}

class Reader {
public:
    explicit Reader(Settings settings) : settings_(std::move(settings)) {}

    void read(const fs::path& path) {
        const std::vector<Word> words = words_of(read_text(path));
        for (const fs::path& open : open_files_)
            require(!fs::equivalent(open, path), "{} includes itself", path.string());
        open_files_.push_back(path);
        for (const Word& word : words) {
            try {
                word.text.starts_with("--") ? apply_option(word.text.substr(2)) : add_case(word.text);
            } catch (const Error& error) {
                fail(ErrorCode::invalid_file, "{}:{}: {}", path.string(), word.line, error.what());
            }
        }
        open_files_.pop_back();
    }

    std::vector<Case> cases;

private:
    void add_case(const std::string& descriptor) {
        require(settings_.driver.has_value(), "'{}' needs one of --{} before it", descriptor,
                join(driver_names, ", --"));
        expand(cases.emplace_back(*settings_.driver, descriptor, settings_.axes));
    }

    void apply_option(std::string option) {
        std::erase(option, '"');
        const std::string name = option.substr(0, option.find('='));
        const std::string value = option.substr(std::min(option.size(), name.size() + 1));
        if (const auto* const driver = std::ranges::find(driver_names, option); driver != driver_names.end())
            settings_.driver = static_cast<Driver>(driver - driver_names.begin());
        else if (option == "reset")
            settings_.axes.clear();
        else if (name == "batch")
            read(open_files_.back().parent_path() / value);
        else if (name == "axis")
            set_axis(settings_.axes, parse_axis(value));
        else if (contains(axis_options, name))
            set_axis(settings_.axes, parse_axis(option));
        else
            fail(ErrorCode::invalid_file, "--{} is none of the options --{}, --{}, --axis, --batch, --reset",
                 name, join(driver_names, ", --"), join(axis_options, ", --"));
    }

    Settings settings_;
    std::vector<fs::path> open_files_;
};

}  // namespace

std::vector<Case> read_batch_file(const fs::path& path, const Settings& settings) {
    Reader reader(settings);
    reader.read(path);
    if (reader.cases.empty()) fail(ErrorCode::invalid_file, "{}: it holds no descriptor", path.string());
    return reader.cases;
}

}  // namespace clarion::bench
