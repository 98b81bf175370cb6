/* Who is at fault when the one at fault does not say so. */
#include <signal.h>
#include <stdlib.h>

#include "logs/exits.h"
#include "logs/judge.h"

enum { WARNING_REACH = 10 }; /* lines */

static void count_in(rank_state *rank, const sighting *seen)
{
    rank->known = true;
    rank->host = rank->host != NULL ? rank->host : seen->host;
    if (sighting_has(seen, MARK_RETRY) && seen->kind != SEEN_PROCESS)
        return;
    if (seen->kind == SEEN_PROCESS && seen->step >= 0 && !sighting_has(seen, MARK_RETRY) &&
        (rank->progress == NULL || seen->step > rank->progress->step))
        rank->progress = seen;
    if (!sighting_is_fault(seen))
        return;
    if (seen->kind == SEEN_EXIT) {
        rank->exit = rank->exit != NULL ? rank->exit : seen;
        return;
    }
    rank->spoke |= !sighting_has(seen, MARK_SECONDARY);
    if (seen->kind != SEEN_MESSAGE || sighting_has(seen, MARK_EXPLAINED | MARK_SECONDARY))
        return;
    rank->error = rank->error != NULL ? rank->error : seen;
    if (rank->detail == NULL && seen->role == ROLE_SYMPTOM && seen->strength >= STRENGTH_SPECIFIC)
        rank->detail = seen;
}

bool judge_take_census(log_case *job)
{
    for (const sighting *seen = job->items; seen < job->items + job->count; seen++) {
        int highest = seen->writer.rank > seen->culprit ? seen->writer.rank : seen->culprit;
        job->rank_count = highest >= job->rank_count ? highest + 1 : job->rank_count;
    }
    job->ranks = calloc((size_t)job->rank_count + 1, sizeof *job->ranks);
    for (size_t i = 0; job->ranks != NULL && i < job->count; i++)
        if (job->items[i].writer.rank >= 0)
            count_in(&job->ranks[job->items[i].writer.rank], &job->items[i]);
    return job->ranks != NULL;
}

/* A rank that gives up waiting drops its connections, so a timeout comes before a lost peer. */
static const sighting *waiting_symptom(const log_case *job)
{
    const sighting *best = NULL;
    int best_worth = 0;
    for (const sighting *seen = job->items; seen < job->items + job->count; seen++) {
        if (!sighting_is_error(seen) || sighting_has(seen, MARK_EXPLAINED))
            continue;
        int worth = seen->cause == CAUSE_COLLECTIVE_TIMEOUT     ? 2
                    : seen->cause == CAUSE_COLLECTIVE_PEER_LOST ? 1
                                                                : 0;
        worth += worth > 0 && seen->culprit >= 0 ? 2 : 0;
        if (worth > best_worth) {
            best = seen;
            best_worth = worth;
        }
    }
    return best;
}

typedef bool rank_test(const rank_state *rank);

/* The one silent rank that passes `test`, or -1. */
static int only_silent(const log_case *job, rank_test *test)
{
    int found = -1, count = 0;
    for (int r = 0; r < job->rank_count; r++)
        if (rank_is_silent(&job->ranks[r]) && test(&job->ranks[r])) {
            found = r;
            count++;
        }
    return count == 1 ? found : -1;
}

static bool any_rank(const rank_state *rank)
{
    (void)rank;
    return true;
}

static bool needed_sigkill(const rank_state *rank)
{
    return rank->exit != NULL && rank->exit->exit_code == -SIGKILL;
}

/* A launcher lists the ranks that failed and those that it ended, but not one that exited with 0.
 */
static bool left_unlisted(const rank_state *rank)
{
    return rank->exit == NULL;
}

static bool ended_by_itself(const rank_state *rank)
{
    return rank->exit != NULL && !sighting_has(rank->exit, MARK_CLEANUP);
}

static bool did_not_end_by_itself(const rank_state *rank)
{
    return !ended_by_itself(rank);
}

/* Lines from long ago all count as equally old: most such lines were never read. */
static int64_t last_step(const rank_state *rank)
{
    return sighting_has(rank->progress, MARK_STALE_STEP) ? -1 : rank->progress->step;
}

