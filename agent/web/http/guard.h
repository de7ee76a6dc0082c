/* Who is let in: the checks that a request passes before any route sees it. */
#pragma once

#include "agent/web/http/request.h"

/* Refuses a Host that is not ours (DNS rebinding) and a request made by another site's page. */
struct error *guard_check_source(struct request *request);

/* Wants the token. One that came in the URL is also handed back as a cookie. */
struct error *guard_check_token(struct request *request);
