#include "agent/web/request.h"

#include <sys/stat.h>

#include "agent/web/json_writer.h"

#define NOTHING_ALLOWED "default-src 'none'; frame-ancestors 'none'; sandbox"

static const struct {
	const char *name, *value;
} usual_headers[] = {
	{"Cache-Control", "no-store"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"Referrer-Policy", "same-origin"},
	{"X-Content-Type-Options", "nosniff"},
};

struct parameter {
	const char *name;
	const char *value; /* NULL for a flag that is on */
};

struct parameters {
	const struct option_binding *bindings;
	VEC(struct parameter) list;
};

const char *request_header(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result collect_parameter(void *context, enum MHD_ValueKind kind, const char *name,
					 const char *value)
{
	struct parameters *parameters = context;
	const struct option_spec *spec = options_find(parameters->bindings, name);
	bool is_blank = !value || !*value;

	if (spec && !spec->value) {
		if (is_blank || !strcmp(value, "1") || !strcmp(value, "true"))
			vec_push(&parameters->list, (struct parameter){name, NULL});
		else if (strcmp(value, "0") != 0 && strcmp(value, "false") != 0)
			vec_push(&parameters->list, (struct parameter){name, value});
	} else if (*name && strcmp(name, "token") != 0 && !(spec && is_blank)) {
		vec_push(&parameters->list, (struct parameter){name, value});
	}
	return MHD_YES;
}

static struct parameters parameters_of(const struct request *request,
				       const struct option_binding *bindings)
{
	struct parameters parameters = {.bindings = bindings};

	MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, collect_parameter,
				  &parameters);
	return parameters;
}

struct error *request_read_options(const struct request *request,
				   const struct option_binding *bindings)
{
	struct parameters parameters = parameters_of(request, bindings);
	struct error *err = NULL;

	vec_foreach (parameter, &parameters.list)
		if (!err)
			err = options_set(bindings, parameter->name, parameter->value);
	vec_deinit(&parameters.list);
	return err;
}

void request_spell_options(const struct request *request, const struct option_binding *bindings,
			   word_vec *ret)
{
	struct parameters parameters = parameters_of(request, bindings);

	vec_foreach (parameter, &parameters.list)
		if (options_find(bindings, parameter->name))
			vec_push(ret, parameter->value ? xasprintf("--%s=%s", parameter->name,
								   parameter->value)
						       : xasprintf("--%s", parameter->name));
	vec_deinit(&parameters.list);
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

struct buffer *reply_json(struct reply *reply, unsigned status)
{
	reply->status = status;
	reply->content_type = CONTENT_JSON;
	reply->body.size = 0;
	return &reply->body;
}

void reply_error(struct reply *reply, struct error *err)
{
	struct buffer *out =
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
			? MHD_create_response_from_fd64(size, TAKE_FD(reply->body_fd))
			: MHD_create_response_from_buffer(size, buffer_take_text(&reply->body),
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
		MHD_add_response_header(response, "Content-Type", reply->content_type);
	MHD_add_response_header(response, "Content-Security-Policy",
				reply->policy ? reply->policy : NOTHING_ALLOWED);
	for (size_t i = 0; i < ARRAY_SIZE(usual_headers); i++)
		MHD_add_response_header(response, usual_headers[i].name, usual_headers[i].value);
	vec_foreach (header, &reply->headers)
		MHD_add_response_header(response, header->name, header->value);

	enum MHD_Result result = MHD_queue_response(request->connection, reply->status, response);
	MHD_destroy_response(response);
	return result;
}

void request_deinit(struct request *request)
{
	vec_foreach (header, &request->reply.headers)
		free(header->value);
	vec_deinit(&request->reply.headers);
	buffer_deinit(&request->reply.body);
	close_on_exit(&request->reply.body_fd);
	buffer_deinit(&request->body);
	close_on_exit(&request->upload_fd);
}
