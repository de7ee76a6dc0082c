/* The copy of the sampler that walks V8's frames. */
#include "bpf/shared/runtimes/v8.h"

#define RUNTIME_KIND RUNTIME_V8
#define RUNTIME_STATE struct v8_state
#define RUNTIME_STEP v8_step
#include "bpf/kinds/programs.bpf.h"
