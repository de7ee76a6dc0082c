#include "agent/view/settings.h"

#include "agent/option_needs.h"
#include "base/quantity.h"
#include "profile/code_kind.h"
#include "profile/frame_pattern.h"
#include "render/flame/palette.h"

#define FIELD(name) offsetof(struct view_settings, name)

enum { MAX_GROUP_KEYS = 16 };

static struct error *set_group_by(void *field, const char *text)
{
	size_t count = 0;
	struct span rest = span_of(text);

	do {
		struct span key = span_cut(&rest, ',');

		if (!key.size || (span_equal(key, SPAN("none")) && strcmp(text, "none") != 0))
			return error_new("'%s' is neither 'none' nor a list such as process,thread",
					 text);
		if (++count > MAX_GROUP_KEYS)
			return error_new("more than %d keys", MAX_GROUP_KEYS);
	} while (rest.size);
	return option_set_text(field, text);
}

static struct error *add_condition(void *field, const char *text)
{
	if (text[0] == '=' || !strchr(text, '='))
		return error_new("'%s' is not KEY=VALUE, such as process=nginx", text);
	return option_add_text(field, text);
}

static struct error *set_slice(void *field, const char *text)
{
	struct slice *slice = field;
	const char *dots = strstr(text, "..");

	if (!dots)
		return error_new("'%s' is not START..END, such as 1.2s..1.4s", text);

	AUTO(free) char *start = xasprintf("%.*s", (int)(dots - text), text);
	*slice = (struct slice){true, 0, UINT64_MAX};

	struct error *err = *start ? parse_duration(start, &slice->from_ns) : NULL;
	if (!err && dots[2])
		err = parse_duration(dots + 2, &slice->to_ns);
	return err || slice->from_ns < slice->to_ns
		       ? err
		       : error_new("'%s' does not end after it starts", text);
}

static struct error *add_pattern(void *field, const char *text)
{
	struct error *err = frame_pattern_check(text);

	return err ? err : option_add_text(field, text);
}

static struct error *set_pattern(void *field, const char *text)
{
	struct error *err = frame_pattern_check(text);

	return err ? err : option_set_text(field, text);
}

static struct error *add_code_kinds(void *field, const char *text)
{
	struct span rest = span_of(text);

	do {
		struct span word = span_cut(&rest, ',');
		AUTO(free) char *name = xasprintf("%.*s", SPAN_ARG(word));
		unsigned kind = 0;

		struct error *err = option_parse_choice(name, code_kind_names, &kind);
		if (err)
			return err;
		*(unsigned *)field |= 1U << kind;
	} while (rest.size);
	return NULL;
}

static struct error *set_pixels(unsigned *field, const char *text, uint64_t least, uint64_t most)
{
	uint64_t pixels;
	struct error *err = option_parse_range(text, least, most, &pixels);

	if (!err)
		*field = (unsigned)pixels;
	return err;
}

static struct error *set_width(void *field, const char *text)
{
	return set_pixels(field, text, 100, 32000);
}

static struct error *set_row_height(void *field, const char *text)
{
	return set_pixels(field, text, 2, 200);
}

static struct error *parse_number(const char *text, double least, double most, double *ret)
{
	char *end;

	*ret = strtod(text, &end);
	if (end == text || *end || !(*ret >= least && *ret <= most))
		return error_new("'%s' is not a number from %g to %g", text, least, most);
	return NULL;
}

static struct error *set_font_size(void *field, const char *text)
{
	return parse_number(text, 4, 100, field);
}

static struct error *set_min_width(void *field, const char *text)
{
	struct min_width *width = field;

	width->given = true;
	width->is_percent = span_ends_with(span_of(text), SPAN("%"));
	return width->is_percent ? option_set_percent(&width->value, text)
				 : parse_number(text, 0, 32000, &width->value);
}

static struct error *set_optional_percent(void *field, const char *text)
{
	struct optional_number *number = field;

	number->given = true;
	return option_set_percent(&number->value, text);
}

static struct error *set_top_rows(void *field, const char *text)
{
	uint64_t rows = 0;
	struct error *err = option_parse_range(text, 0, UINT32_MAX, &rows);

	*(struct optional_number *)field = (struct optional_number){true, (double)rows};
	return err;
}

static struct error *set_colors(void *field, const char *text)
{
	unsigned index;
	struct error *err = option_parse_choice(text, palette_names(), &index);

	return err ? err : option_set_text(field, text);
}

static struct error *set_theme(void *field, const char *text)
{
	return option_parse_choice(text, (const char *const[]){"auto", "light", "dark", NULL},
				   field);
}

static struct error *set_top_order(void *field, const char *text)
{
	return option_parse_choice(text, (const char *const[]){"self", "total", NULL}, field);
}

