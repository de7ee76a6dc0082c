/* /api/captures and /api/processes: profiling on demand. */
#pragma once

#include "agent/web/http/request.h"

request_handler serve_processes;
request_handler serve_captures;
request_handler serve_capture_start;
request_handler serve_capture_status;
request_handler serve_capture_cancel;
