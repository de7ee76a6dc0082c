#include "agent/push/http.h"

#include <curl/curl.h>
#include <sys/param.h>

#include "agent/push/base64.h"
#include "agent/version.h"
#include "base/clock.h"
#include "base/shared_library.h"

enum {
	REQUEST_TIMEOUT_MS = 10000,
	DEADLINE_CHECK_MS = 100,
	MAX_KEPT_BODY = 64 * 1024,
	MAX_SHOWN_BODY = 300,
	MAX_RETRY_AFTER_SECONDS = 3600,
};

#define CURL_FUNCTIONS(X)                                                                          \
	X(curl_easy_cleanup)                                                                       \
	X(curl_easy_getinfo)                                                                       \
	X(curl_easy_init)                                                                          \
	X(curl_easy_setopt)                                                                        \
	X(curl_easy_strerror)                                                                      \
	X(curl_multi_add_handle)                                                                   \
	X(curl_multi_cleanup)                                                                      \
	X(curl_multi_info_read)                                                                    \
	X(curl_multi_init)                                                                         \
	X(curl_multi_perform)                                                                      \
	X(curl_multi_poll)                                                                         \
	X(curl_multi_remove_handle)                                                                \
	X(curl_slist_append)                                                                       \
	X(curl_slist_free_all)                                                                     \
	X(curl_url)                                                                                \
	X(curl_url_cleanup)                                                                        \
	X(curl_url_set)

/* The header wraps these in macros, which cannot follow a dot. */
#undef curl_easy_getinfo
#undef curl_easy_setopt

static struct {
	CURL_FUNCTIONS(SHARED_POINTER)
} lib;

static struct shared_library libcurl = {
	"libcurl.so.4",
	"libcurl4",
	(const struct shared_function[]){CURL_FUNCTIONS(SHARED_FUNCTION){0}},
};

struct http_client {
	struct http_options options;
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	struct credentials credentials;
	struct buffer basic; /* the user and password as they travel */
	struct buffer body;  /* the start of the last reply's */
	char failure[CURL_ERROR_SIZE];
};

static size_t keep_body(const char *data, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	buffer_add(body, (struct span){data, MIN(size * count, MAX_KEPT_BODY - body->size)});
	return size * count;
}

static bool is_url(const char *text)
{
	CURLU *url = lib.curl_url();
	bool valid = lib.curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;

	lib.curl_url_cleanup(url);
	return valid;
}

static void configure(struct http_client *client)
{
	CURL *easy = client->easy;

	lib.curl_easy_setopt(easy, CURLOPT_URL, client->options.url);
	lib.curl_easy_setopt(easy, CURLOPT_USERAGENT, "flameagent/" FLAMEAGENT_VERSION);
	lib.curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)REQUEST_TIMEOUT_MS);
	lib.curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	lib.curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->failure);
	lib.curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_body);
	lib.curl_easy_setopt(easy, CURLOPT_WRITEDATA, &client->body);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Otherwise a request that is given up waits for its name lookup. */
	lib.curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	if (client->options.ca_path) {
		lib.curl_easy_setopt(easy, CURLOPT_CAINFO, client->options.ca_path);
		lib.curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
	http_client_sign_in(client, &(struct credentials){0});
}

struct error *http_client_new(const struct http_options *options, struct http_client **ret)
{
	struct error *err = shared_library_load(&libcurl);
	if (err)
		return err;
	if (!is_url(options->url))
		return error_new("%s is not a valid URL", options->url);

	struct http_client *client = xcalloc(1, sizeof(*client));
	client->options = *options;
	client->easy = lib.curl_easy_init();
	client->multi = lib.curl_multi_init();
	if (!client->easy || !client->multi) {
		http_client_free(client);
		return error_new("libcurl could not start");
	}
	configure(client);
	*ret = client;
	return NULL;
}

static void add_header(struct http_client *client, const char *start, const char *value)
{
	AUTO(free) char *line = xasprintf("%s%s", start, value);

	client->headers = lib.curl_slist_append(client->headers, line);
	if (!client->headers)
		out_of_memory();
}

