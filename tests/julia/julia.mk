# make test-julia    as root: profiles a Julia program. Needs `scripts/extra-tools julia`.

.PHONY: test-julia

test-julia: $(BINARY)
	FLAMEAGENT=$(abspath $(BINARY)) bats tests/julia/julia.bats