static struct error *set_top_unit(void *field, const char *text)
{
	return option_parse_choice(text, top_unit_names, field);
}

static struct error *set_compare(void *field, const char *text)
{
	unsigned index = 0;
	struct error *err = option_parse_choice(text, compare_by_names, &index);

	*(struct compare_choice *)field = (struct compare_choice){index, true};
	return err;
}

static struct error *set_match(void *field, const char *text)
{
	return option_parse_choice(text, (const char *const[]){"function", "exact", NULL}, field);
}

/* Unlike a share, it may be over 100%. */
static struct error *set_growth(void *field, const char *text)
{
	struct optional_number *growth = field;
	struct span digits = span_of(text);

	span_drop_suffix(&digits, SPAN("%"));

	AUTO(free) char *number = xasprintf("%.*s", SPAN_ARG(digits));
	growth->given = true;
	return parse_number(number, 0, 100000, &growth->value);
}

static struct error *set_no_normalize(void *field, const char *text)
{
	((struct compare_choice *)field)->by = COMPARE_COUNT;
	return NULL;
}

const struct option_table view_naming_options = {
	"Naming",
	(const struct option_spec[]){
		{"group-by", 0, "KEY,...", set_group_by, FIELD(group_by),
		 "roots: process, pid, thread, tid, cgroup, unit, container, workload, host, command, none"},
		{"lines", 0, NULL, option_set_flag, FIELD(lines), "a frame for each source line"},
		{"no-inline", 0, NULL, option_set_flag, FIELD(no_inline),
		 "no frames for inlined functions"},
		{"raw-names", 0, NULL, option_set_flag, FIELD(raw_names),
		 "do not demangle or tidy names", NEEDS_FRESH_NAMES},
		{"addresses", 0, NULL, option_set_flag, FIELD(addresses),
		 "tell functions with no symbol apart, as [module+0x1a2b0]"},
		{"no-annotate", 0, NULL, option_set_flag, FIELD(no_annotate),
		 "no _[k], _[j] or _[i] behind names", NEEDS_TEXT_NAMES},
		{0},
	},
	NEEDS_VIEW,
};

const struct option_table view_shaping_options = {
	"Shaping",
	(const struct option_spec[]){
		{"slice", 0, "START..END", set_slice, FIELD(slice),
		 "keep samples of that span from the start, such as 1.2s..1.4s or 30s.."},
		{"where", 0, "KEY=VALUE", add_condition, FIELD(where),
		 "keep samples with this label"},
		{"no-idle", 0, NULL, option_set_flag, FIELD(no_idle),
		 "of waits: leave out threads that never woke"},
		{"focus", 0, "REGEX", add_pattern, FIELD(focus),
		 "keep stacks through such a frame"},
		{"ignore", 0, "REGEX", add_pattern, FIELD(ignore),
		 "drop stacks through such a frame"},
		{"hide", 0, "REGEX", add_pattern, FIELD(hide), "drop such frames, keep their time"},
		{"only", 0, "KIND,...", add_code_kinds, FIELD(only),
		 "keep such frames: native, kernel, managed (JIT and interpreted)"},
		{"root-at", 0, "REGEX", set_pattern, FIELD(root_at),
		 "make it the root of its callees; with --reverse, of its callers"},
		{"reverse", 0, NULL, option_set_flag, FIELD(reverse), "merge stacks from the leaf",
		 NEEDS_STACK_ORDER},
		{"fold-recursion", 0, NULL, option_set_flag, FIELD(fold_recursion),
		 "collapse repeated calls and cycles", NEEDS_CALLS},
		{0},
	},
	NEEDS_VIEW,
};

