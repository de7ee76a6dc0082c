#include "agent/web/exchange.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/web/pages.h"
#include "agent/web/routes.h"
#include "agent/web/site.h"
#include "base/atomic_file.h"
#include "base/quantity.h"

enum {
	MAX_SMALL_BODY = 64 * 1024,
	/* libmicrohttpd cannot reply in mid-body. This much is dropped to get to the end. */
	MAX_DROPPED_BYTES = 64 * 1024 * 1024,
};

struct exchange {
	struct request request;
	struct client *client;
	const struct route *route;
	bool has_upload_turn;
	uint64_t received_bytes, dropped_bytes;
	struct error *failure; /* while the body came in */
};

static enum MHD_Result send_reply(struct exchange *exchange, struct error *err)
{
	struct reply *reply = &exchange->request.reply;

	if (err)
		reply_error(reply, err);
	if (reply->status == MHD_HTTP_UNAUTHORIZED && is_page(exchange->request.path))
		reply_sign_in_page(reply);
	if (!reply->status)
		reply->status = MHD_HTTP_OK;
	exchange->request.site->replies[reply->status]++;
	client_await_reading(exchange->client, reply_size(reply));
	return request_send_reply(&exchange->request);
}

static struct error *check_body_size(struct exchange *exchange, uint64_t size)
{
	bool is_file = exchange->route->takes_file;
	uint64_t limit =
		is_file ? exchange->request.site->settings.max_upload_bytes : MAX_SMALL_BODY;

	if (size <= limit)
		return NULL;
	return request_fail(&exchange->request, MHD_HTTP_CONTENT_TOO_LARGE,
			    error_new("the body is larger than %s%s", format_size(limit).text,
				      is_file ? "; compress it, or raise --max-upload" : ""));
}

static struct error *storage_error(struct request *request, int code)
{
	return request_fail(
		request, MHD_HTTP_INSUFFICIENT_STORAGE,
		error_system(code, "cannot keep the upload in %s", request->site->web_dir));
}

static struct error *open_upload(struct exchange *exchange)
{
	struct request *request = &exchange->request;

	exchange->has_upload_turn = sem_trywait(&request->site->upload_turns) == 0;
	if (!exchange->has_upload_turn)
		return request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
				    error_new("too many uploads at once; try again shortly"));

	AUTO(free)
	char *path = xasprintf("%s/" ATOMIC_FILE_PREFIX "XXXXXX", request->site->web_dir);
	request->upload_fd = mkostemp(path, O_CLOEXEC);
	if (request->upload_fd < 0)
		return storage_error(request, errno);
	unlink(path);
	return NULL;
}

enum MHD_Result exchange_begin(struct request head, struct client *client, struct exchange **ret)
{
	struct exchange *exchange = xmalloc(sizeof(*exchange));
	struct request *request = &exchange->request;
	uint64_t size;

	*exchange = (struct exchange){.request = head, .client = client};
	request->upload_fd = request->reply.body_fd = -1;
	*ret = exchange;

	struct error *err = routes_admit(request, &exchange->route);
	if (!err && parse_decimal(span_of(request_header(request, "Content-Length")), &size))
		err = check_body_size(exchange, size);
	if (!err && exchange->route->takes_file)
		err = open_upload(exchange);
	if (err)
		return send_reply(exchange, err);

	/* An early reply ends the connection, so that nobody holds one without the token. */
	if (exchange->route->is_public)
		return exchange_finish(exchange);
	client_await_body(client);
	return MHD_YES;
}

static struct error *keep_piece(struct exchange *exchange, struct span piece)
{
	struct request *request = &exchange->request;

	exchange->received_bytes += piece.size;

	struct error *err = check_body_size(exchange, exchange->received_bytes);
	if (err)
		return err;
	if (!exchange->route->takes_file) {
		buffer_add(&request->body, piece);
		return NULL;
	}
	while (piece.size) {
		ssize_t written = write(request->upload_fd, piece.data, piece.size);

		if (written < 0)
			return storage_error(request, errno);
		piece = span_skip(piece, (size_t)written);
	}
	return NULL;
}

enum MHD_Result exchange_add_body(struct exchange *exchange, struct span piece)
{
	client_received(exchange->client, piece.size);
	if (exchange->failure)
		exchange->dropped_bytes += piece.size;
	else
		exchange->failure = keep_piece(exchange, piece);
	return exchange->dropped_bytes <= MAX_DROPPED_BYTES ? MHD_YES : MHD_NO;
}

static void return_upload_turn(struct exchange *exchange)
{
	if (exchange->has_upload_turn)
		sem_post(&exchange->request.site->upload_turns);
	exchange->has_upload_turn = false;
}

enum MHD_Result exchange_finish(struct exchange *exchange)
{
	client_hold(exchange->client);

	struct error *err = exchange->failure ? TAKE(exchange->failure)
					      : exchange->route->handle(&exchange->request);
	return_upload_turn(exchange);
	return send_reply(exchange, err);
}

void exchange_free(struct exchange *exchange)
{
	if (!exchange)
		return;
	return_upload_turn(exchange);
	client_await_request(exchange->client);
	error_free(exchange->failure);
	request_deinit(&exchange->request);
	free(exchange);
}
