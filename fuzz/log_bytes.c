/* Any bytes as a job's logs, through unpacking, decoding, reading and reasoning. A form feed starts
 * the next log. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "logs/analysis.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void add_log(log_analysis *analysis, const char *name, const uint8_t *data, size_t size)
{
    int fd = memfd_create("log", 0);
    require(fd >= 0 && file_write_all(fd, data, size) && lseek(fd, 0, SEEK_SET) == 0);
    require(log_analysis_add_descriptor(analysis, fd, name, NULL) == FIRSTFAULT_OK);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"job.log", "rank1.log", "run/attempt_0/1/stderr.log",
                                        "run/attempt_1/0/stdout.log"};
    log_analysis *analysis = NULL;
    require(log_analysis_create(NULL, &analysis, NULL) == FIRSTFAULT_OK);
    for (size_t i = 0; i < COUNT_OF(names) && size > 0; i++) {
        const uint8_t *end = i + 1 < COUNT_OF(names) ? memchr(data, '\f', size) : NULL;
        size_t length = end != NULL ? (size_t)(end - data) + 1 : size;
        add_log(analysis, names[i], data, length);
        data += length;
        size -= length;
    }
    finding_list findings = {0};
    job_outcome outcome = OUTCOME_UNKNOWN;
    firstfault_verdict *verdict = NULL;
    char *report = NULL;
    require(log_analysis_finish(analysis, &findings, &outcome, NULL) == FIRSTFAULT_OK);
    log_analysis_destroy(analysis);
    require(verdict_decide(&findings, outcome, &verdict, NULL) == FIRSTFAULT_OK);
    require(firstfault_verdict_text(verdict, &report, NULL) == FIRSTFAULT_OK);
    for (const char *at = report; *at != '\0'; at++)
        require((unsigned char)*at >= ' ' || *at == '\n');
    free(report);
    firstfault_verdict_destroy(verdict);
    return 0;
}
