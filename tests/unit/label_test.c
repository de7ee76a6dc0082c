/* tests/browser/label.test.js puts the same table to the browser's labels. */
#include "render/label.h"

#include "tests/unit/unit.h"

static void each_name_is_shortened_as_the_table_says(void **state)
{
	const struct font font = {1};
	SCOPED(buffer_deinit) struct buffer table = {0};

	assert_ok(buffer_read_file(&table, "tests/data/labels.tsv", 1 << 20));

	struct span rows = buffer_span(&table);
	span_cut(&rows, '\n');
	assert_true(rows.size);
	while (rows.size) {
		struct span row = span_cut(&rows, '\n');
		struct span name = span_cut(&row, '\t');

		while (row.size) {
			SCOPED(buffer_deinit) struct buffer label = {0};
			struct span wanted = span_cut(&row, '\t');
			AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(wanted));

			label_add_name(&label, font, name, label_width(font, wanted) + 0.01);
			assert_span(buffer_span(&label), text);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_name_is_shortened_as_the_table_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
