/* The life of one request: admission, its body piece by piece, the handler, the reply. */
#pragma once

#include "agent/web/http/clients.h"
#include "agent/web/http/request.h"

struct exchange;

/* The head has arrived. A request that is refused gets its reply now, and its body is not read. */
enum MHD_Result exchange_begin(struct request head, struct client *client, struct exchange **ret);

enum MHD_Result exchange_add_body(struct exchange *exchange, struct span piece);

/* The body is whole: runs the handler and replies. */
enum MHD_Result exchange_finish(struct exchange *exchange);

void exchange_free(struct exchange *exchange);