/* The one silent rank whose progress stops before that of the other silent ranks, or -1. */
static int first_to_stop(const log_case *job)
{
    const rank_state *slowest = NULL;
    bool tied = false;
    for (const rank_state *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        if (!rank_is_silent(rank))
            continue;
        if (rank->progress == NULL || (slowest && slowest->progress->unit != rank->progress->unit))
            return -1;
        if (slowest != NULL && last_step(rank) == last_step(slowest))
            tied = true;
        if (slowest == NULL || last_step(rank) < last_step(slowest)) {
            slowest = rank;
            tied = false;
        }
    }
    return slowest != NULL && !tied ? (int)(slowest - job->ranks) : -1;
}

/* With every rank waiting, one that is a step ahead of all the others has left out a collective. */
static int only_one_ahead(const log_case *job)
{
    int ahead = -1, behind_count = 0;
    for (int r = 0; r < job->rank_count; r++) {
        if (job->ranks[r].progress == NULL)
            return -1;
        if (ahead < 0 || last_step(&job->ranks[r]) > last_step(&job->ranks[ahead]))
            ahead = r;
    }
    for (int r = 0; r < job->rank_count; r++)
        behind_count += last_step(&job->ranks[r]) == last_step(&job->ranks[ahead]) - 1;
    return behind_count >= 2 && behind_count == job->rank_count - 1 ? ahead : -1;
}

static int find_silent_rank(const log_case *job, const culprit_search *search)
{
    bool timed_out = search->symptom->cause == CAUSE_COLLECTIVE_TIMEOUT;
    int rank = search->reporter_count > 0 ? only_silent(job, any_rank) : -1;
    if (rank < 0 && search->silent_count > 1)
        rank = first_to_stop(job);
    if (rank >= 0 || search->silent_count < 2)
        return rank;
    rank = only_silent(job, needed_sigkill);
    if (rank < 0 && search->reporter_count > 0)
        rank = only_silent(job, timed_out ? did_not_end_by_itself : ended_by_itself);
    return rank < 0 && !timed_out ? only_silent(job, left_unlisted) : rank;
}

static culprit_search search_culprit(const log_case *job)
{
    culprit_search search = {.symptom = waiting_symptom(job), .rank = -1};
    if (search.symptom == NULL || job->evidence->incomplete)
        return search;
    int unknown_count = 0, gap = -1;
    for (int r = 0; r < job->rank_count; r++) {
        search.silent_count += rank_is_silent(&job->ranks[r]);
        search.reporter_count += job->ranks[r].spoke;
        unknown_count += !job->ranks[r].known;
        gap = job->ranks[r].known ? gap : r;
    }
    search.rank = search.symptom->culprit;
    if (search.rank >= 0)
        return search;
    if (search.silent_count > 0) {
        search.rank = find_silent_rank(job, &search);
        search.guessed = unknown_count > 0;
    } else if (unknown_count == 1 && search.reporter_count >= 2) {
        search.rank = gap;
        search.guessed = true;
    } else if (search.symptom->cause == CAUSE_COLLECTIVE_TIMEOUT) {
        search.rank = only_one_ahead(job);
        search.ahead = search.rank >= 0;
    }
    return search;
}

/* Takes back two earlier judgements, which the silent rank shows to have been wrong. */
static void reconsider(log_case *job)
{
    const culprit_search *search = &job->culprit;
    for (sighting *seen = job->items; seen < job->items + job->count; seen++) {
        if (seen->writer.rank != search->rank || sighting_has(seen, MARK_RETRY))
            continue;
        if (sighting_has(seen, MARK_RECOVERED) && seen->writer.local >= 0 &&
            seen->advances <= RELAYED_STEPS)
            seen->role = ROLE_CAUSE;
        /* Its peers lost it before the launcher began to kill anything. */
        if (seen->kind == SEEN_EXIT && seen->exit_code == -SIGKILL && sighting_is_fault(seen) &&
            search->symptom->cause == CAUSE_COLLECTIVE_PEER_LOST) {
            finding crash = exit_judge(seen->exit_code, false);
            seen->marks &= ~MARK_CLEANUP;
            seen->cause = crash.cause;
            seen->role = crash.role;
            seen->strength = crash.strength;
        }
    }
}

/* The ranks that could have printed a cause without saying who they were. Each is -1 without one.
 */
