// libFuzzer's entry point. scripts/fuzz sets the variables.
#include "fuzz/targets.h"
#include "platform/system.h"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t count)
{
    using namespace tierscope;
    testing::runFuzzTarget(environmentValue("FUZZ_TARGET"), {bytes, count}, environmentValue("FUZZ_SEEDS"),
                           environmentValue("FUZZ_SCRATCH"));
    return 0;
}
