/* The pages and their styles and scripts, from agent/web/page/, built into the binary. */
#pragma once

#include "agent/web/http/request.h"

bool is_page(const char *path);

request_handler serve_page;
request_handler serve_asset;

/* What a person without the token sees instead of a page. It needs no other file. */
void reply_sign_in_page(struct reply *reply);
