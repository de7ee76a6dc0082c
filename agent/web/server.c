/*
 * Starts and stops the site, and connects libmicrohttpd to it. Each connection has a thread, so a
 * handler may block, and the number of connections bounds the threads.
 */
#include "agent/web/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/web/api/capture_jobs.h"
#include "agent/web/api/run_root.h"
#include "agent/web/debug_downloads.h"
#include "agent/web/exchange.h"
#include "agent/web/http/private_files.h"
#include "agent/web/http/token.h"
#include "agent/web/site.h"
#include "base/log.h"

enum {
	MAX_DRAWINGS = 4,
	LEAST_DRAWING_BYTES = 128 << 20,
	MOST_DRAWING_BYTES = 512 << 20, /* a larger profile takes too long to draw */
	MAX_UPLOADS = 8,
	MAX_SAMPLING_WAITS = 64,
	CONNECTION_BUFFER_BYTES = 64 * 1024, /* bounds the head of a request */
	THREAD_STACK_BYTES = 1024 * 1024,
};

struct web_server {
	struct site site;
	struct clients *clients;
	struct MHD_Daemon *http;
};

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode what)
{
	struct web_server *server = context;

	if (what == MHD_CONNECTION_NOTIFY_STARTED) {
		const union MHD_ConnectionInfo *info =
			mhd->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);

		*client = clients_join(server->clients, info->connect_fd);
	} else {
		client_leave(*client);
	}
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *piece, size_t *piece_size, void **state)
{
	struct web_server *server = context;

	if (!*state) {
		const union MHD_ConnectionInfo *info = mhd->MHD_get_connection_info(
			connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
		struct request head = {&server->site, connection, method, path};

		return exchange_begin(head, info->socket_context, (struct exchange **)state);
	}
	if (!*piece_size)
		return exchange_finish(*state);

	struct span bytes = {piece, *piece_size};
	*piece_size = 0;
	return exchange_add_body(*state, bytes);
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode why)
{
	exchange_free(TAKE(*state));
}

static struct error *start_threads(struct web_server *server)
{
	struct error *err = http_library_load();
	if (!err)
		err = clients_new(server->site.settings.timeout_ns, &server->clients);
	if (err)
		return err;

	struct MHD_OptionItem options[] = {
		{MHD_OPTION_LISTEN_SOCKET, server->site.listener.fd},
		{MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS},
		{MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_BYTES},
		{MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES},
		{MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
		{MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, server},
		{MHD_OPTION_END},
	};
	server->http = mhd->MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
		NULL, on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	if (!server->http)
		return error_system(errno, "cannot start the web server");
	server->site.listener.fd = -1; /* libmicrohttpd closes it */
	return NULL;
}

static struct error *start_threads_without_signals(struct web_server *server)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	struct error *err = start_threads(server);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

static struct error *open_files(struct site *site, const char *token_path)
{
	AUTO(free) char *history_dir = xasprintf("%s/history", site->web_dir);
	struct error *err = private_folder_make(site->web_dir);

	if (!err)
		err = history_open(history_dir, &site->history);
	if (err)
		return error_advise(err, "use sudo, or choose another folder with --dir");
	site->captures = capture_jobs_new(site->history);

	err = site->settings.token_file ? NULL : token_ensure(token_path);
	return err ? err : token_read(token_path, &site->token);
}

static void announce(const struct site *site, const char *token_path)
{
	AUTO(free) char *url = listener_url(&site->listener);

	if (!site->listener.is_loopback)
		log_warning(
			"other hosts can reach %s, and the token crosses the network unencrypted; "
			"prefer an ssh tunnel or a TLS proxy",
			url);
	if (isatty(STDERR_FILENO))
		log_note("serving %s?token=%s", url, site->token);
	else
		log_note("serving %s with the token in %s", url, token_path);
}

/* With little memory, views wait for each other rather than get very coarse. */
static void share_out_drawing(struct site *site)
{
	uint64_t memory_bytes = site->settings.memory_bytes;
	uint64_t turns = (uint64_t)MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN), 2), MAX_DRAWINGS);

	turns = MAX(MIN(turns, memory_bytes / LEAST_DRAWING_BYTES), 1);
	sem_init(&site->drawing_turns, 0, (unsigned)turns);
	site->drawing_bytes = MIN(memory_bytes / turns, MOST_DRAWING_BYTES);
}

static struct web_server *server_new(const struct web_settings *settings, const char *dir,
				     const struct web_daemon *daemon)
{
	struct web_server *server = xcalloc(1, sizeof(*server));
	struct site *site = &server->site;

	site->settings = web_settings_with_defaults(settings);
	site->daemon = daemon;
	site->store_dir = dir;
	site->web_dir = xasprintf("%s/web", dir);
	site->downloads = debug_downloads_new(site->web_dir);
	site->listener.fd = site->stop_fd = -1;
	gethostname(site->host_name, sizeof(site->host_name) - 1);
	share_out_drawing(site);
	sem_init(&site->upload_turns, 0, MAX_UPLOADS);
	sem_init(&site->sampling_turns, 0, MAX_SAMPLING_WAITS);
	return server;
}

struct error *web_server_start(const struct web_settings *settings, const char *dir,
			       const struct web_daemon *daemon, struct web_server **ret)
{
	AUTO(web_server_free) struct web_server *server = server_new(settings, dir, daemon);
	struct site *site = &server->site;
	AUTO(free)
	char *token_path = settings->token_file ? xstrdup(settings->token_file)
						: xasprintf("%s/token", site->web_dir);

	site->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (site->stop_fd < 0)
		return error_system(errno, "cannot start the web server");

	struct error *err =
		settings->run_root ? run_root_resolve(settings->run_root, &site->run_root) : NULL;
	if (!err)
		err = listener_open(site->settings.listen, &site->listener);
	if (!err)
		err = open_files(site, token_path);
	if (!err)
		err = start_threads_without_signals(server);
	if (err)
		return err;
	announce(site, token_path);
	*ret = TAKE(server);
	return NULL;
}

void web_server_free(struct web_server *server)
{
	if (!server)
		return;

	struct site *site = &server->site;
	if (server->http) {
		eventfd_write(site->stop_fd, 1);
		mhd->MHD_stop_daemon(server->http);
	}
	clients_free(server->clients);
	capture_jobs_free(site->captures);
	debug_downloads_free(site->downloads);
	history_free(site->history);
	free(site->run_root);
	close_on_exit(&site->listener.fd);
	close_on_exit(&site->stop_fd);
	free(site->token);
	free(site->web_dir);
	free(server);
}
