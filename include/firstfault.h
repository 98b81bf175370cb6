/* firstfault: name the first fault of a training job.
 *
 * Conventions
 *   - A function that can fail returns a firstfault_status and takes a firstfault_error last.
 *     The error may be NULL. Outputs are written only on success.
 *   - The library never prints, exits or installs a signal handler.
 *   - Use one handle from one thread at a time. Different handles are independent.
 *   - Strings are UTF-8. Those that a handle returns live as long as the handle.
 */
#ifndef FIRSTFAULT_H
#define FIRSTFAULT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FIRSTFAULT_VERSION "0.1.0"
#define FIRSTFAULT_API __attribute__((visibility("default")))

/* The version of the library that is loaded, which may be newer than FIRSTFAULT_VERSION. */
FIRSTFAULT_API const char *firstfault_version(void);

/* ---- Errors ---- */

typedef enum {
    FIRSTFAULT_OK = 0,
    FIRSTFAULT_ERR_ARGUMENT = 1,    /* the caller passed something invalid */
    FIRSTFAULT_ERR_MEMORY = 2,      /* an allocation failed */
    FIRSTFAULT_ERR_SYSTEM = 3,      /* a system call failed */
    FIRSTFAULT_ERR_FORMAT = 4,      /* the input is malformed or cut short */
    FIRSTFAULT_ERR_LIMIT = 5,       /* the input is past a documented limit */
    FIRSTFAULT_ERR_UNSUPPORTED = 6, /* a format or feature that is not handled, or no GPU driver */
    FIRSTFAULT_ERR_TIMEOUT = 7      /* a deadline passed */
} firstfault_status;

/* Owned by the caller and written only on failure. Holds no heap memory. */
typedef struct {
    firstfault_status status;
    char message[512]; /* what was observed, on one line that is safe to print */
    const char *hint;  /* static text saying what to try next, or NULL */
} firstfault_error;

/* ---- Statistics of an array ---- */

typedef enum {
    FIRSTFAULT_F64 = 0,
    FIRSTFAULT_F32 = 1,
    FIRSTFAULT_F16 = 2,
    FIRSTFAULT_BF16 = 3,
    FIRSTFAULT_F8_E4M3FN = 4,
    FIRSTFAULT_F8_E5M2 = 5,
    FIRSTFAULT_COMPLEX128 = 6,
    FIRSTFAULT_COMPLEX64 = 7,
    FIRSTFAULT_COMPLEX32 = 8
} firstfault_dtype;

/* A view of host memory in the machine's byte order. `data` needs no alignment. */
typedef struct {
    const void *data; /* the element whose indices are all 0 */
    firstfault_dtype dtype;
    size_t ndim;            /* 0 for a scalar; at most 64 */
    const int64_t *shape;   /* ndim sizes */
    const int64_t *strides; /* ndim steps in bytes, of any sign; NULL for row-major order */
} firstfault_array;

/* The three magnitudes are those of the finite values, and NaN when there is no such value: in an
 * empty or all-NaN array, or for min_nonzero in an array of zeros. A complex element counts as two
 * values, its real and imaginary parts. */
typedef struct {
    double abs_min, abs_max, min_nonzero;
    uint64_t count, nans, pos_infs, neg_infs, zeros;
} firstfault_stats;

/* Reads the array once, with no copy and no heap allocation. A large array is shared among at most
 * `max_threads` threads; 0 means the CPUs available, within OMP_NUM_THREADS. */
FIRSTFAULT_API firstfault_status firstfault_array_stats(const firstfault_array *array,
                                                        unsigned max_threads, firstfault_stats *out,
                                                        firstfault_error *err);

/* ---- Verdicts ---- */

/* What failed first, the evidence, and what to do. Release it with firstfault_verdict_destroy. */
typedef struct firstfault_verdict firstfault_verdict;

/* Diagnoses logs, folders of logs, a run folder or a folder of node records, as `firstfault why`
 * does. `rule_files` are rule files of your own, and may be NULL when `rule_file_count` is 0. */
FIRSTFAULT_API firstfault_status firstfault_diagnose(const char *const *paths, size_t path_count,
                                                     const char *const *rule_files,
                                                     size_t rule_file_count,
                                                     firstfault_verdict **out,
                                                     firstfault_error *err);

