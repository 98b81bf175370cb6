/* Checks this node's GPUs once a second, and stops at the first fault.
 *
 *     cc gpu_health.c $(pkg-config --cflags --libs firstfault) -o gpu_health
 *     ./gpu_health [CHECKS]
 *
 * Exits with 0 for no fault, 1 for a fault, and 2 when it could not check. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <firstfault.h>

static void print_readings(const firstfault_monitor *monitor)
{
    static const char *const names[] = {"temperature", "utilization", "ecc_uncorrected"};
    for (size_t gpu = 0; gpu < firstfault_monitor_gpu_count(monitor); gpu++) {
        const char *uuid = firstfault_monitor_label(monitor, gpu, "uuid");
        printf("%s", uuid != NULL ? uuid : "(no UUID)");
        for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
            double value = firstfault_monitor_reading(monitor, gpu, names[i]);
            if (isnan(value))
                printf(" %s=unknown", names[i]);
            else
                printf(" %s=%g", names[i], value);
        }
        printf("\n");
    }
    fflush(stdout);
}

static int check(firstfault_monitor *monitor)
{
    firstfault_verdict *verdict;
    firstfault_error err;
    if (firstfault_monitor_check(monitor, &verdict, &err) != FIRSTFAULT_OK) {
        fprintf(stderr, "gpu_health: %s\n", err.message);
        return 2;
    }
    print_readings(monitor);
    bool fault = strcmp(firstfault_verdict_cause(verdict), "none") != 0;
    if (fault) {
        const char *gpu = firstfault_verdict_gpu(verdict);
        printf("%s: %s\n", firstfault_verdict_cause(verdict), firstfault_verdict_summary(verdict));
        printf("%s %s\n", firstfault_verdict_action(verdict), gpu != NULL ? gpu : "this node");
    }
    firstfault_verdict_destroy(verdict);
    return fault ? 1 : 0;
}

int main(int argc, char **argv)
{
    long checks = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    firstfault_monitor *monitor;
    firstfault_error err;
    if (firstfault_monitor_create(NULL, 0, &monitor, &err) != FIRSTFAULT_OK) {
        fprintf(stderr, "gpu_health: %s\n", err.message);
        return 2;
    }
    int status = check(monitor);
    while (status == 0 && --checks > 0) {
        sleep(1);
        status = check(monitor);
    }
    firstfault_monitor_destroy(monitor);
    return status;
}
