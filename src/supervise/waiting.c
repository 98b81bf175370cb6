/* Weak definitions that let `run` link while the layers below it are being added. */
#include "base/error.h"
#include "checkpoint/scan.h"
#include "doctor/doctor.h"
#include "gpu/job.h"
#include "logs/analysis.h"
#include "logs/flight_recorder.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
#define MISSING { return error_set(err, FIRSTFAULT_ERR_UNSUPPORTED, NULL, "%s is not built", __func__); }
WEAK firstfault_status scan_checkpoints(const char *const *p, size_t n, const scan_options *o, finding_list *f, scan_result *r, firstfault_error *err) MISSING
WEAK firstfault_status flight_analyse(const char *const *p, size_t n, finding_list *out, firstfault_error *err) { return FIRSTFAULT_OK; }
WEAK firstfault_status log_stream_open(log_analysis *a, const char *n, int r, const char *h, log_stream **out, firstfault_error *err) MISSING
WEAK firstfault_status log_stream_feed(log_stream *s, const void *b, size_t n, firstfault_error *err) MISSING
WEAK firstfault_status doctor_examine(const doctor_options *o, doctor_report *r, firstfault_error *err) { return FIRSTFAULT_OK; }
WEAK void doctor_report_free(doctor_report *r) {}
WEAK bool doctor_matters_before_job(const finding *item) { return false; }
WEAK firstfault_status doctor_keep_for_later(const doctor_report *r, finding_list *out, firstfault_error *err) { return FIRSTFAULT_OK; }
WEAK firstfault_status gpu_monitor_create(const gpu_monitor_options *o, gpu_monitor **out, firstfault_error *err) MISSING
WEAK void gpu_monitor_destroy(gpu_monitor *m) {}
WEAK int gpu_monitor_fd(const gpu_monitor *m) { return -1; }
WEAK firstfault_status gpu_monitor_step(gpu_monitor *m, firstfault_error *err) MISSING
WEAK uint64_t gpu_monitor_sample_count(const gpu_monitor *m) { return 0; }
WEAK bool gpu_monitor_next_change(gpu_monitor *m, gpu_change *out) { return false; }
WEAK pid_t gpu_monitor_pid(const gpu_monitor *m) { return 0; }
WEAK void gpu_job_begin(gpu_monitor *m) {}
WEAK firstfault_status gpu_job_findings(gpu_monitor *m, const gpu_job *j, bool failed, finding_list *f, firstfault_error *err) { return FIRSTFAULT_OK; }
WEAK bool gpu_job_wait_for_memory(gpu_monitor *m, const gpu_job *j, double seconds) { return true; }
