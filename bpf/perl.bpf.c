/* The copy of the sampler that walks Perl's frames. */
#include "bpf/shared/runtimes/perl.h"

#define INTERPRETER_KIND INTERPRETER_PERL
#define INTERPRETER(function) perl_##function
#include "bpf/kinds/programs.bpf.h"
