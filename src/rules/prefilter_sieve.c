#include "rules/prefilter_sieve.h"

uint64_t sieve_portable(const sieve *table, const char *bytes)
{
    uint64_t found = 0;
#pragma GCC unroll 8
    for (int i = SIEVE_GRAMS - 1; i >= 0; i--)
        found = found * 2 + sieve_has(table, gram_at(bytes + i * GRAM_BYTES));
    return found;
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) static uint64_t sieve_avx2(const sieve *table, const char *bytes)
{
    enum { LANES = 8 };
    uint64_t found = 0;
#pragma GCC unroll 8
    for (int i = 0; i < SIEVE_GRAMS; i += LANES) {
        __m256i grams = _mm256_loadu_si256((const __m256i *)(bytes + i * GRAM_BYTES));
        grams = _mm256_or_si256(grams, _mm256_set1_epi32(GRAM_CASE_BITS));
        __m256i hashes = _mm256_mullo_epi32(grams, _mm256_set1_epi32((int)GRAM_MULTIPLIER));
        hashes = _mm256_srli_epi32(hashes, 32 - SIEVE_HASH_BITS);
        __m256i words = _mm256_i32gather_epi32((const int *)table->words,
                                               _mm256_srli_epi32(hashes, 5), sizeof(uint32_t));
        /* Shifting left by 31 less the bit's number moves that bit into the sign. */
        words = _mm256_sllv_epi32(words, _mm256_andnot_si256(hashes, _mm256_set1_epi32(31)));
        found |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(words)) << i;
    }
    return found;
}
#endif

sieve_kernel *sieve_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return sieve_avx2;
#endif
    return sieve_portable;
}
