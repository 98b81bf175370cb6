/* Says whether the job that wrote some logs is worth running again.
 *
 *     cc diagnose.c $(pkg-config --cflags --libs firstfault) && ./a.out slurm-1234.out
 */
#include <firstfault.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    firstfault_verdict *verdict;
    firstfault_error err;
    if (firstfault_diagnose((const char *const *)argv + 1, (size_t)argc - 1, NULL, 0, &verdict,
                            &err) != FIRSTFAULT_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    bool retry = strcmp(firstfault_verdict_action(verdict), "restart") == 0;
    printf("%s: %s\n", firstfault_verdict_cause(verdict), retry ? "run it again" : "do not retry");
    firstfault_verdict_destroy(verdict);
    return 0;
}
