/* An upload's warnings, in the page's terms. */
#pragma once

#include "base/buffer.h"

/* Appends the parser's lines, less those that naming outdates, and less advice on our flags. */
void upload_warnings_reword(struct span parser_warnings, struct buffer *out);

/* Appends one line, unless the list of modules is empty. */
void upload_warnings_add_unread(struct span modules, struct buffer *out);

void upload_warnings_add(struct span line, struct buffer *out);

/* The same for modules without a build id, which installing a file cannot name. */
void upload_warnings_add_unidentified(struct span modules, struct buffer *out);
