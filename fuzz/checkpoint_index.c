/* The index of a sharded or a distributed checkpoint. */
#include "scratch_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scan_input(size > 0 && data[0] == '{' ? "model.bin.index.json" : ".metadata", data, size);
    return 0;
}
