# make test-julia    as root: profiles a Julia program. Needs `scripts/conda-tools julia`.

.PHONY: test-julia

test-julia: $(BINARY)
	FLAMEAGENT=$(abspath $(BINARY)) bats tests/julia/julia.bats
