#include "tensor/kernel.h"

const tensor_kernel *const tensor_kernels[] = {
#if defined(__x86_64__)
    &avx512_kernel,
    &avx2_kernel,
#elif defined(__aarch64__)
    &neon_kernel,
#endif
    &portable_kernel,
    NULL,
};

const tensor_kernel *tensor_kernel_best(void)
{
    const tensor_kernel *const *kernel = tensor_kernels;
    while (kernel[1] != NULL && !(*kernel)->is_supported())
        kernel++;
    return *kernel;
}
