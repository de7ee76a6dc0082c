/* The copy of the sampler that walks PHP's frames. */
#include "bpf/shared/runtimes/php.h"

#define INTERPRETER_KIND INTERPRETER_PHP
#define INTERPRETER(function) php_##function
#include "bpf/kinds/programs.bpf.h"
