/* Reading one GPU through NVML. This runs in the sampler. */
#pragma once

#include "gpu/device.h"
#include "gpu/nvml.h"

/* Fills in what the driver will tell of `id`, which it first makes unknown. */
void query_identity(const nvml_library *nvml, nvml_device device, gpu_identity *id);

/* Takes every reading, by whichever call this driver offers for it. Returns NV_SUCCESS, however
 * much is unsupported, or the code with which the driver says that the GPU has failed. */
nvml_code query_sample(const nvml_library *nvml, nvml_device device, gpu_sample *sample);
