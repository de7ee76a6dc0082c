#include "agent/web/pages.h"

#include <inttypes.h>

#include "agent/web/http/token.h"
#include "base/embed.h"
#include "base/hash.h"
#include "render/heat/page.h"

#define CONTENT_HTML "text/html; charset=utf-8"

#define PAGE_POLICY                                                                                \
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                \
	"connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

enum { NONCE_SIZE = 33 };

EMBED(shell_html, "agent/web/page/common/shell.html")
EMBED(sign_in_html, "agent/web/page/sign_in.html")
EMBED(viewer_html, "agent/web/page/viewer/viewer.html")
EMBED(timeline_html, "agent/web/page/timeline.html")
EMBED(capture_html, "agent/web/page/capture.html")
EMBED(upload_html, "agent/web/page/upload.html")
EMBED(history_html, "agent/web/page/history.html")
EMBED(compare_html, "agent/web/page/compare.html")
EMBED(profile_html, "agent/web/page/profile.html")
EMBED(help_html, "agent/web/page/help.html")
EMBED(theme_css, "agent/web/page/style/theme.css")
EMBED(layout_css, "agent/web/page/style/layout.css")
EMBED(controls_css, "agent/web/page/style/controls.css")
EMBED(viewer_css, "agent/web/page/viewer/viewer.css")
EMBED(pages_css, "agent/web/page/style/pages.css")
EMBED(icon_svg, "agent/web/page/icon.svg")
EMBED(theme_js, "agent/web/page/common/theme.js")
EMBED(shell_js, "agent/web/page/common/shell.js")
EMBED(api_js, "agent/web/page/common/api.js")
EMBED(dom_js, "agent/web/page/common/dom.js")
EMBED(format_js, "agent/web/page/common/format.js")
EMBED(address_js, "agent/web/page/common/address.js")
EMBED(connection_js, "agent/web/page/common/connection.js")
EMBED(words_js, "agent/web/page/common/words.js")
EMBED(focus_js, "agent/web/page/common/focus.js")
EMBED(errors_js, "agent/web/page/common/errors.js")
EMBED(series_colors_js, "agent/web/page/series_colors.js")
EMBED(patterns_js, "agent/web/page/viewer/patterns.js")
EMBED(warnings_js, "agent/web/page/viewer/warnings.js")
EMBED(capture_list_js, "agent/web/page/capture_list.js")
EMBED(viewer_js, "agent/web/page/viewer/viewer.js")
EMBED(gaps_js, "agent/web/page/viewer/gaps.js")
EMBED(graph_js, "agent/web/page/viewer/graph.js")
EMBED(top_table_js, "agent/web/page/viewer/top_table.js")
EMBED(matches_js, "agent/web/page/matches.js")
EMBED(chart_js, "agent/web/page/chart.js")
EMBED(timeline_js, "agent/web/page/timeline.js")
EMBED(capture_js, "agent/web/page/capture.js")
EMBED(process_list_js, "agent/web/page/process_list.js")
EMBED(upload_js, "agent/web/page/upload.js")
EMBED(history_js, "agent/web/page/history.js")
EMBED(compare_js, "agent/web/page/compare.js")
EMBED(profile_js, "agent/web/page/profile.js")

struct file {
	const char *name;
	struct span (*content)(void);
};

static const struct file pages[] = {
	{"/", timeline_html},	    {"/timeline", timeline_html}, {"/capture", capture_html},
	{"/upload", upload_html},   {"/history", history_html},	  {"/compare", compare_html},
	{"/profile", profile_html}, {"/help", help_html},
};

/* By base name, whatever folder the URL has. */
static const struct file assets[] = {
	{"theme.css", theme_css},
	{"layout.css", layout_css},
	{"controls.css", controls_css},
	{"viewer.css", viewer_css},
	{"pages.css", pages_css},
	{"icon.svg", icon_svg},
	{"theme.js", theme_js},
	{"shell.js", shell_js},
	{"api.js", api_js},
	{"dom.js", dom_js},
	{"format.js", format_js},
	{"address.js", address_js},
	{"connection.js", connection_js},
	{"words.js", words_js},
	{"focus.js", focus_js},
	{"errors.js", errors_js},
	{"series_colors.js", series_colors_js},
	{"patterns.js", patterns_js},
	{"warnings.js", warnings_js},
	{"capture_list.js", capture_list_js},
	{"viewer.js", viewer_js},
	{"gaps.js", gaps_js},
	{"graph.js", graph_js},
	{"top_table.js", top_table_js},
	{"matches.js", matches_js},
	{"chart.js", chart_js},
	{"timeline.js", timeline_js},
	{"capture.js", capture_js},
	{"process_list.js", process_list_js},
	{"upload.js", upload_js},
	{"history.js", history_js},
	{"compare.js", compare_js},
	{"profile.js", profile_js},
};

