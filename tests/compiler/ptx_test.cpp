#include "device/ptx.hpp"

#include "tests/support/errors.hpp"

#include <array>

namespace clarion::testing {
namespace {

TEST(Ptx, IsRetargetedAndBounded) {
    const KernelCode kernel{.entry_point = "product", .resident_groups = 2, .needs_sm_90a = true};
    const std::string before = ".target sm_90, texmode_independent\n"
                               ".entry stop()\n{\nnot_yet_edited;\n}\n"
                               ".entry product()\n{\n//sm_90a wgmma.fence.sync.aligned;\n}\n";
    EXPECT_EQ(edit_ptx(before, std::array{&kernel}),
              ".target sm_90a, texmode_independent\n"
              ".entry stop()\n{\n//not_yet_edited;\n}\n"
              ".entry product()\n.minnctapersm 2\n{\n         wgmma.fence.sync.aligned;\n}\n");
}

TEST(Ptx, HasStagesPastedIntoEachChain) {
    const std::string before = "\n.entry stage()\n{\n{\nwork;\n}\n\tret;\n}"
                               "\n.entry first()\n{\n//paste stage;\n}"
                               "\n.entry second()\n{\n//paste stage;\n}";
    const std::string pasted = "\n{\n\n{\n{\nwork;\n}\n\tbra STAGE_END;\nSTAGE_END:\n}\n}";
    EXPECT_EQ(edit_ptx(before, {}), "\n.entry first()" + pasted + "\n.entry second()" + pasted);
}

TEST(Ptx, ThatIsNoneFailsTheBuild) {
    const KernelCode kernel{.entry_point = "product", .needs_sm_90a = true};
    EXPECT_TRUE(fails_with([&] { edit_ptx("\177ELF", std::array{&kernel}); }, "sm_90"));
}

}  // namespace
}  // namespace clarion::testing
