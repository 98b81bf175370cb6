/* The vector kernel, written once. The file of each instruction set includes this after it has
 * defined `vector`, VECTOR_TARGET and these operations on signed lanes of `width` bytes:
 *
 *   vector_load(bytes)                         at any alignment
 *   vector_splat(width, bits)
 *   vector_and(a, b)
 *   vector_add, _min, _max(width, a, b)        addition wraps
 *   vector_count_equal(width, counts, a, b)    adds 1 to each lane of `counts` where a == b
 *   vector_count_less(width, counts, a, b)     the same where a < b
 *   vector_keep_less(width, a, b)              a where a < b, and 0 elsewhere
 *   vector_sum_bytes(a)
 *
 * It gets back run_tally, run_peak and run_count_below for its tensor_kernel. */
#pragma once

#include "tensor/kernel.h"

#define VECTOR_LOOP VECTOR_TARGET KERNEL_INLINE

enum {
    STEP_BYTES = 4 * sizeof(vector),
    /* Every lane counts in its low byte, so a block holds fewer than 256 vectors. It also fits the
     * first-level cache, from which a block with a NaN or an infinity is read again. */
    BLOCK_BYTES = 60 * STEP_BYTES,
    CACHE_LINE_BYTES = 64,
    PREFETCH_BYTES = 2048,
};

/* The bytes of `run` that make whole steps. */
static inline size_t stepped_bytes(unsigned width, value_run run)
{
    return run.count * width / STEP_BYTES * STEP_BYTES;
}

static inline size_t block_end(size_t start, size_t total)
{
    return total - start < BLOCK_BYTES ? total : start + BLOCK_BYTES;
}

/* The arithmetic fills the CPU's window, so it would ask for memory later than a plain read does.
 * A prefetch never faults, even past the end. */
KERNEL_INLINE void prefetch_ahead_of(const unsigned char *step)
{
#pragma GCC unroll 4
    for (size_t line = 0; line < STEP_BYTES; line += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)((uintptr_t)step + PREFETCH_BYTES + line));
}

VECTOR_LOOP vector magnitudes_at(unsigned width, const unsigned char *step, size_t index)
{
    return vector_and(vector_load(step + index * sizeof(vector)),
                      vector_splat(width, float_sign_bit(width) - 1));
}

VECTOR_LOOP vector max_of_four(unsigned width, vector a, vector b, vector c, vector d)
{
    return vector_max(width, vector_max(width, a, b), vector_max(width, c, d));
}

/* Adding the greatest signed number sends zero to the top of the order and keeps the order of all
 * other magnitudes, so the least of these keys belongs to the smallest nonzero value. */
VECTOR_LOOP vector least_key(unsigned width, vector a, vector b)
{
    vector greatest = vector_splat(width, float_sign_bit(width) - 1);
    return vector_min(width, vector_add(width, a, greatest), vector_add(width, b, greatest));
}

VECTOR_LOOP uint64_t greatest_lane(unsigned width, vector magnitudes)
{
    uint64_t greatest = 0;
    for (size_t i = 0; i < sizeof(vector) / width; i++) {
        uint64_t lane = value_bits(width, (const unsigned char *)&magnitudes, i);
        greatest = lane > greatest ? lane : greatest;
    }
    return greatest;
}

VECTOR_LOOP void lower_smallest(unsigned width, vector keys, tensor_tally *tally)
{
    const uint64_t sign = float_sign_bit(width);
    for (size_t i = 0; i < sizeof(vector) / width; i++) {
        uint64_t key = value_bits(width, (const unsigned char *)&keys, i);
        if (key >= sign && key - sign + 1 < tally->smallest)
            tally->smallest = key - sign + 1;
    }
}

/* Counts a block's NaNs and infinities, and returns the greatest finite magnitude of each lane. */
VECTOR_LOOP vector count_nonfinite(unsigned width, const float_format *format,
                                   const unsigned char *block, size_t bytes, tensor_tally *tally)
{
    const vector limit = vector_splat(width, format->first_nonfinite);
    const vector minus_limit = vector_splat(width, format->first_nonfinite | float_sign_bit(width));
    vector largest = vector_splat(width, 0), finite = largest, plus = largest, minus = largest;
    for (size_t at = 0; at < bytes; at += sizeof(vector)) {
        vector bits = vector_load(block + at), magnitudes = magnitudes_at(width, block + at, 0);
        largest = vector_max(width, largest, vector_keep_less(width, magnitudes, limit));
        finite = vector_count_less(width, finite, magnitudes, limit);
        plus = vector_count_equal(width, plus, bits, limit);
        minus = vector_count_equal(width, minus, bits, minus_limit);
    }
    uint64_t pos_infs = format->has_infinity ? vector_sum_bytes(plus) : 0;
    uint64_t neg_infs = format->has_infinity ? vector_sum_bytes(minus) : 0;
    tally->pos_infs += pos_infs;
    tally->neg_infs += neg_infs;
    tally->nans += bytes / width - vector_sum_bytes(finite) - pos_infs - neg_infs;
    return largest;
}

