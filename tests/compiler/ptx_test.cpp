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

TEST(Ptx, ThatIsNoneFailsTheBuild) {
    const KernelCode kernel{.entry_point = "product", .needs_sm_90a = true};
    EXPECT_TRUE(fails_with([&] { edit_ptx("\177ELF", std::array{&kernel}); }, "sm_90"));
}

}  // namespace
}  // namespace clarion::testing
