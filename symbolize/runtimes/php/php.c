#include "symbolize/runtimes/php/php.h"

#include "bpf/shared/runtimes/php.h"
#include "symbolize/binary/cold_parts.h"
#include "symbolize/runtimes/machine_code.h"

/* From scripts/php-offsets. */
static const struct version {
	uint32_t api;
	uint16_t number;
	struct php_offsets at;
} versions[] = {
	{20190902, 74, {488, 60, 64, 136}},  {20200930, 80, {488, 68, 72, 144}},
	{20210902, 81, {488, 68, 72, 144}},  {20220829, 82, {488, 80, 88, 152}},
	{20230831, 83, {488, 76, 80, 144}},  {20240924, 84, {488, 96, 104, 168}},
	{20250925, 85, {512, 96, 104, 168}},
};

/* By the build id that extensions are checked against, such as "API20220829,NTS". */
static const struct version *find_version(struct binary *binary)
{
	struct binary_section constants;

	if (!binary_find_section(binary, ".rodata", &constants))
		return NULL;
	for (struct span rest = constants.bytes; rest.size;) {
		const char *id = memmem(rest.data, rest.size, "API20", strlen("API20"));

		rest = span_skip(rest, id ? (size_t)(id - rest.data) + strlen("API") : rest.size);
		for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
			AUTO(free) char *wanted = xasprintf("%u,NTS", versions[i].api);

			if (span_starts_with(rest, span_of(wanted)))
				return &versions[i];
		}
	}
	return NULL;
}

static struct error *detect(struct binary *binary, struct interpreter *ret)
{
	struct php_layout *layout = (struct php_layout *)ret->layout.fields;
	_Static_assert(sizeof(*layout) <= sizeof(ret->layout.fields), "the layout is too large");
	struct binary_symbol globals;

	if (!binary_find_symbol(binary, "zend_is_executing", &globals))
		return NULL;
	if (!binary_find_symbol(binary, "executor_globals", &globals))
		return error_new("this PHP is thread-safe (ZTS), so " KEEPS_NATIVE
				 "; use the usual build (NTS) for its functions");

	const struct version *version = find_version(binary);
	if (!version || !binary_find_symbol(binary, "execute_ex", &ret->loop[0]))
		return error_new("this PHP is not one of 7.4 to 8.5; " KEEPS_NATIVE);

	ret->layout.kind = INTERPRETER_PHP;
	ret->layout.version = version->number;
	*layout = (struct php_layout){globals.elf_vaddr, version->at};
	snprintf(ret->version, sizeof(ret->version), "PHP %u.%u", version->number / 10U,
		 version->number % 10U);
	find_cold_parts(binary, ret->loop[0], ret->loop + 1, MAX_LOOP_PARTS - 1);

	/* The loop jumps to compiled code as it does to its own handlers. */
	ret->layout.jit_rule = rule_after_prologue(binary, ret->loop[0]);
	ret->jit_runs_as_loop = true;
	return NULL;
}

/* As PHP's own traces: `Class::method`, and `{main}` for the code outside of functions. */
static struct named_frame name_frame(struct code_view view, uint32_t line, struct buffer *scratch)
{
	if (view.owner.size) {
		/* An anonymous class has its place behind a NUL. */
		buffer_add(scratch, span_cut(&view.owner, '\0'));
		buffer_add(scratch, SPAN("::"));
	}
	if (!view.code->details[PHP_HAS_NAME])
		buffer_add(scratch, SPAN("{main}"));
	else
		buffer_add(scratch, view.name.size ? view.name : SPAN("[unknown]"));
	return interpreted_frame(scratch, view.file, line);
}

const struct interpreter_support php_support = {
	"php", detect, php_start, php_step, php_describe, name_frame,
};
