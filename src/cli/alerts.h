/* alerts.h: joins the alerts to the meter and the breakers, which they may not include.
 * Threads: the main thread's. */
#pragma once

#include "cli/server.h"

/* Makes the alerts and the exports, once the meter is open and before any policy is in force. */
void server_create_alerts(struct server *server);

/* Housekeeping: announces the breakers that have opened since the last call. */
void server_watch_breakers(struct server *server);
