/* The copy of the sampler that walks Ruby's frames. */
#include "bpf/shared/runtimes/ruby.h"

#define INTERPRETER_KIND INTERPRETER_RUBY
#define INTERPRETER(function) ruby_##function
#include "bpf/kinds/programs.bpf.h"
