/* A safetensors file, and with it the JSON tree. */
#include "scratch_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scan_input("model.safetensors", data, size);
    return 0;
}
