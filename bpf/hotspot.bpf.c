/* The sampler, for processes that run HotSpot. */
#include "bpf/shared/runtimes/hotspot.h"

#define RUNTIME_KIND RUNTIME_HOTSPOT
#define RUNTIME_STATE struct hotspot_state
#define RUNTIME_STEP hotspot_step
#include "bpf/kinds/programs.bpf.h"