/* Where a page says {{name}}. Lists of these end with {0}. */
struct blank {
	const char *name;
	struct span content;
};

static const struct file *find_file(const struct file *files, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(files[i].name, name))
			return &files[i];
	return NULL;
}

/* Only our own files and random digits are ever filled in, so nothing needs escaping. */
static void fill_in(struct buffer *out, struct span text, const struct blank *blanks)
{
	for (const char *start; (start = memmem(text.data, text.size, "{{", 2));) {
		buffer_add(out, span_slice(text, 0, (size_t)(start - text.data)));
		text = span_skip(text, (size_t)(start + 2 - text.data));

		struct span name = span_cut(&text, '}');
		span_drop_prefix(&text, SPAN("}"));
		for (const struct blank *blank = blanks; blank->name; blank++)
			if (span_equal(name, span_of(blank->name)))
				buffer_add(out, blank->content);
	}
	buffer_add(out, text);
}

/* The script and style of flame graphs and heat maps come from their renderer. */
static bool add_asset(struct buffer *out, const char *name)
{
	const struct file *asset = find_file(assets, ARRAY_SIZE(assets), name);

	if (asset)
		buffer_add(out, asset->content());
	else if (!strcmp(name, "flame.js"))
		heat_add_script(out);
	else if (!strcmp(name, "flame.css"))
		heat_add_style(out);
	else
		return false;
	return true;
}

/* It changes with their content, so browsers can keep the assets for good. */
static char *assets_folder(void)
{
	SCOPED(buffer_deinit) struct buffer all = {0};

	for (size_t i = 0; i < ARRAY_SIZE(assets); i++)
		buffer_add(&all, assets[i].content());
	heat_add_script(&all);
	heat_add_style(&all);
	return xasprintf("assets/%016" PRIx64, hash_bytes_stable(buffer_span(&all)));
}

bool is_page(const char *path)
{
	return find_file(pages, ARRAY_SIZE(pages), path);
}

struct error *serve_page(struct request *request)
{
	const struct file *page = find_file(pages, ARRAY_SIZE(pages), request->path);
	AUTO(free) char *folder = assets_folder();
	SCOPED(buffer_deinit) struct buffer viewer = {0};
	SCOPED(buffer_deinit) struct buffer content = {0};
	struct blank where = {"assets", span_of(folder)};

	fill_in(&viewer, viewer_html(), (struct blank[]){where, {0}});
	fill_in(&content, page->content(),
		(struct blank[]){where, {"viewer", buffer_span(&viewer)}, {0}});
	fill_in(&request->reply.body, shell_html(),
		(struct blank[]){where, {"page", buffer_span(&content)}, {0}});
	request->reply.content_type = CONTENT_HTML;
	request->reply.policy = xstrdup(PAGE_POLICY);
	return NULL;
}

static const char *content_type_of(const char *name)
{
	if (span_ends_with(span_of(name), SPAN(".js")))
		return "text/javascript; charset=utf-8";
	return span_ends_with(span_of(name), SPAN(".css")) ? "text/css; charset=utf-8"
							   : "image/svg+xml";
}

struct error *serve_asset(struct request *request)
{
	const char *name = span_basename(span_of(request->rest)).data;

	if (!add_asset(&request->reply.body, name))
		return request_fail(request, MHD_HTTP_NOT_FOUND,
				    error_new("there is nothing at %s", request->path));

	request->reply.content_type = content_type_of(name);
	request->reply.never_changes = true;
	return NULL;
}

void reply_sign_in_page(struct reply *reply)
{
	char nonce[NONCE_SIZE];

	random_hex(nonce, sizeof(nonce));
	reply->body.size = 0;
	fill_in(&reply->body, sign_in_html(),
		(struct blank[]){{"nonce", span_of(nonce)},
				 {"theme.css", theme_css()},
				 {"controls.css", controls_css()},
				 {"icon.svg", icon_svg()},
				 {0}});
	reply->content_type = CONTENT_HTML;
	reply->policy =
		xasprintf("default-src 'none'; style-src 'nonce-%s'; script-src 'nonce-%s'; "
			  "img-src data:; connect-src 'self'; base-uri 'none'; "
			  "form-action 'self'; frame-ancestors 'none'",
			  nonce, nonce);
}
