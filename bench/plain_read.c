/* The least that can be done with every byte: OR them together, in the CPU's widest vectors. */
#include <stdatomic.h>

#include "base/parallel.h"
#include "firstfault.h"

#define DEFINE_READER(name, width, attributes)                                                     \
    attributes static uint64_t name(const unsigned char *data, size_t length)                      \
    {                                                                                              \
        typedef uint64_t vector __attribute__((vector_size(width), aligned(1), may_alias));        \
        vector a = {0}, b = {0}, c = {0}, d = {0};                                                 \
        const vector *end = (const vector *)(data + length);                                       \
        for (const vector *at = (const vector *)data; at < end; at += 4) {                         \
            a |= at[0];                                                                            \
            b |= at[1];                                                                            \
            c |= at[2];                                                                            \
            d |= at[3];                                                                            \
        }                                                                                          \
        a |= b | c | d;                                                                            \
        uint64_t all = 0;                                                                          \
        for (size_t lane = 0; lane < sizeof a / sizeof all; lane++)                                \
            all |= a[lane];                                                                        \
        return all;                                                                                \
    }

DEFINE_READER(read_16, 16, )
#if defined(__x86_64__)
DEFINE_READER(read_32, 32, __attribute__((target("avx2"))))
DEFINE_READER(read_64, 64, __attribute__((target("avx512f"))))
#endif

typedef struct {
    const unsigned char *data;
    size_t share;
    _Atomic uint64_t all;
} read_job;

static void read_share(void *context, size_t index, unsigned worker)
{
    (void)worker;
    uint64_t (*reader)(const unsigned char *, size_t) = read_16;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        reader = __builtin_cpu_supports("avx512f") ? read_64 : read_32;
#endif
    read_job *job = context;
    atomic_fetch_or(&job->all, reader(job->data + index * job->share, job->share));
}

/* `length` is a multiple of 2 KiB for each thread. */
FIRSTFAULT_API uint64_t plain_read(const void *data, size_t length, unsigned threads);

uint64_t plain_read(const void *data, size_t length, unsigned threads)
{
    size_t shares = threads == 1 ? 1 : 8 * threads; /* as the kernel shares out its work */
    read_job job = {.data = data, .share = length / shares};
    parallel_for(shares, threads, read_share, &job);
    return job.all;
}
