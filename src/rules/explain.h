/* `firstfault why --explain WORD`. */
#pragma once

#include "base/buffer.h"

/* Appends plain text, in whole lines, about a cause ("gpu.oom"), an Xid ("xid79", "Xid 79"), or a
 * CUDA error ("cuda700", "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS"). A bare number
 * is explained as both an Xid and a CUDA error, and "causes" lists every cause. Anything else is
 * FIRSTFAULT_ERR_ARGUMENT. */
firstfault_status explain_word(const char *word, buffer *out, firstfault_error *err);
