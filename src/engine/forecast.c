#include "engine/forecast.h"

#include "base/amount.h"

enum { SHARES_OF_A_PERIOD = 50 };

bool forecast_of(const struct claim *claim, int64_t now_ms, struct forecast *out)
{
    const struct rule *rule = claim->rule;
    if (rule->form != FORM_QUOTA || rule->per < PER_DAY || rule->per == PER_LIFETIME)
        return false;
    int64_t length_ms = claim->period.end_ms - claim->period.start_ms;
    int64_t passed_ms = now_ms - claim->period.start_ms;
    if (passed_ms < length_ms / SHARES_OF_A_PERIOD || passed_ms >= length_ms)
        return false;
    __int128 used = claim->used > 0 ? (__int128)claim->used * length_ms / passed_ms : claim->used;
    *out = (struct forecast){(int64_t)MIN(used, INT64_MAX), NEVER_MS};
    if (used > rule->amount && claim->used > 0 && claim->used < rule->amount)
        out->exhausted_ms =
            claim->period.start_ms + (int64_t)((__int128)rule->amount * passed_ms / claim->used);
    return true;
}

json_t *forecast_to_json(struct forecast forecast, bool money)
{
    return json_pack("{s:o,s:o}", "used", amount_to_json(forecast.used, money), "exhausted",
                     time_to_json(whole_second_up(forecast.exhausted_ms)));
}
