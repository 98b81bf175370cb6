/* Stands in for the compiler's header, so that avx512.c runs unchanged on a CPU without AVX-512. */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>

/* SIMDe 0.7 lacks these two. */
#ifndef _mm512_cmpeq_epi16_mask
#define _mm512_cmpeq_epi16_mask(a, b)                                                              \
    (_mm512_cmpge_epi16_mask(a, b) & _mm512_cmpge_epi16_mask(b, a))
#endif
#ifndef _mm512_cmpgt_epi16_mask
#define _mm512_cmpgt_epi16_mask(a, b) (~_mm512_cmpge_epi16_mask(b, a))
#endif

/* The compiler must not use the real instructions either. */
#define target(instruction_sets) unused
#define __builtin_cpu_supports(feature) 1
