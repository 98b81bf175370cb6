/* The range of one column of a matrix, read in place.
 *
 *   cc array_stats.c $(pkg-config --cflags --libs firstfault)
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include <firstfault.h>

int main(void)
{
    const float matrix[3][2] = {{1, 0.5F}, {2, NAN}, {3, -8}};
    const firstfault_array column = {
        .data = &matrix[0][1],
        .dtype = FIRSTFAULT_F32,
        .ndim = 1,
        .shape = (const int64_t[]){3},
        .strides = (const int64_t[]){sizeof matrix[0]},
    };
    firstfault_stats stats;
    firstfault_error err;
    if (firstfault_array_stats(&column, 0, &stats, &err) != FIRSTFAULT_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("from %g to %g, with %" PRIu64 " NaN\n", stats.abs_min, stats.abs_max, stats.nans);
    return 0;
}
