/* The prefilter's first pass: which 4-byte pieces ("grams") of a text are in a table of bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { GRAM_BYTES = 4, SIEVE_HASH_BITS = 19, SIEVE_GRAMS = 64 };
enum { SIEVE_BYTES = SIEVE_GRAMS * GRAM_BYTES };

#define GRAM_CASE_BITS 0x20202020U
#define GRAM_MULTIPLIER 0x9E3779B1U

typedef struct {
    uint32_t words[(1 << SIEVE_HASH_BITS) / 32];
} sieve;

/* Blind to case, and to some other differences, which a full comparison then sees. */
static inline uint32_t gram_at(const char *bytes)
{
    uint32_t gram;
    memcpy(&gram, bytes, sizeof gram);
    return gram | GRAM_CASE_BITS;
}

static inline uint32_t gram_hash(uint32_t gram)
{
    return gram * GRAM_MULTIPLIER >> (32 - SIEVE_HASH_BITS);
}

static inline void sieve_add(sieve *table, uint32_t gram)
{
    table->words[gram_hash(gram) / 32] |= 1U << (gram_hash(gram) % 32);
}

/* True for every gram that was added, and for a few others. */
static inline bool sieve_has(const sieve *table, uint32_t gram)
{
    return table->words[gram_hash(gram) / 32] >> (gram_hash(gram) % 32) & 1;
}

/* Looks up the SIEVE_GRAMS grams that lie end to end at `bytes`. Bit i answers for the i-th. */
typedef uint64_t sieve_kernel(const sieve *table, const char *bytes);

sieve_kernel sieve_portable;

/* The fastest kernel that this CPU runs. */
sieve_kernel *sieve_best(void);
