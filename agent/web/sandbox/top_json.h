/* The top list as JSON, for the page's table. docs/web.md gives its fields. */
#pragma once

#include "agent/view/view.h"

struct error *top_json_render(const struct view_settings *settings,
			      const struct view_subject *subject, FILE *out);
