#include "agent/push/settings.h"

#include "agent/option_needs.h"
#include "base/utf8.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

/* Pyroscope takes 30 labels. Four are ours, and it adds some to what it counts. */
enum { MAX_USER_LABELS = 20, MAX_LABEL_NAME = 1024 };

/* The errors never repeat the text, which may hold a secret. */
static struct error *set_url(void *field, const char *text)
{
	struct span rest = span_of(text);

	if (strchr(text, '@'))
		return error_new("a password does not belong in the URL; use --push-credentials");
	if (!span_drop_prefix(&rest, SPAN("http://")) && !span_drop_prefix(&rest, SPAN("https://")))
		return error_new("the URL must start with http:// or https://");
	if (!span_cut(&rest, '/').size || strpbrk(text, "?# \t\r\n"))
		return error_new("the URL must be a host, a port and a path, with no query");
	return option_set_text(field, text);
}

static struct error *set_format(void *field, const char *text)
{
	static const char *const names[] = {
		[PUSH_PYROSCOPE] = "pyroscope", [PUSH_PARCA] = "parca", NULL};

	return option_parse_choice(text, names, field);
}

static const char *find_label(const text_vec *labels, struct span key)
{
	vec_foreach (label, labels) {
		struct span rest = span_of(*label);

		if (span_equal(span_cut(&rest, '='), key))
			return rest.data;
	}
	return NULL;
}

static bool is_valid_utf8(struct span text)
{
	while (text.size)
		if (utf8_next(&text) == UTF8_INVALID)
			return false;
	return true;
}

static struct error *add_label(void *field, const char *text)
{
	text_vec *labels = field;
	struct span value = span_of(text);
	struct span key = span_cut(&value, '=');

	if (!key.size || !value.size)
		return error_new("'%s' is not KEY=VALUE", text);
	if (strspn(text, NAME_CHARACTERS) != key.size || (text[0] >= '0' && text[0] <= '9') ||
	    span_starts_with(key, SPAN("__")) || key.size > MAX_LABEL_NAME)
		return error_new("'%.*s' is no label name: use up to %d letters, digits and _, "
				 "starting with neither a digit nor __",
				 SPAN_ARG(key), MAX_LABEL_NAME);
	if (value.size > MAX_LABEL_VALUE || !is_valid_utf8(value))
		return error_new("the value of %.*s must be UTF-8 of up to %d bytes", SPAN_ARG(key),
				 MAX_LABEL_VALUE);
	if (find_label(labels, key))
		return error_new("%.*s is given twice", SPAN_ARG(key));
	if (labels->count == MAX_USER_LABELS)
		return error_new("at most %d labels can be given", MAX_USER_LABELS);
	return option_add_text(labels, text);
}

#define FIELD(name) offsetof(struct push_settings, name)

const struct option_table push_options = {
	"Pushing",
	(const struct option_spec[]){
		{"push", 0, "URL", set_url, FIELD(url),
		 "the server, such as http://pyroscope:4040"},
		{"push-format", 0, "NAME", set_format, FIELD(format),
		 "pyroscope (default) or parca"},
		{"label", 0, "KEY=VALUE", add_label, FIELD(labels),
		 "add this label to every series; repeatable"},
		{"push-credentials", 0, "FILE", option_set_text, FIELD(credentials_path),
		 "lines of tenant=, token=, or user= and password="},
		{"ca-file", 0, "FILE", option_set_text, FIELD(ca_path),
		 "trust these certificates, not the system's", NEEDS_HTTPS},
		{"push-max-age", 0, "DURATION", option_set_duration, FIELD(max_age_ns),
		 "the oldest profile the server takes (pyroscope: 1h)"},
		{0},
	},
	NEEDS_PUSH,
};

struct error *push_settings_check(const struct push_settings *settings)
{
	bool has_options = settings->format || settings->labels.count || settings->ca_path ||
			   settings->credentials_path || settings->max_age_ns;

	return has_options && !settings->url ? error_new("the push options need --push URL") : NULL;
}

unsigned push_settings_needs_met(const struct push_settings *settings)
{
	if (!settings->url)
		return 0;
	return NEEDS_PUSH |
	       (span_starts_with(span_of(settings->url), SPAN("https:")) ? NEEDS_HTTPS : 0);
}

const char *push_settings_label(const struct push_settings *settings, const char *key)
{
	return find_label(&settings->labels, span_of(key));
}

void push_settings_deinit(struct push_settings *settings)
{
	vec_deinit(&settings->labels);
}
