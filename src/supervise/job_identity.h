/* Whether two supervisors that are given one folder at the same time guard parts of one job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t host, job; /* hashes; `job` covers the scheduler's id and the rendezvous */
    bool spans_nodes;   /* the command or the environment says that there are several parts */
} job_identity;

job_identity job_identity_of(char *const *command, const char *host);
bool job_identity_shared(const job_identity *a, const job_identity *b);

/* As lines of an open file, of which the first is read. */
enum { JOB_IDENTITY_BYTES = 36 };
bool job_identity_append(int fd, const job_identity *identity);
bool job_identity_read(int fd, job_identity *out);
