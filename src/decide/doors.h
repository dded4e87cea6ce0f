/* doors.h: the decision doors, as services for listeners. */
#pragma once

#include "auth/identity.h"
#include "meter/meter.h"
#include "net/listener.h"

struct doors {
    struct meter *meter;
    struct identifier *identifier;
    struct service others; /* Takes the control port's requests that are for no door. */
    struct intake *intake;
};

/* Blocks. Once a policy is in force, and before anything is served. */
void doors_open(struct doors *doors, struct meter *meter, struct identifier *identifier,
                struct service others);

/* After the listeners have gone quiet. Harmless if they were never opened. */
void doors_close(struct doors *doors);

/* The decision API and forward auth, in front of the rest of the control port. */
struct service doors_http_service(struct doors *doors);
struct service doors_redis_service(struct doors *doors);
struct service doors_envoy_service(struct doors *doors);
