/* /api/query and /api/timeline: the daemon's store, over time. */
#pragma once

#include "agent/web/http/request.h"

request_handler serve_query;
request_handler serve_timeline;