typedef struct {
    int by_cause[CAUSE_COUNT];
    int signalled, erred, exited;
} suspects;

static suspects find_suspects(const log_case *job)
{
    suspects found = {.signalled = -1, .erred = -1, .exited = -1};
    for (int c = 0; c < CAUSE_COUNT; c++)
        found.by_cause[c] = -1;
    bool anonymous_victims = false;
    int exit_count = 0;
    for (size_t i = job->count; i-- > 0;) {
        const sighting *seen = &job->items[i];
        int rank = seen->writer.rank;
        if (!sighting_is_fault(seen) || sighting_has(seen, MARK_CLEANUP | MARK_SECONDARY))
            continue;
        anonymous_victims |= sighting_is_waiting(seen) && rank < 0;
        if (rank >= 0 && seen->kind == SEEN_MESSAGE && seen->role == ROLE_CAUSE) {
            found.by_cause[seen->cause] = found.erred = rank;
        } else if (rank >= 0 && seen->kind == SEEN_EXIT && job->ranks[rank].error == NULL) {
            exit_count++;
            found.signalled = seen->exit_code < 0 ? rank : found.signalled;
            found.exited = rank;
        }
    }
    if (anonymous_victims && exit_count > 1)
        found.exited = -1;
    return found;
}

static int likely_writer(const log_case *job, const suspects *found, const sighting *seen)
{
    bool died = sighting_has(seen, MARK_CRASH) || seen->cause == CAUSE_HOST_OOM;
    int silent = job->culprit.guessed || job->culprit.ahead ? -1 : job->culprit.rank;
    const int choices[] = {found->by_cause[seen->cause], died ? found->signalled : -1, silent,
                           found->erred, found->exited};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if (choices[i] >= 0)
            return choices[i];
    return -1;
}

static void put_timeouts_before_lost_peers(log_case *job)
{
    if (job->culprit.symptom == NULL || job->culprit.symptom->cause != CAUSE_COLLECTIVE_TIMEOUT)
        return;
    for (sighting *seen = job->items; seen < job->items + job->count; seen++)
        if (seen->role == ROLE_SYMPTOM && seen->cause == CAUSE_COLLECTIVE_PEER_LOST)
            seen->strength = STRENGTH_VAGUE;
}

/* A job that failed for no stated reason, straight after a warning, probably failed of that. */
static void heed_last_warning(log_case *job)
{
    sighting *warning = NULL;
    bool failed = false;
    for (sighting *seen = job->items; seen < job->items + job->count; seen++) {
        if (sighting_is_error(seen) || seen->role == ROLE_CAUSE)
            return;
        failed |= warning != NULL && sighting_is_fault(seen) && seen->source == warning->source &&
                  seen->line - warning->line <= WARNING_REACH;
        if (!failed && seen->kind == SEEN_MESSAGE && seen->role == ROLE_WARNING &&
            seen->cause > CAUSE_UNKNOWN && seen->advances == 0 &&
            !sighting_has(seen, MARK_KERNEL | MARK_RECOVERED | MARK_RETRY | MARK_OUTLIVED))
            warning = seen;
    }
    if (failed && warning != NULL) {
        warning->role = ROLE_CAUSE;
        warning->strength = STRENGTH_VAGUE;
    }
}

void judge_culprit(log_case *job)
{
    heed_last_warning(job);
    job->culprit = search_culprit(job);
    put_timeouts_before_lost_peers(job);
    bool has_cause = false;
    for (size_t i = 0; i < job->count; i++)
        has_cause |= job->items[i].role == ROLE_CAUSE;
    if (!has_cause && job->culprit.rank >= 0)
        reconsider(job);
    suspects found = find_suspects(job);
    for (sighting *seen = job->items; seen < job->items + job->count; seen++) {
        bool of_the_job = cause_is_scheduler(seen->cause) ||
                          (sighting_has(seen, MARK_KERNEL) && seen->cause != CAUSE_HOST_OOM);
        if (seen->role != ROLE_CAUSE || seen->kind != SEEN_MESSAGE || seen->writer.rank >= 0 ||
            of_the_job)
            continue;
        int rank = likely_writer(job, &found, seen);
        const char *host = rank >= 0 ? job->ranks[rank].host : NULL;
        if (hosts_may_match(host, seen->host))
            seen->writer.rank = rank;
    }
}
