#include "render/flame/assets.h"

#include "base/embed.h"

EMBED(packing_js, "render/flame/packing.js")
EMBED(tree_js, "render/flame/tree.js")
EMBED(reshape_js, "render/flame/reshape.js")
EMBED(bookmarks_js, "render/flame/bookmarks.js")
EMBED(label_js, "render/flame/label.js")
EMBED(picture_js, "render/flame/picture.js")
EMBED(panels_js, "render/flame/panels.js")
EMBED(viewer_js, "render/flame/viewer.js")
EMBED(still_css, "render/flame/still.css")
EMBED(viewer_css, "render/flame/viewer.css")

void flame_add_script_with(struct buffer *out, const struct span *more, size_t count)
{
	const struct span parts[] = {packing_js(), tree_js(),	 reshape_js(), bookmarks_js(),
				     label_js(),   picture_js(), panels_js(),  viewer_js()};

	buffer_add(out, SPAN("(() => {\n\"use strict\";\n"));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		buffer_add(out, parts[i]);
	for (size_t i = 0; i < count; i++)
		buffer_add(out, more[i]);
	buffer_add(out, SPAN("})();\n"));
}

void flame_add_script(struct buffer *out)
{
	flame_add_script_with(out, NULL, 0);
}

void flame_add_still_style(struct buffer *out)
{
	buffer_add(out, still_css());
}

void flame_add_style(struct buffer *out)
{
	flame_add_still_style(out);
	buffer_add(out, viewer_css());
}
