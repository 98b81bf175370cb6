#include "tensor/format.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

static const float_format formats[FLOAT_FORMAT_COUNT] = {
    [FIRSTFAULT_F64] = {"float64", 8, 52, -1022, UINT64_C(0x7ff0000000000000), true},
    [FIRSTFAULT_F32] = {"float32", 4, 23, -126, 0x7f800000, true},
    [FIRSTFAULT_F16] = {"float16", 2, 10, -14, 0x7c00, true},
    [FIRSTFAULT_BF16] = {"bfloat16", 2, 7, -126, 0x7f80, true},
    [FIRSTFAULT_F8_E4M3FN] = {"float8_e4m3fn", 1, 3, -6, 0x7f, false},
    [FIRSTFAULT_F8_E5M2] = {"float8_e5m2", 1, 2, -14, 0x7c, true},
};

static const struct {
    firstfault_dtype part;
    const char *names[5];
} dtypes[] = {
    [FIRSTFAULT_F64] = {FIRSTFAULT_F64, {"float64", "fp64", "f64", "double"}},
    [FIRSTFAULT_F32] = {FIRSTFAULT_F32, {"float32", "fp32", "f32"}},
    [FIRSTFAULT_F16] = {FIRSTFAULT_F16, {"float16", "fp16", "f16", "half"}},
    [FIRSTFAULT_BF16] = {FIRSTFAULT_BF16, {"bfloat16", "bf16"}},
    [FIRSTFAULT_F8_E4M3FN] = {FIRSTFAULT_F8_E4M3FN, {"float8_e4m3fn", "e4m3fn", "e4m3"}},
    [FIRSTFAULT_F8_E5M2] = {FIRSTFAULT_F8_E5M2, {"float8_e5m2", "e5m2"}},
    [FIRSTFAULT_COMPLEX128] = {FIRSTFAULT_F64, {"complex128"}},
    [FIRSTFAULT_COMPLEX64] = {FIRSTFAULT_F32, {"complex64"}},
    [FIRSTFAULT_COMPLEX32] = {FIRSTFAULT_F16, {"complex32"}},
};

const float_format *float_format_of(firstfault_dtype dtype)
{
    return (size_t)dtype < COUNT_OF(dtypes) ? &formats[dtypes[dtype].part] : NULL;
}

size_t dtype_size(firstfault_dtype dtype)
{
    firstfault_dtype part = dtypes[dtype].part;
    return formats[part].width * (part == dtype ? 1 : 2);
}

bool dtype_parse(const char *name, firstfault_dtype *out)
{
    for (size_t dtype = 0; dtype < COUNT_OF(dtypes); dtype++)
        for (const char *const *known = dtypes[dtype].names; *known != NULL; known++)
            if (strcmp(name, *known) == 0) {
                *out = (firstfault_dtype)dtype;
                return true;
            }
    return false;
}

double float_format_value(const float_format *format, uint64_t magnitude)
{
    if (format->width == sizeof(double)) { /* arithmetic would lose a subnormal under FTZ */
        double value;
        memcpy(&value, &magnitude, sizeof value);
        return value;
    }
    /* Subnormals share the scale of the first normal binade, without its implicit bit. */
    uint64_t field = magnitude >> format->fraction_bits, binade = field == 0 ? 0 : field - 1;
    uint64_t significand = magnitude - (binade << format->fraction_bits);
    return ldexp((double)significand,
                 format->min_exponent + (int)binade - (int)format->fraction_bits);
}

uint64_t float_format_ceiling(const float_format *format, double value)
{
    if (value <= 0)
        return 0;
    if (!(value <= float_format_value(format, format->first_nonfinite - 1)))
        return format->first_nonfinite;
    int exponent = ilogb(value) > format->min_exponent ? ilogb(value) : format->min_exponent;
    uint64_t significand = (uint64_t)ceil(ldexp(value, (int)format->fraction_bits - exponent));
    return ((uint64_t)(exponent - format->min_exponent) << format->fraction_bits) + significand;
}

/* The least double that rounds to `magnitude` or above. A tie goes to the even neighbour. */
static double rounding_threshold(const float_format *format, uint64_t magnitude)
{
    double above = float_format_value(format, magnitude);
    if (format->width == sizeof(double))
        return above;
    double tie = (float_format_value(format, magnitude - 1) + above) / 2;
    return magnitude % 2 == 0 ? tie : nextafter(tie, INFINITY);
}

cast_limits float_format_limits(const float_format *format)
{
    return (cast_limits){
        .nonzero_from = rounding_threshold(format, 1),
        .normal_from = rounding_threshold(format, UINT64_C(1) << format->fraction_bits),
        .overflow_from = rounding_threshold(format, format->first_nonfinite),
        .largest = float_format_value(format, format->first_nonfinite - 1),
    };
}
