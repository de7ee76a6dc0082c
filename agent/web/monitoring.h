/* The routes that other tools poll: probes, Prometheus and pprof scrapers. */
#pragma once

#include "agent/web/request.h"

request_handler serve_health;
request_handler serve_metrics;
request_handler serve_next_profile;
