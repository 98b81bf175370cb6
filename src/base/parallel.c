#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_uint next_worker;
} work_queue;

unsigned parallel_cpu_count(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : count > PARALLEL_MAX_WORKERS ? PARALLEL_MAX_WORKERS : (unsigned)count;
}

static void drain(work_queue *queue, unsigned worker)
{
    for (size_t index; (index = atomic_fetch_add(&queue->next_index, 1)) < queue->count;)
        queue->task(queue->context, index, worker);
}

static void *worker_main(void *argument)
{
    work_queue *queue = argument;
    drain(queue, atomic_fetch_add(&queue->next_worker, 1));
    return NULL;
}

void parallel_for(size_t count, unsigned workers, parallel_task *task, void *context)
{
    work_queue queue = {.task = task, .context = context, .count = count, .next_worker = 1};
    pthread_t threads[PARALLEL_MAX_WORKERS];
    unsigned started = 0;
    if (workers > 1 && count > 1) {
        /* The host program's signals must go to its own threads. Faults stay with the faulter. */
        sigset_t blocked, before;
        sigfillset(&blocked);
        sigdelset(&blocked, SIGSEGV);
        sigdelset(&blocked, SIGBUS);
        pthread_sigmask(SIG_BLOCK, &blocked, &before);
        while (started + 1 < workers && started + 1 < count && started + 1 < PARALLEL_MAX_WORKERS &&
               pthread_create(&threads[started], NULL, worker_main, &queue) == 0)
            started++;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    drain(&queue, 0);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
