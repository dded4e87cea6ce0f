/* intake.h: the thread that records events. It takes all the batches that are waiting, records each
 * whole or not at all, and syncs once for all of them. */
#pragma once

#include "meter/meter.h"

struct intake;

struct intake *intake_start(struct meter *meter);

/* Once every visit has come back. */
void intake_stop(struct intake *intake);
