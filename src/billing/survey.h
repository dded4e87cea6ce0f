/* survey.h: looks at live counters, for the alerts that no call has set off.
 * Threads: the alerts' own. */
#pragma once

#include "billing/gauge.h"

/* Fills in a claim's figures from its counter, and changes nothing. */
typedef void counter_look(void *context, struct claim *claim);

/* It goes by the herald's policy, and does nothing more once it has failed. */
struct survey {
    struct herald *herald;
    struct rations *rations;
    counter_look *look;
    void *context;
    int64_t now_ms;
    bool thresholds; /* Which alerts it raises. */
    bool forecasts;
    const _Atomic bool *stopping;
    struct problem problem;
};

/* The counters that a call with these facts meets, other than those of addresses. */
void survey_call(struct survey *survey, const struct facts *facts);

/* Every counter that the policy can name. */
void survey_all(struct survey *survey);