void http_client_sign_in(struct http_client *client, struct credentials *credentials)
{
	struct credentials *own = &client->credentials;

	credentials_deinit(own);
	*own = *credentials;
	*credentials = (struct credentials){0};
	client->basic.size = 0;

	lib.curl_slist_free_all(TAKE(client->headers));
	add_header(client, "Content-Type: ", client->options.content_type);
	add_header(client, "Expect:", ""); /* no round trip before a large body */
	if (own->tenant)
		add_header(client, "X-Scope-OrgID: ", own->tenant);
	if (own->token)
		add_header(client, "Authorization: Bearer ", own->token);
	if (own->user) {
		AUTO(free) char *pair = xasprintf("%s:%s", own->user, own->password);

		base64_add(&client->basic, span_of(pair));
		add_header(client, "Authorization: Basic ", buffer_text(&client->basic));
	}
	lib.curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
}

static CURLcode perform(struct http_client *client)
{
	CURLcode result = CURLE_ABORTED_BY_CALLBACK;

	lib.curl_multi_add_handle(client->multi, client->easy);
	for (int count; monotonic_ns() < *client->options.deadline_ns;) {
		lib.curl_multi_perform(client->multi, &count);

		CURLMsg *message = lib.curl_multi_info_read(client->multi, &count);
		if (message) {
			result = message->data.result;
			break;
		}
		lib.curl_multi_poll(client->multi, NULL, 0, DEADLINE_CHECK_MS, NULL);
	}
	lib.curl_multi_remove_handle(client->multi, client->easy);
	return result;
}

/* A server may repeat what it was sent, and its words go to the log. */
static void add_body_without_secrets(const struct http_client *client, struct buffer *out)
{
	const struct credentials *own = &client->credentials;
	const struct span secrets[] = {buffer_span(&client->basic), span_of(own->token),
				       span_of(own->password), span_of(own->tenant)};
	struct span rest = span_trim(buffer_span(&client->body));

	if (rest.size)
		buffer_add(out, SPAN(": "));
	while (rest.size && out->size < MAX_SHOWN_BODY) {
		bool hidden = false;

		for (size_t i = 0; i < ARRAY_SIZE(secrets) && !hidden; i++)
			hidden = secrets[i].size && span_drop_prefix(&rest, secrets[i]);
		if (hidden) {
			buffer_add(out, SPAN("***"));
		} else {
			buffer_add(out, is_blank(*rest.data) ? SPAN(" ") : span_slice(rest, 0, 1));
			rest = span_skip(rest, 1);
		}
	}
}

void http_client_post(struct http_client *client, struct span body, struct http_reply *ret)
{
	client->body.size = 0;
	client->failure[0] = '\0';
	lib.curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
	lib.curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body.data);

	CURLcode result = perform(client);
	if (result != CURLE_OK) {
		ret->untrusted = result == CURLE_PEER_FAILED_VERIFICATION ||
				 result == CURLE_SSL_CACERT_BADFILE;
		buffer_add(&ret->reason,
			   span_of(*client->failure ? client->failure
						    : lib.curl_easy_strerror(result)));
		return;
	}

	curl_off_t seconds = 0;
	lib.curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &ret->status);
	lib.curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		ret->retry_after_ns =
			(uint64_t)MIN(seconds, MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
	buffer_printf(&ret->reason, "HTTP %ld", ret->status);

	/* Parca, like many a login proxy, answers a route that it lacks with its front page. */
	const char *type = NULL;
	lib.curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &type);
	if (ret->status / 100 != 2)
		add_body_without_secrets(client, &ret->reason);
	else if (span_starts_with(span_of(type), SPAN("text/html")))
		buffer_add(&ret->reason,
			   SPAN(", but with a web page; check the URL and --push-format"));
	else
		ret->accepted = true;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	lib.curl_easy_cleanup(client->easy);
	lib.curl_multi_cleanup(client->multi);
	lib.curl_slist_free_all(client->headers);
	credentials_deinit(&client->credentials);
	buffer_deinit(&client->basic);
	buffer_deinit(&client->body);
	free(client);
}

void http_reply_deinit(struct http_reply *reply)
{
	buffer_deinit(&reply->reason);
}
