#include "supervise/job_identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

static uint64_t hash_word(uint64_t hash, const char *word)
{
    for (; word != NULL && *word != '\0'; word++)
        hash = hash * 1000003 + (unsigned char)*word;
    return hash * 1000003 + 1;
}

/* The value of --name, which launchers spell with dashes or underscores. */
static const char *option_value(char *const *command, const char *name)
{
    for (; *command != NULL; command++) {
        const char *word = *command, *wanted = name;
        while (*wanted != '\0' && (*word == *wanted || (*word == '_' && *wanted == '-')))
            word++, wanted++;
        if (*wanted == '\0' && (*word == '=' || *word == '\0'))
            return *word == '=' ? word + 1 : command[1];
    }
    return NULL;
}

static bool is_several(const char *count)
{
    return count != NULL && (strchr(count, ':') != NULL || strtol(count, NULL, 10) > 1);
}

job_identity job_identity_of(char *const *command, const char *host)
{
    /* Not the master's address: its own node may know it by another name. */
    static const char *const options[] = {"--rdzv-id", "--master-port", "--main-process-port"};
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "MASTER_PORT",
                                            "TORCHELASTIC_RUN_ID"};
    static const char *const sizes[] = {"WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PET_NNODES",
                                        "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    job_identity identity = {.host = hash_word(0, host),
                             .spans_nodes = is_several(option_value(command, "--nnodes")) ||
                                            is_several(option_value(command, "--num-machines"))};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        identity.job = hash_word(identity.job, option_value(command, options[i]));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        identity.job = hash_word(identity.job, getenv(variables[i]));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        identity.spans_nodes |= is_several(getenv(sizes[i]));
    return identity;
}

bool job_identity_shared(const job_identity *a, const job_identity *b)
{
    /* A wrapper script hides the launcher's options, and then only the hosts can tell. */
    return a->job == b->job && (a->host != b->host || (a->spans_nodes && b->spans_nodes));
}

bool job_identity_append(int fd, const job_identity *identity)
{
    char text[64];
    int length = snprintf(text, sizeof text, "%016" PRIx64 " %016" PRIx64 " %d\n", identity->host,
                          identity->job, identity->spans_nodes);
    return pwrite(fd, text, (size_t)length, lseek(fd, 0, SEEK_END)) == length;
}

bool job_identity_read(int fd, job_identity *out)
{
    char text[64] = "", *next = text;
    if (pread(fd, text, sizeof text - 1, 0) <= 0)
        return false;
    out->host = strtoull(next, &next, 16);
    out->job = strtoull(next, &next, 16);
    out->spans_nodes = strtol(next, NULL, 10) != 0;
    return true;
}
