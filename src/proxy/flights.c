#include "proxy/flights.h"

#include <glib.h>
#include <pthread.h>

struct flights {
    pthread_mutex_t lock;
    GHashTable *by_id;
};

struct flight {
    struct id id;
    GQueue tickets;
};

/* Apart from its seat, since a call may end while its waking is on the way. */
struct flight_ticket {
    struct task task;
    struct worker *worker;
    struct seat *seat; /* The worker's. NULL once the seat has left. */
    struct flights *flights;
    struct flight *flight; /* Under the lock. NULL once the task is due. */
    GList link;
    bool may_rejoin;
};

struct flights *flights_create(void)
{
    struct flights *flights = g_new(struct flights, 1);
    *flights = (struct flights){PTHREAD_MUTEX_INITIALIZER, g_hash_table_new(id_hash, id_match)};
    return flights;
}

void flights_free(struct flights *flights)
{
    g_hash_table_destroy(flights->by_id);
    g_free(flights);
}

static void on_landed(struct task *task)
{
    g_autofree struct flight_ticket *ticket = CONTAINER_OF(task, struct flight_ticket, task);
    struct seat *seat = ticket->seat;
    if (!seat)
        return;
    seat->ticket = NULL;
    timer_stop(&seat->timer);
    seat->wake(seat, ticket->may_rejoin);
}

static void on_impatient(struct timer *timer)
{
    struct seat *seat = CONTAINER_OF(timer, struct seat, timer);
    flights_leave(seat->ticket->flights, seat, false);
    seat->wake(seat, false);
}

bool flights_join(struct flights *flights, struct seat *seat, struct id id, int64_t patience_ms)
{
    pthread_mutex_lock(&flights->lock);
    struct flight *flight = g_hash_table_lookup(flights->by_id, &id);
    if (flight) {
        struct flight_ticket *ticket = seat->ticket = g_new(struct flight_ticket, 1);
        *ticket = (struct flight_ticket){.task.run = on_landed,
                                         .worker = seat->worker,
                                         .seat = seat,
                                         .flights = flights,
                                         .flight = flight,
                                         .link.data = ticket};
        g_queue_push_tail_link(&flight->tickets, &ticket->link);
    } else {
        seat->led = g_new0(struct flight, 1);
        seat->led->id = id;
        g_hash_table_insert(flights->by_id, &seat->led->id, seat->led);
    }
    pthread_mutex_unlock(&flights->lock);
    if (seat->led)
        return true;
    seat->timer.fire = on_impatient;
    timer_start(seat->worker, &seat->timer, patience_ms);
    return false;
}

static void land(struct flights *flights, struct flight *flight, bool may_rejoin)
{
    pthread_mutex_lock(&flights->lock);
    g_hash_table_remove(flights->by_id, &flight->id);
    for (GList *link; (link = g_queue_pop_head_link(&flight->tickets));) {
        struct flight_ticket *ticket = link->data;
        ticket->flight = NULL;
        ticket->may_rejoin = may_rejoin;
        worker_post(ticket->worker, &ticket->task);
    }
    pthread_mutex_unlock(&flights->lock);
    g_free(flight);
}

static void give_back(struct flights *flights, struct flight_ticket *ticket)
{
    ticket->seat = NULL;
    pthread_mutex_lock(&flights->lock);
    if (ticket->flight) {
        g_queue_unlink(&ticket->flight->tickets, &ticket->link);
        g_free(ticket);
    }
    pthread_mutex_unlock(&flights->lock);
}

void flights_leave(struct flights *flights, struct seat *seat, bool may_rejoin)
{
    if (seat->led)
        land(flights, g_steal_pointer(&seat->led), may_rejoin);
    if (seat->ticket) {
        timer_stop(&seat->timer);
        give_back(flights, g_steal_pointer(&seat->ticket));
    }
}
