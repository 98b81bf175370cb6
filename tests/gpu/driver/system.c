/* The fake driver's set-up, its GPUs' identities, and its events. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "calls.h"

enum { HANDLES_PER_GPU = 16 }; /* itself, then its MIG instances */

static bool initialised;
static u64 registered[SCRIPT_MAX_GPUS];

int gpu_of(nvmlDevice_t device)
{
    return (int)((uintptr_t)device / HANDLES_PER_GPU) - 1;
}

nvmlDevice_t handle_of(int gpu)
{
    return (nvmlDevice_t)(uintptr_t)((gpu + 1) * HANDLES_PER_GPU);
}

static nvmlReturn_t misbehave(const char *how)
{
    if (how == NULL)
        return SUCCESS;
    if (strcmp(how, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(how, "hang-deaf") == 0)
        signal(SIGTERM, SIG_IGN);
    while (strncmp(how, "hang", strlen("hang")) == 0)
        pause();
    if (strncmp(how, "slow ", strlen("slow ")) == 0)
        usleep((useconds_t)(atof(how + strlen("slow ")) * 1e6));
    return atoi(how);
}

nvmlReturn_t enter(const char *call, int gpu)
{
    script_refresh();
    if (!initialised && strncmp(call, "nvmlInit", strlen("nvmlInit")) != 0)
        return UNINITIALIZED;
    nvmlReturn_t code = misbehave(script_value(gpu, call));
    return code == SUCCESS && gpu != SCRIPT_ALL ? misbehave(script_value(gpu, "every_call")) : code;
}

nvmlReturn_t get_u64(int gpu, const char *key, u64 *out)
{
    const char *value = script_value(gpu, key);
    if (value == NULL || value[0] == '!')
        return value == NULL ? NOT_SUPPORTED : atoi(value + 1);
    *out = strtoull(value, NULL, 0);
    return SUCCESS;
}

nvmlReturn_t get_u32(int gpu, const char *key, unsigned *out)
{
    u64 wide = 0;
    nvmlReturn_t code = get_u64(gpu, key, &wide);
    if (code == SUCCESS)
        *out = (unsigned)wide;
    return code;
}

static nvmlReturn_t get_text(int gpu, const char *key, char *out, unsigned size)
{
    const char *value = script_value(gpu, key);
    if (value == NULL)
        return NOT_SUPPORTED;
    return snprintf(out, size, "%s", value) < (int)size ? SUCCESS : INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlInit(void)
{
    ENTER(SCRIPT_ALL);
    int gpu;
    u64 type, data;
    while (!initialised && script_next_event(&gpu, &type, &data))
        continue; /* the driver keeps no history */
    initialised = true;
    return SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    ENTER(SCRIPT_ALL);
    initialised = false;
    return SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    ENTER(SCRIPT_ALL);
    return get_text(SCRIPT_ALL, "driver_version", version, size);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version)
{
    ENTER(SCRIPT_ALL);
    return get_u32(SCRIPT_ALL, "cuda_version", (unsigned *)version);
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count)
{
    ENTER(SCRIPT_ALL);
    return get_u32(SCRIPT_ALL, "count", count);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    unsigned count = 0;
    ENTER(SCRIPT_ALL);
    if (get_u32(SCRIPT_ALL, "count", &count) != SUCCESS || index >= count)
        return INVALID_ARGUMENT;
    get_u32((int)index, "slot_holds", &index);
    nvmlReturn_t code = misbehave(script_value((int)index, "handle"));
    if (code == SUCCESS)
        *device = handle_of((int)index);
    return code;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
    ENTER(gpu_of(device));
    unsigned instance = (uintptr_t)device % HANDLES_PER_GPU;
    if (instance == 0)
        return get_text(gpu_of(device), "uuid", uuid, size);
    snprintf(uuid, size, "MIG-%04x%04x-0000-5000-8000-000000000000", gpu_of(device), instance - 1);
    return SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    ENTER(gpu_of(device));
    return get_text(gpu_of(device), "name", name, size);
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    ENTER(gpu_of(device));
    memset(pci, 0, sizeof *pci);
    nvmlReturn_t code = get_u32(gpu_of(device), "bus", &pci->bus);
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "0000:%02X:00.0", pci->bus & 0xff);
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus & 0xff);
    return code;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    unsigned both = 0;
    ENTER(gpu_of(device));
    nvmlReturn_t code = get_u32(gpu_of(device), "capability", &both);
    *major = (int)both / 10;
    *minor = (int)both % 10;
    return code;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    unsigned instances = 0;
    ENTER(gpu_of(device));
    nvmlReturn_t code = get_u32(gpu_of(device), "mig_instances", &instances);
    *current = *pending = instances > 0;
    return code;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *instance)
{
    unsigned instances = 0;
    ENTER(gpu_of(device));
    get_u32(gpu_of(device), "mig_instances", &instances);
    *instance = (nvmlDevice_t)((uintptr_t)device + index + 1);
    return index < instances ? SUCCESS : NOT_FOUND;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    ENTER(SCRIPT_ALL);
    *set = (nvmlEventSet_t)registered;
    return SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, u64 *types)
{
    ENTER(gpu_of(device));
    return get_u64(gpu_of(device), "event_types", types);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, u64 types, nvmlEventSet_t set)
{
    u64 supported = 0;
    ENTER(gpu_of(device));
    get_u64(gpu_of(device), "event_types", &supported);
    if ((types & ~supported) != 0)
        return NOT_SUPPORTED;
    ((u64 *)set)[gpu_of(device)] |= types;
    return SUCCESS;
}

/* A monitor polls for events before each sample, so by the second poll it has taken one. */
static void note_poll(void)
{
    static int polls;
    const char *path = script_value(SCRIPT_ALL, "mark_when_polled");
    FILE *file = ++polls > 1 && path != NULL ? fopen(path, "a") : NULL;
    if (file != NULL)
        fclose(file);
}

nvmlReturn_t nvmlEventSetWait(nvmlEventSet_t set, nvmlEventData_t *event, unsigned milliseconds)
{
    for (;; usleep(1000)) {
        ENTER(SCRIPT_ALL);
        int gpu;
        while (script_next_event(&gpu, &event->eventType, &event->eventData)) {
            event->device = handle_of(gpu);
            if ((((u64 *)set)[gpu] & event->eventType) != 0)
                return SUCCESS;
        }
        if (milliseconds-- == 0)
            break;
    }
    note_poll();
    return TIMEOUT;
}

/* The script knows these calls by their first names. */
#define LATER_NAME(first, suffix) __typeof__(first) first##suffix __attribute__((alias(#first)))
LATER_NAME(nvmlInit, _v2);
LATER_NAME(nvmlSystemGetCudaDriverVersion, _v2);
LATER_NAME(nvmlDeviceGetCount, _v2);
LATER_NAME(nvmlDeviceGetHandleByIndex, _v2);
LATER_NAME(nvmlDeviceGetPciInfo, _v3);
LATER_NAME(nvmlEventSetWait, _v2);

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    return flags == 0 ? nvmlInit() : INVALID_ARGUMENT;
}
