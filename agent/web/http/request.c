#include "agent/web/http/request.h"

#include <sys/stat.h>

#define NOTHING_ALLOWED "default-src 'none'; frame-ancestors 'none'; sandbox"

static const struct {
	const char *name, *value;
} usual_headers[] = {
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"Referrer-Policy", "same-origin"},
	{"X-Content-Type-Options", "nosniff"},
};

struct option_reading {
	const struct option_binding *own, *forwarded;
	word_vec *words;
	struct error *failure;
};

const char *request_header(const struct request *request, const char *name)
{
	return mhd->MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
	return mhd->MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static bool is_either(const char *value, const char *one, const char *other)
{
	return value && (!strcmp(value, one) || !strcmp(value, other));
}

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				      const char *value)
{
	struct option_reading *reading = context;
	const struct option_spec *own = options_find(reading->own, name);
	const struct option_spec *forwarded =
		reading->forwarded ? options_find(reading->forwarded, name) : NULL;
	const struct option_spec *spec = own ? own : forwarded;

	if (value && !*value)
		value = NULL;
	if (is_either(name, "", "token") || (spec && spec->value && !value) ||
	    (spec && !spec->value && is_either(value, "0", "false")))
		return MHD_YES;
	if (spec && !spec->value && is_either(value, "1", "true"))
		value = NULL;

	if (forwarded)
		vec_push(reading->words,
			 value ? xasprintf("--%s=%s", name, value) : xasprintf("--%s", name));
	if (own || !forwarded)
		reading->failure = options_set(reading->own, name, value);
	return reading->failure ? MHD_NO : MHD_YES;
}

struct error *request_read_options(const struct request *request, const struct option_binding *own,
				   const struct option_binding *forwarded, word_vec *ret_words)
{
	struct option_reading reading = {own, forwarded, ret_words};

	mhd->MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, read_parameter,
				       &reading);
	return reading.failure;
}

void word_vec_deinit(word_vec *words)
{
	vec_foreach (word, words)
		free(*word);
	vec_deinit(words);
}

struct error *request_fail(struct request *request, unsigned status, struct error *err)
{
	if (err)
		request->reply.status = status;
	return err;
}

void reply_add_header(struct reply *reply, const char *name, const char *format, ...)
{
	char *value = FORMATTED(format);

	vec_push(&reply->headers, (struct header){name, value});
}

void reply_add_warning(struct reply *reply, struct span lines)
{
	struct span line = span_cut(&lines, '\n');

	if (line.size)
		reply_add_header(reply, "Flameagent-Warning", "%.*s", SPAN_ARG(line));
}

struct json_writer *reply_json(struct reply *reply, unsigned status)
{
	reply->status = status;
	reply->content_type = CONTENT_JSON;
	reply->body.size = 0;
	reply->json = (struct json_writer){&reply->body};
	return &reply->json;
}

void reply_error(struct reply *reply, struct error *err)
{
	struct json_writer *out =
		reply_json(reply, reply->status >= MHD_HTTP_BAD_REQUEST ? reply->status
									: MHD_HTTP_BAD_REQUEST);

	json_open(out, NULL, '{');
	json_put_text(out, "error", err->text);
	json_close(out, '}');
	error_free(err);
}

uint64_t reply_size(const struct reply *reply)
{
	struct stat file;

	return reply->body_fd >= 0 && fstat(reply->body_fd, &file) == 0 ? (uint64_t)file.st_size
									: reply->body.size;
}

/* The response takes the body over. */
static struct MHD_Response *response_from(struct reply *reply)
{
	if (reply->content_type && !strcmp(reply->content_type, CONTENT_JSON) && reply->body.size)
		buffer_add_char(&reply->body, '\n');

	uint64_t size = reply_size(reply);
	struct MHD_Response *response =
		reply->body_fd >= 0
			? mhd->MHD_create_response_from_fd64(size, TAKE_FD(reply->body_fd))
			: mhd->MHD_create_response_from_buffer(size, buffer_take_text(&reply->body),
							       MHD_RESPMEM_MUST_FREE);
	if (!response)
		out_of_memory();
	return response;
}

enum MHD_Result request_send_reply(struct request *request)
{
	struct reply *reply = &request->reply;
	struct MHD_Response *response = response_from(reply);

	if (reply->content_type)
		mhd->MHD_add_response_header(response, "Content-Type", reply->content_type);
	mhd->MHD_add_response_header(response, "Content-Security-Policy",
				     reply->policy ? reply->policy : NOTHING_ALLOWED);
	mhd->MHD_add_response_header(response, "Cache-Control",
				     reply->never_changes ? "private, max-age=31536000, immutable"
							  : "no-store");
	for (size_t i = 0; i < ARRAY_SIZE(usual_headers); i++)
		mhd->MHD_add_response_header(response, usual_headers[i].name,
					     usual_headers[i].value);
	vec_foreach (header, &reply->headers)
		mhd->MHD_add_response_header(response, header->name, header->value);

	enum MHD_Result result =
		mhd->MHD_queue_response(request->connection, reply->status, response);
	mhd->MHD_destroy_response(response);
	return result;
}

void request_deinit(struct request *request)
{
	vec_foreach (header, &request->reply.headers)
		free(header->value);
	vec_deinit(&request->reply.headers);
	free(request->reply.policy);
	buffer_deinit(&request->reply.body);
	close_on_exit(&request->reply.body_fd);
	buffer_deinit(&request->body);
	close_on_exit(&request->upload_fd);
}
