#include "firstfault.h"

const char *firstfault_version(void)
{
    return FIRSTFAULT_VERSION;
}
