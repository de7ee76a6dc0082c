/* The routes that tell about the server itself: for the page, probes, Prometheus and scrapers. */
#pragma once

#include "agent/web/http/request.h"

request_handler serve_health;
request_handler serve_status;
request_handler serve_metrics;
request_handler serve_next_profile;