const struct option_table view_drawing_options = {
	"Drawing",
	(const struct option_spec[]){
		{"inverted", 0, NULL, option_set_flag, FIELD(drawing.inverted),
		 "hang the graph from the top", NEEDS_FLAME_GRAPH},
		{"icicle", 0, NULL, option_set_flag, FIELD(icicle), "--inverted --reverse",
		 NEEDS_STACK_ORDER},
		{"title", 0, "TEXT", option_set_text, FIELD(drawing.title), "the graph's title",
		 NEEDS_GRAPH},
		{"subtitle", 0, "TEXT", option_set_text, FIELD(drawing.subtitle),
		 "a second line under it", NEEDS_GRAPH},
		{"width", 0, "PIXELS", set_width, FIELD(drawing.width),
		 "of the picture (1200; in a browser, the window's)", NEEDS_FLAME_GRAPH},
		{"height", 0, "PIXELS", set_row_height, FIELD(drawing.row_height), "of a row (18)",
		 NEEDS_FLAME_GRAPH},
		{"minwidth", 0, "PIXELS", set_min_width, FIELD(drawing.min_width),
		 "do not draw thinner boxes (0.1); or a share, such as 1%", NEEDS_FLAME_GRAPH},
		{"fontsize", 0, "PIXELS", set_font_size, FIELD(drawing.font_size), "of labels (12)",
		 NEEDS_FLAME_GRAPH},
		{"fonttype", 0, "FAMILY", option_set_text, FIELD(drawing.font_type),
		 "the font of labels", NEEDS_GRAPH},
		{"countname", 0, "TEXT", option_set_text, FIELD(drawing.count_name),
		 "what to call the counts (their unit)", NEEDS_CAPTION},
		{"colors", 0, "PALETTE", set_colors, FIELD(drawing.colors),
		 "kind (default), module, cool, state, or flamegraph.pl's: hot, mem, io, ...",
		 NEEDS_FLAME_GRAPH | NEEDS_ONE_PROFILE},
		{"theme", 0, "THEME", set_theme, FIELD(drawing.theme), "auto, light or dark",
		 NEEDS_GRAPH},
		{"no-script", 0, NULL, option_set_flag, FIELD(drawing.no_script),
		 "a still picture, with no zoom or search", NEEDS_FLAME_GRAPH},
		{"node-drop", 0, "PCT", set_optional_percent, FIELD(drawing.node_drop),
		 "call graph: leave out functions below this share (1)", NEEDS_CALL_GRAPH},
		{"edge-drop", 0, "PCT", set_optional_percent, FIELD(drawing.edge_drop),
		 "call graph: leave out calls below this share (0.2)", NEEDS_CALL_GRAPH},
		{0},
	},
	NEEDS_VIEW,
};

const struct option_table view_diff_options = {
	"Comparing",
	(const struct option_spec[]){
		{"compare", 0, "WHAT", set_compare, FIELD(compare),
		 "share (default), overall (the share before filtering), count, or rate (per second)"},
		{"no-normalize", 0, NULL, set_no_normalize, FIELD(compare), "--compare count"},
		{"match", 0, "HOW", set_match, FIELD(match),
		 "function (default), whatever its line, column or folder; or exact, by the whole name"},
		{"negate", 0, NULL, option_set_flag, FIELD(drawing.negate), "swap red and blue",
		 NEEDS_FLAME_GRAPH},
		{"fail-over", 0, "PCT", set_optional_percent, FIELD(fail_over),
		 "exit 3 if a function's self share grew by more points, beyond noise",
		 NEEDS_EXIT_STATUS},
		{"fail-slower", 0, "PCT", set_growth, FIELD(fail_slower),
		 "exit 3 if the total cost grew by more percent, beyond noise, and say where",
		 NEEDS_EXIT_STATUS},
		{0},
	},
	NEEDS_VIEW | NEEDS_DIFF,
};

const struct option_table view_top_options = {
	"The top list",
	(const struct option_spec[]){
		{"rows", 'n', "N", set_top_rows, FIELD(drawing.top_rows),
		 "how many functions (20); 0 for all"},
		{"sort", 0, "self|total", set_top_order, FIELD(drawing.top_order),
		 "their order (self)"},
		{"by", 0, "function|file|module", set_top_unit, FIELD(drawing.top_unit),
		 "what a row is (function)"},
		{"human-readable", 0, NULL, option_set_flag, FIELD(drawing.human_readable),
		 "times as 1.5s or 20ms, as on a terminal and for --wall", NEEDS_CAPTION},
		{0},
	},
	NEEDS_VIEW | NEEDS_TOP_LIST,
};

void view_settings_deinit(struct view_settings *settings)
{
	vec_deinit(&settings->where);
	vec_deinit(&settings->focus);
	vec_deinit(&settings->ignore);
	vec_deinit(&settings->hide);
}

void view_set_naming(const struct view_settings *settings, struct naming_options *naming)
{
	naming->raw_names = settings->raw_names;
	naming->no_inline = settings->no_inline;
	naming->lines = settings->lines || settings->drawing.top_unit == BY_FILE;
}

static void add_key(struct view_label_keys *keys, struct span key)
{
	uint32_t id = interner_add(&keys->storage, key);

	if (id == keys->keys.count)
		vec_push(&keys->keys, interner_get(&keys->storage, id).data);
}

void view_label_keys_init(struct view_label_keys *keys, const struct view_settings *settings,
			  const char *default_group_by)
{
	struct span rest = span_of(settings->group_by ? settings->group_by : default_group_by);

	*keys = (struct view_label_keys){0};
	while (rest.size && !span_equal(rest, SPAN("none")))
		add_key(keys, span_cut(&rest, ','));
	vec_foreach (condition, &settings->where) {
		rest = span_of(*condition);
		add_key(keys, span_cut(&rest, '='));
	}
}

void view_label_keys_deinit(struct view_label_keys *keys)
{
	vec_deinit(&keys->keys);
	interner_deinit(&keys->storage);
}
