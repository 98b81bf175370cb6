/* What every call of the fake driver does first, and how it finds its answer. */
#pragma once

#include "script.h"
#include "types.h"

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    TIMEOUT = 10,
    VERSION_MISMATCH = 25,
};

/* Hangs, crashes or returns a code, if the script says so for this call or for this GPU. */
nvmlReturn_t enter(const char *call, int gpu);

#define ENTER(gpu)                                                                                 \
    do {                                                                                           \
        nvmlReturn_t code_ = enter(__func__, gpu);                                                 \
        if (code_ != SUCCESS)                                                                      \
            return code_;                                                                          \
    } while (0)

int gpu_of(nvmlDevice_t device);
nvmlDevice_t handle_of(int gpu);

/* A key that is not set is not supported, and the value "!N" is the code N. */
nvmlReturn_t get_u64(int gpu, const char *key, u64 *out);
nvmlReturn_t get_u32(int gpu, const char *key, unsigned *out);