/* Diagnoses the text of an error that is known to have happened, so the cause is never "none". */
FIRSTFAULT_API firstfault_status firstfault_classify(const char *text, firstfault_verdict **out,
                                                     firstfault_error *err);

/* A name such as "gpu.oom"; "none" for no fault, "unknown" for a fault that nothing explains. */
FIRSTFAULT_API const char *firstfault_verdict_cause(const firstfault_verdict *verdict);

/* One of "restart", "shrink", "rollback", "requeue", "exclude", "fix", "stop" and "none". */
FIRSTFAULT_API const char *firstfault_verdict_action(const firstfault_verdict *verdict);

/* One sentence that says what happened. */
FIRSTFAULT_API const char *firstfault_verdict_summary(const firstfault_verdict *verdict);

/* The global rank at fault, or -1 when the evidence does not show it. */
FIRSTFAULT_API int firstfault_verdict_rank(const firstfault_verdict *verdict);

/* The host at fault, or NULL when the evidence does not show it. */
FIRSTFAULT_API const char *firstfault_verdict_host(const firstfault_verdict *verdict);

/* The UUID of the GPU at fault, or NULL when the evidence does not show it. */
FIRSTFAULT_API const char *firstfault_verdict_gpu(const firstfault_verdict *verdict);

/* Whether the process that met the fault can no longer use its GPU, and must be replaced. */
FIRSTFAULT_API bool firstfault_verdict_is_sticky(const firstfault_verdict *verdict);

/* The whole verdict as JSON (schema 1), or as a plain-text report. Release `*out` with free(). */
FIRSTFAULT_API firstfault_status firstfault_verdict_json(const firstfault_verdict *verdict,
                                                         char **out, firstfault_error *err);
FIRSTFAULT_API firstfault_status firstfault_verdict_text(const firstfault_verdict *verdict,
                                                         char **out, firstfault_error *err);

/* Accepts NULL. */
FIRSTFAULT_API void firstfault_verdict_destroy(firstfault_verdict *verdict);

/* ---- GPU health ---- */

/* Reads NVIDIA GPUs through NVML, in a child process, so a driver that hangs cannot hang the
 * caller. The child is a fork, made at the first check: make that one early, before the program has
 * grown or used CUDA. A monitor does not work in a fork of the process that created it. */
typedef struct firstfault_monitor firstfault_monitor;

/* `gpus` lists indices or UUIDs, as "0,2"; NULL means all. A driver that takes over
 * `timeout_seconds` to answer has lost its GPU; 0 means 10. */
FIRSTFAULT_API firstfault_status firstfault_monitor_create(const char *gpus, double timeout_seconds,
                                                           firstfault_monitor **out,
                                                           firstfault_error *err);

/* Reads every GPU, and judges all that happened since the first check. A sick GPU is a verdict,
 * not an error. With no driver or no GPU this returns FIRSTFAULT_ERR_UNSUPPORTED. */
FIRSTFAULT_API firstfault_status firstfault_monitor_check(firstfault_monitor *monitor,
                                                          firstfault_verdict **out,
                                                          firstfault_error *err);

/* How many GPUs the last check found. A GPU keeps its number, from 0, while the monitor lives. */
FIRSTFAULT_API size_t firstfault_monitor_gpu_count(const firstfault_monitor *monitor);

/* A number from the last check, by its name in `firstfault monitor --json`: "temperature",
 * "utilization", "memory_used", "ecc_uncorrected", "index" and so on. NaN when it is not known. */
FIRSTFAULT_API double firstfault_monitor_reading(const firstfault_monitor *monitor, size_t gpu,
                                                 const char *name);

/* Its "uuid", "name", "pci_bus_id" or "state"; NULL when not known. Valid until the next check. */
FIRSTFAULT_API const char *firstfault_monitor_label(const firstfault_monitor *monitor, size_t gpu,
                                                    const char *name);

/* Ends the child, within half a second even if it is stuck. Accepts NULL. */
FIRSTFAULT_API void firstfault_monitor_destroy(firstfault_monitor *monitor);

#ifdef __cplusplus
}
#endif

#endif
