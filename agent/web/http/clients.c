#include "agent/web/http/clients.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/locked.h"

enum { LEAST_BYTES_PER_SECOND = 8 * 1024, CROWDED = MAX_CONNECTIONS - 32 };

#define NO_DEADLINE UINT64_MAX

struct client {
	LIST_ENTRY(client) link;
	struct clients *all;
	int socket;
	uint64_t deadline_ns;
	bool is_idle; /* between requests, or within the head of one */
};

struct clients {
	uint64_t timeout_ns;
	pthread_t thread;
	pthread_mutex_t lock; /* of all that follows, and of each client */
	pthread_cond_t changed;
	LIST_HEAD(, client) list;
	size_t count;
	uint64_t wakes_at_ns;
	bool stopping;
};

static void hang_up(struct client *client)
{
	shutdown(client->socket, SHUT_RDWR);
	client->deadline_ns = NO_DEADLINE;
	client->is_idle = false;
}

static void *enforce_deadlines(void *context)
{
	struct clients *clients = context;

	LOCKED(&clients->lock);
	while (!clients->stopping) {
		uint64_t now_ns = monotonic_ns();

		clients->wakes_at_ns = NO_DEADLINE;
		for (struct client *each = LIST_FIRST(&clients->list); each;
		     each = LIST_NEXT(each, link)) {
			if (each->deadline_ns <= now_ns)
				hang_up(each);
			clients->wakes_at_ns = MIN(clients->wakes_at_ns, each->deadline_ns);
		}

		struct timespec until = timespec_from_ns(clients->wakes_at_ns);
		pthread_cond_clockwait(&clients->changed, &clients->lock, CLOCK_MONOTONIC, &until);
	}
	return NULL;
}

struct error *clients_new(uint64_t timeout_ns, struct clients **ret)
{
	AUTO(free) struct clients *clients = xmalloc(sizeof(*clients));
	*clients = (struct clients){
		.timeout_ns = timeout_ns,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};

	int code = pthread_create(&clients->thread, NULL, enforce_deadlines, clients);
	if (code)
		return error_system(code, "cannot start a thread");
	*ret = TAKE(clients);
	return NULL;
}

void clients_free(struct clients *clients)
{
	if (!clients)
		return;
	{
		LOCKED(&clients->lock);
		clients->stopping = true;
		pthread_cond_signal(&clients->changed);
	}
	pthread_join(clients->thread, NULL);
	free(clients);
}

static void set_deadline(struct client *client, uint64_t deadline_ns, bool is_idle)
{
	LOCKED(&client->all->lock);
	client->deadline_ns = deadline_ns;
	client->is_idle = is_idle;
	if (deadline_ns < client->all->wakes_at_ns)
		pthread_cond_signal(&client->all->changed);
}

static void make_room(struct clients *clients)
{
	struct client *oldest = NULL;

	for (struct client *each = LIST_FIRST(&clients->list); each; each = LIST_NEXT(each, link))
		if (each->is_idle && (!oldest || each->deadline_ns < oldest->deadline_ns))
			oldest = each;
	if (oldest)
		hang_up(oldest);
}

struct client *clients_join(struct clients *clients, int socket)
{
	struct client *client = xmalloc(sizeof(*client));

	*client = (struct client){.all = clients, .socket = socket, .deadline_ns = NO_DEADLINE};
	{
		LOCKED(&clients->lock);
		if (clients->count++ >= CROWDED)
			make_room(clients);
		LIST_INSERT_HEAD(&clients->list, client, link);
	}
	client_await_request(client);
	return client;
}

void client_leave(struct client *client)
{
	LOCKED(&client->all->lock);
	client->all->count--;
	LIST_REMOVE(client, link);
	free(client);
}

static uint64_t transfer_ns(uint64_t size)
{
	return size * (NS_PER_SECOND / LEAST_BYTES_PER_SECOND);
}

void client_await_request(struct client *client)
{
	set_deadline(client, monotonic_ns() + client->all->timeout_ns, true);
}

void client_await_body(struct client *client)
{
	set_deadline(client, monotonic_ns() + client->all->timeout_ns, false);
}

void client_received(struct client *client, uint64_t size)
{
	LOCKED(&client->all->lock);
	if (client->deadline_ns != NO_DEADLINE)
		client->deadline_ns = MIN(client->deadline_ns + transfer_ns(size),
					  monotonic_ns() + client->all->timeout_ns);
}

void client_hold(struct client *client)
{
	set_deadline(client, NO_DEADLINE, false);
}

void client_await_reading(struct client *client, uint64_t size)
{
	set_deadline(client, monotonic_ns() + client->all->timeout_ns + transfer_ns(size), false);
}
