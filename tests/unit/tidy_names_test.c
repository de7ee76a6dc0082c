#include "symbolize/demangle.h"
#include "symbolize/jit/jit_name.h"
#include "tests/unit/unit.h"

static void check_demangled(const char *raw, const char *wanted)
{
	SCOPED(buffer_deinit) struct buffer scratch = {0};

	assert_span(demangle(span_of(raw), &scratch), wanted);
}

static void check_tidied(const char *raw, const char *wanted)
{
	SCOPED(buffer_deinit) struct buffer scratch = {0};

	assert_span(jit_name_tidy(span_of(raw), &scratch).name, wanted);
}

static void cxx_names_lose_parameters_and_clone_suffixes(void **state)
{
	check_demangled("_ZN4shop4Till4ringERKSsi", "shop::Till::ring");
	check_demangled("_ZN4shop3hotIiEEvT_.cold", "shop::hot<int>");
	check_demangled("_Znwm@plt", "operator new@plt");
}

static void rust_rules_apply_only_to_rust_names(void **state)
{
	check_demangled("_ZN4core3ptr13drop_in_place17h0123456789abcdefE",
			"core::ptr::drop_in_place");
	check_demangled("_ZN11_$LT$a$GT$b1f17h0123456789abcdefE.llvm.12", "<a>b::f");
	check_demangled("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example");
	check_demangled("_ZN4a..b1fEv", "a..b::f");
}

static void other_names_stay_whole(void **state)
{
	static const char *const names[] = {"", "main", "_Z", "_Reset", "_Z3foo bar", "i", "_ZN9x"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		check_demangled(names[i], names[i]);
}

/* Each level is a template of the level before, twice over. */
static void add_doubling_type(struct buffer *name, int levels)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	buffer_add(name, SPAN("1a"));
	for (int i = 0; i < levels; i++)
		buffer_add(name, i ? SPAN("S0_I") : SPAN("I"));
	buffer_add(name, SPAN("iiE"));
	for (int i = 1; i < levels; i++)
		buffer_printf(name, "S%c%c_E", digits[i / 36], digits[i % 36]);
}

static void a_name_that_explodes_stays_mangled(void **state)
{
	static const char *const starts[] = {"_Z1fI", "_Z1fIDp"};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		SCOPED(buffer_deinit) struct buffer name = {0};

		buffer_add(&name, span_of(starts[i]));
		add_doubling_type(&name, 64);
		buffer_add(&name, SPAN("Evv"));
		check_demangled(buffer_text(&name), buffer_text(&name));
	}

	SCOPED(buffer_deinit) struct buffer conversion = {0};

	buffer_add(&conversion, SPAN("_ZN1acv"));
	for (int i = 0; i < 128; i++)
		buffer_add(&conversion, i < 64 ? SPAN("T_I") : SPAN("iE"));
	check_demangled(buffer_text(&conversion), buffer_text(&conversion));

	/* Rust: a function type with 62^10 lifetimes, in a path that is parsed but not shown. */
	check_demangled("_RNvC1a1bINvC1a1bFGZZZZZZZZZZ_EuE", "_RNvC1a1bINvC1a1bFGZZZZZZZZZZ_EuE");
}

static void all_tiers_of_a_javascript_function_are_one_frame(void **state)
{
	static const char *const tags[] = {
		"JS:~", "JS:o*", "JS:o+'", "JS:^",	    "JS:+'",
		"JS:*", "JS:",	 "Eval:~", "LazyCompile:*", "InterpretedFunction:"};

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
		AUTO(free) char *raw = xasprintf("%sfib /a.js:1:13", tags[i]);

		check_tidied(raw, "fib /a.js:1:13");
	}
	check_tidied("JS:sum-3-liftoff", "sum-3");
	check_tidied("JS:sum-3-turbofan", "sum-3");
}

static void javascript_names_and_paths_may_be_odd(void **state)
{
	check_tidied("JS:~ /a.js:1:1", "(anonymous) /a.js:1:1");
	check_tidied("JS:*get size file:///my%20app/a.mjs:2:3", "get size /my app/a.mjs:2:3");
	check_tidied("JS:*get size /my app/100%20.js:2:3", "get size /my app/100%20.js:2:3");
	check_tidied("LazyCompile:~f internal/util.js:7", "f internal/util.js:7");
	check_tidied("JS:~f node:fs:10:2", "f node:fs:10:2");
	check_tidied("JS:~f :1:2", "f");
	check_tidied("Builtin:ArrayMap", "Builtin:ArrayMap");
}

static void java_methods_are_readable_and_the_same_in_every_run(void **state)
{
	check_tidied("int java.lang.String.indexOf(int, int)", "java.lang.String.indexOf");
	check_tidied("Ljava/lang/String;indexOf(II)I", "java.lang.String.indexOf");
	check_tidied("Ljava/lang/String;::indexOf", "java.lang.String.indexOf");
	check_tidied("void A$$Lambda$14/0x0000000800c01000.run()", "A$$Lambda.run");
	check_tidied("void A$$Lambda/0x00007f01.run()", "A$$Lambda.run");
	check_tidied("La/B$$Lambda$7+0x00007f01;run()V", "a.B$$Lambda.run");
	check_tidied("int s.$colon$colon.$plus$plus$eq(int)", "s.::.++=");
	check_tidied("void s.Cell.value_$eq(int)", "s.Cell.value_=");
	check_tidied("int s.Ops$.$minus$greater$extension(int)", "s.Ops$.->$extension");
	check_tidied("void A$bar$1.lambda$hash$0()", "A$bar$1.lambda$hash$0");
	check_tidied("void A.$update()", "A.$update");
	check_tidied("void k.DelayKt.delay-VtjQ1oo(long)", "k.DelayKt.delay");
	check_tidied("void k.A.show-8Feqmps$default(long)", "k.A.show$default");
	check_tidied("void k.A.calls-service()", "k.A.calls-service");
	check_tidied("StubRoutines (1)", "StubRoutines (1)");
}

static void julia_names_lose_their_numbers(void **state)
{
	check_tidied("julia_f_15", "f");
	check_tidied("japi1_sum_of_2_15.1", "sum_of_2");
	check_tidied("jfptr_f_16", "jfptr_f");
	check_tidied("julia_init", "julia_init");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cxx_names_lose_parameters_and_clone_suffixes),
		cmocka_unit_test(rust_rules_apply_only_to_rust_names),
		cmocka_unit_test(other_names_stay_whole),
		cmocka_unit_test(a_name_that_explodes_stays_mangled),
		cmocka_unit_test(all_tiers_of_a_javascript_function_are_one_frame),
		cmocka_unit_test(javascript_names_and_paths_may_be_odd),
		cmocka_unit_test(java_methods_are_readable_and_the_same_in_every_run),
		cmocka_unit_test(julia_names_lose_their_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
