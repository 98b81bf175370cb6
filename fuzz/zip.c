/* A torch.save archive. The seeds have no CRCs, so that changes reach the pickle inside. */
#include "scratch_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scan_input("model.pt", data, size);
    return 0;
}
