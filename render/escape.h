/* Makes a name, which may be any bytes, into text for one kind of document. */
#pragma once

#include "base/buffer.h"

enum escape_target {
	FOR_XML,	 /* content or a quoted attribute */
	FOR_JSON_IN_XML, /* inside a JSON string that is itself XML or HTML content */
	FOR_DOT,	 /* inside a quoted label, which graphviz copies into XML */
};

/* Invalid UTF-8, controls, and all else that XML 1.0 forbids or that reorders text, become U+FFFD.
 */
void escape_add(struct buffer *out, struct span text, enum escape_target target);
