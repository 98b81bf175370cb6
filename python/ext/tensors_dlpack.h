/* The few parts of DLPack 1.x that reading an array needs. A test holds them to the real header. */
#pragma once

#include <stdint.h>

enum { DLPACK_MAJOR = 1 };
enum { DLPACK_CPU = 1, DLPACK_CUDA_HOST = 3, DLPACK_ROCM_HOST = 11 };
enum {
    DLPACK_FLOAT = 2,
    DLPACK_BFLOAT = 4,
    DLPACK_COMPLEX = 5,
    DLPACK_F8_E4M3FN = 10,
    DLPACK_F8_E5M2 = 12,
};

/* DLTensor, which is also how a DLManagedTensor begins. */
typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL for row-major order */
    uint64_t byte_offset;
} dlpack_tensor;

/* DLPackExchangeAPI. */
typedef struct {
    uint32_t major, minor;
    const void *older_api;
    void (*unused[3])(void);
    /* May be NULL. Borrows from the object; returns 0, or -1 with a Python exception set. */
    int (*describe)(void *object, dlpack_tensor *out);
} dlpack_exchange_api;
