/* A pickle on its own, and as the start of a torch.save file in the legacy format. */
#include "formats/pickle.h"
#include "scratch_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pool memory = {.limit = 64 << 20};
    pickle_result pickle;
    if (pickle_read(&memory, data, size, &pickle, NULL) == FIRSTFAULT_OK &&
        (pickle.root == NULL || pickle.length > size))
        abort();
    pool_free(&memory);
    scan_input("model.pt", data, size);
    return 0;
}
