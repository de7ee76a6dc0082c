/* /api/profiles and /api/diff: uploading, and listing, changing and drawing the history. */
#pragma once

#include "agent/web/http/request.h"

request_handler serve_upload;
request_handler serve_history;
request_handler serve_profile; /* ID for its entry, ID.ENDING for a view */
request_handler serve_rename;
request_handler serve_removal;
request_handler serve_diff;
