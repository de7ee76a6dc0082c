# The program that bench_unwind.py times the building of tables with.

bench: $(BUILD)/table_cost

$(BUILD)/table_cost: $(BUILD)/obj/tests/bench/table_cost.o $(LIBRARY)
	$(call say,LINK) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
