/* Weak definitions that let `why` link while the layers below it are being added. */
#include "base/error.h"
#include "diagnose/diagnose.h"
#include "logs/explain.h"
#include "supervise/run_folder.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
#define MISSING { return error_set(err, FIRSTFAULT_ERR_UNSUPPORTED, NULL, "%s is not built", __func__); }
WEAK bool run_folder_recognise(const char *path) { return false; }
WEAK void log_analysis_destroy(log_analysis *analysis) {}
WEAK size_t log_analysis_source_count(const log_analysis *analysis) { return 0; }
WEAK firstfault_status run_folder_verdict(const char *path, const string_list *rule_files, firstfault_verdict **out, firstfault_error *err) MISSING
WEAK firstfault_status explain_word(const char *word, buffer *out, firstfault_error *err) MISSING
WEAK firstfault_status log_analysis_create(const log_options *options, log_analysis **out, firstfault_error *err) MISSING
WEAK firstfault_status log_analysis_add_paths(log_analysis *analysis, const char *const *paths, size_t path_count, firstfault_error *err) MISSING
WEAK firstfault_status log_analysis_add_descriptor(log_analysis *analysis, int fd, const char *name, firstfault_error *err) MISSING
WEAK firstfault_status log_analysis_finish(log_analysis *analysis, finding_list *findings, job_outcome *outcome, firstfault_error *err) MISSING
