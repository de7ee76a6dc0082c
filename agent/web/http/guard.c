#include "agent/web/http/guard.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "agent/web/http/token.h"
#include "agent/web/site.h"
#include "base/quantity.h"

enum { COOKIE_LIFE_SECONDS = 30 * 24 * 3600 };

struct authority {
	struct span name;
	struct span port;
};

static struct authority split_authority(struct span text)
{
	if (!span_drop_prefix(&text, SPAN("["))) {
		struct span name = span_cut(&text, ':');

		return (struct authority){name, text};
	}

	struct span address = span_cut(&text, ']');
	span_drop_prefix(&text, SPAN(":"));
	return (struct authority){address, text};
}

static bool is_same_name(struct span a, struct span b)
{
	return a.size == b.size && !strncasecmp(a.data, b.data, a.size);
}

static bool is_named(struct span name, const char *wanted)
{
	return is_same_name(name, span_of(wanted));
}

static bool is_allowed_by_option(const struct site *site, struct span name)
{
	vec_foreach (allowed, &site->settings.allowed_hosts)
		if (is_named(name, *allowed))
			return true;
	return false;
}

/* Rebinding needs a name that a stranger controls, so any bare address will do. */
static bool is_our_name(const struct site *site, struct span name)
{
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(name));
	struct in6_addr address;

	return inet_pton(AF_INET, text, &address) == 1 ||
	       inet_pton(AF_INET6, text, &address) == 1 || is_named(name, "localhost") ||
	       is_named(name, site->host_name) || is_named(name, site->listener.endpoint.host) ||
	       is_allowed_by_option(site, name);
}

static bool is_our_origin(const struct site *site, struct span origin, const char *host)
{
	if (!span_drop_prefix(&origin, SPAN("http://")) &&
	    !span_drop_prefix(&origin, SPAN("https://")))
		return false;

	if (is_named(origin, host))
		return true;

	/* A proxy may have replaced Host, or dropped its port. Another port is another server. */
	struct authority page = split_authority(origin);
	struct authority asked = split_authority(span_of(host));
	return is_allowed_by_option(site, page.name) &&
	       !(asked.port.size && is_same_name(asked.name, page.name));
}

/*
 * Browsers send no Origin with an image or a script, but they do say where it is loaded from.
 * Another site may only link to us. A form that it posts is a document too, but has an Origin.
 */
static bool is_loaded_by_another_site(const struct request *request)
{
	const char *relation = request_header(request, "Sec-Fetch-Site");
	const char *purpose = request_header(request, "Sec-Fetch-Dest");

	return span_ends_with(span_of(relation), SPAN("-site")) &&
	       (!span_equal(span_of(purpose), SPAN("document")) ||
		request_header(request, "Origin"));
}

struct error *guard_check_source(struct request *request)
{
	const char *host = request_header(request, "Host");
	const char *origin = request_header(request, "Origin");

	if (!host)
		return error_new("the request has no Host header");

	struct span name = split_authority(span_of(host)).name;
	if (!is_our_name(request->site, name))
		return request_fail(request, MHD_HTTP_FORBIDDEN,
				    error_new("'%.*s' is not a name of this server; "
					      "if it should be, add it with --allow-host",
					      SPAN_ARG(name)));
	if ((origin && !is_our_origin(request->site, span_of(origin), host)) ||
	    is_loaded_by_another_site(request))
		return request_fail(request, MHD_HTTP_FORBIDDEN,
				    error_new("requests from another origin are refused"));
	return NULL;
}

/* Cookies know no ports, so two tunnels on localhost would overwrite each other's. */
static char *cookie_name(const struct request *request)
{
	uint64_t port;

	if (!parse_decimal(split_authority(span_of(request_header(request, "Host"))).port, &port))
		return xstrdup("flameagent");
	return xasprintf("flameagent_%" PRIu64, port);
}

static struct span bearer_token(const struct request *request)
{
	struct span value = span_of(request_header(request, "Authorization"));

	return is_named(span_cut(&value, ' '), "Bearer") ? span_trim(value) : SPAN("");
}

static bool url_has_token(const struct request *request)
{
	const char *given = request_parameter(request, "token");
	AUTO(free) char *offered = xstrdup(given ? given : "");

	/* A token has no spaces: each was a + that nobody escaped. */
	for (char *space = offered; (space = strchr(space, ' '));)
		*space = '+';
	return token_matches(request->site->token, span_of(offered));
}

struct error *guard_check_token(struct request *request)
{
	const char *token = request->site->token;
	AUTO(free) char *name = cookie_name(request);

	if (url_has_token(request)) {
		bool is_secure =
			is_named(span_of(request_header(request, "X-Forwarded-Proto")), "https");

		reply_add_header(&request->reply, "Set-Cookie",
				 "%s=%s; Path=/; Max-Age=%d; HttpOnly; SameSite=Strict%s", name,
				 token, COOKIE_LIFE_SECONDS, is_secure ? "; Secure" : "");
		return NULL;
	}

	const char *cookie =
		mhd->MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, name);
	if (token_matches(token, bearer_token(request)) || token_matches(token, span_of(cookie)))
		return NULL;
	reply_add_header(&request->reply, "WWW-Authenticate", "Bearer realm=\"flameagent\"");
	return request_fail(request, MHD_HTTP_UNAUTHORIZED,
			    error_new("the token is missing or wrong; send it as "
				      "'Authorization: Bearer TOKEN' or as ?token=TOKEN"));
}
