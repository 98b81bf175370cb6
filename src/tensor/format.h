/* The floating-point formats, and what their bits mean.
 *
 * With the sign bit cleared, the bits of a value are its "magnitude". Magnitudes order as the
 * absolute values do, with infinity and then NaN above every finite one, so the kernels need only
 * integer comparisons and are blind to the FPU's flush-to-zero mode. */
#pragma once

#include "firstfault.h"

typedef struct {
    const char *name;         /* as PyTorch and NumPy spell it */
    unsigned width;           /* in bytes */
    unsigned fraction_bits;   /* stored bits after the binary point */
    int min_exponent;         /* the smallest normal value is 2 to this power */
    uint64_t first_nonfinite; /* the magnitude after the largest finite one */
    bool has_infinity;        /* whether that magnitude is infinity, rather than NaN */
} float_format;

/* The real dtypes come first in firstfault_dtype. */
enum { FLOAT_FORMAT_COUNT = FIRSTFAULT_F8_E5M2 + 1 };

/* The format of a dtype's values, which for a complex one are its parts. NULL for a bad dtype. */
const float_format *float_format_of(firstfault_dtype dtype);

/* The size of one element in bytes. The dtype must be valid. */
size_t dtype_size(firstfault_dtype dtype);

/* Reads a name such as "float16", "fp16", "half" or "complex64". False if there is no such one. */
bool dtype_parse(const char *name, firstfault_dtype *out);

static inline uint64_t float_sign_bit(unsigned width)
{
    return UINT64_C(1) << (8 * width - 1);
}

/* The absolute value that a finite magnitude stands for. */
double float_format_value(const float_format *format, uint64_t magnitude);

/* The least magnitude whose value is at least `value`; first_nonfinite if there is none. */
uint64_t float_format_ceiling(const float_format *format, double value);

/* What rounding to a format (to nearest, ties to even) does to an absolute value. Each `_from` is
 * the least double with that fate or a later one. */
typedef struct {
    double nonzero_from;  /* below this, flushed to zero */
    double normal_from;   /* below this, subnormal */
    double overflow_from; /* from here, too large to round to `largest` */
    double largest;
} cast_limits;

cast_limits float_format_limits(const float_format *format);