VECTOR_LOOP void tally_loop(unsigned width, value_run run, tensor_tally *tally)
{
    const size_t total = stepped_bytes(width, run);
    const vector zero = vector_splat(width, 0);
    const vector last_finite = vector_splat(width, run.format->first_nonfinite - 1);
    vector largest = zero, keys = least_key(width, zero, zero);
    for (size_t start = 0, end; start < total; start = end) {
        end = block_end(start, total);
        vector peaks = zero, zeros = zero;
        for (const unsigned char *at = run.data + start; at < run.data + end; at += STEP_BYTES) {
            prefetch_ahead_of(at);
            vector a = magnitudes_at(width, at, 0), b = magnitudes_at(width, at, 1);
            vector c = magnitudes_at(width, at, 2), d = magnitudes_at(width, at, 3);
            peaks = vector_max(width, peaks, max_of_four(width, a, b, c, d));
            keys = vector_min(width, keys,
                              vector_min(width, least_key(width, a, b), least_key(width, c, d)));
            zeros = vector_count_equal(width, vector_count_equal(width, zeros, a, zero), b, zero);
            zeros = vector_count_equal(width, vector_count_equal(width, zeros, c, zero), d, zero);
        }
        tally->zeros += vector_sum_bytes(zeros);
        if (vector_sum_bytes(vector_count_less(width, zero, last_finite, peaks)) > 0)
            peaks = count_nonfinite(width, run.format, run.data + start, end - start, tally);
        largest = vector_max(width, largest, peaks);
    }
    uint64_t greatest = greatest_lane(width, largest);
    tally->largest = greatest > tally->largest ? greatest : tally->largest;
    lower_smallest(width, keys, tally);
    portable_kernel.tally(value_run_after(run, total / width), tally);
}

VECTOR_LOOP uint64_t peak_loop(unsigned width, value_run run)
{
    const size_t total = stepped_bytes(width, run);
    vector peaks = vector_splat(width, 0);
    for (const unsigned char *at = run.data; at < run.data + total; at += STEP_BYTES) {
        prefetch_ahead_of(at);
        vector a = magnitudes_at(width, at, 0), b = magnitudes_at(width, at, 1);
        vector c = magnitudes_at(width, at, 2), d = magnitudes_at(width, at, 3);
        peaks = vector_max(width, peaks, max_of_four(width, a, b, c, d));
    }
    uint64_t peak = greatest_lane(width, peaks);
    uint64_t rest = portable_kernel.peak(value_run_after(run, total / width));
    return peak > rest ? peak : rest;
}

VECTOR_LOOP uint64_t count_below_loop(unsigned width, value_run run, uint64_t limit)
{
    const size_t total = stepped_bytes(width, run);
    const vector limits = vector_splat(width, limit);
    uint64_t below = 0;
    for (size_t start = 0, end; start < total; start = end) {
        end = block_end(start, total);
        vector counts = vector_splat(width, 0);
        for (const unsigned char *at = run.data + start; at < run.data + end; at += STEP_BYTES)
#pragma GCC unroll 4
            for (size_t i = 0; i < STEP_BYTES / sizeof(vector); i++)
                counts = vector_count_less(width, counts, magnitudes_at(width, at, i), limits);
        below += vector_sum_bytes(counts);
    }
    return below + portable_kernel.count_below(value_run_after(run, total / width), limit);
}

VECTOR_TARGET static void run_tally(value_run run, tensor_tally *tally)
{
    KERNEL_FOR_WIDTH(run.format->width, tally_loop, run, tally);
}

VECTOR_TARGET static uint64_t run_peak(value_run run)
{
    return KERNEL_FOR_WIDTH(run.format->width, peak_loop, run);
}

VECTOR_TARGET static uint64_t run_count_below(value_run run, uint64_t limit)
{
    return KERNEL_FOR_WIDTH(run.format->width, count_below_loop, run, limit);
}
