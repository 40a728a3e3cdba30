// A device that claims a matrix unit, which is not what the kernels take it for.

#include "runtime/engine.hpp"
#include "tests/embedding/scratch.hpp"
#include "tests/robustness/support.hpp"

#include <gmock/gmock.h>

namespace clarion::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ClaimedUnit : public ::testing::Test {
protected:
    Engine engine_with_wmma(bool is_emulated) {
        FoundDevice found = choose_device("");
        found.profile.drop_vendor_features();
        found.profile.matrix_instructions[MatrixInstruction::wmma] = 1024;
        found.profile.emulates_matrix_unit = is_emulated;
        const EngineOptions options{.cache_folder = cache.path(),
                                    .on_warning = [this](const auto& text) { warnings.push_back(text); }};
        return Engine(std::make_shared<Engine::Impl>(found, options));
    }

    void edit_unit(const std::string& from, const std::string& to) {
        mischief.edit_source = [=](std::string& source) {
            edit_kernels(source, "", "matrix_unit/wmma.cl", from, to);
        };
    }

    /// Also checks the result.
    static bool uses_unit(const Engine& engine) {
        const Tensor x = noise({240, 16});
        const Program program(engine, classifier(240),
                              {.precision = Precision::f16, .forced_kernels = {"contraction_matrix_unit"}});
        const Program exact(engine, classifier(240), {.vendor_kernels = false});
        EXPECT_LT(relative_error(run(engine, program, x), run(engine, exact, x)), 1e-2);
        return std::ranges::any_of(program.nodes(),
                                   [](const NodeInfo& node) { return node.kernel.ends_with("matrix_unit"); });
    }

    tests::ScratchFolder cache;
    Mischief mischief;
    std::vector<std::string> warnings;
};

TEST_F(ClaimedUnit, IsUsedIfItsLayoutIsRight) {
    EXPECT_TRUE(uses_unit(engine_with_wmma(true)));
    EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(ClaimedUnit, IsDroppedForGoodIfItsLayoutIsWrong) {
    edit_unit("(2 * (sum) + (lane) / 16,", "((sum) + (lane) / 16 * 8,");  // That of RDNA 4.
    EXPECT_FALSE(uses_unit(engine_with_wmma(true)));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("its result was wrong")));

    const Engine later = engine_with_wmma(true);
    EXPECT_FALSE(later.impl()->profile(true).has(MatrixInstruction::wmma));
    EXPECT_EQ(later.statistics().peak_bytes, 0) << "the probe ran again";
    EXPECT_EQ(warnings.size(), 2);
}

TEST_F(ClaimedUnit, IsDroppedIfTheCompilerLacksIt) {
    edit_unit("FUNCTION SUMS run_instruction", "#error\nFUNCTION SUMS run_instruction");
    EXPECT_FALSE(uses_unit(engine_with_wmma(false)));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("the driver refused")));
}

TEST_F(ClaimedUnit, IsDroppedIfItIsOnlyImitated) {
    edit_unit("#define IS_EMULATED 0", "#define IS_EMULATED 1");
    EXPECT_FALSE(uses_unit(engine_with_wmma(false)));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("no faster than the portable kernel")));
}

}  // namespace
}  // namespace clarion::testing
