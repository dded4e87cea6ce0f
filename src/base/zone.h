/* zone.h: the system's time zones, by name. Threads: any. */
#pragma once

#include <glib.h>

/* An IANA zone such as "Europe/Istanbul", in any case; NULL if there is none of that name.
 * It lives as long as the process. */
GTimeZone *zone_find(const char *name);

/* Every zone's name, ending with NULL. */
const char *const *zone_names(void);
