#include "policy/currency.h"

#include <inttypes.h>

/* By digits. The ariary's minor unit is a fifth, and is not used in payments. */
static const char *const codes[] = {
    [0] = "bif clp djf gnf isk jpy kmf krw mga pyg rwf ugx vnd vuv xaf xof xpf",
    [2] = "aed afn all amd aoa ars aud awg azn bam bbd bdt bmd bnd bob brl bsd btn bwp byn bzd cad "
          "cdf chf cny cop crc cup cve czk dkk dop dzd egp ern etb eur fjd fkp gbp gel ghs gip gmd "
          "gtq gyd hkd hnl htg huf idr ils inr irr jmd kes kgs khr kpw kyd kzt lak lbp lkr lrd lsl "
          "mad mdl mkd mmk mnt mop mru mur mvr mwk mxn myr mzn nad ngn nio nok npr nzd pab pen pgk "
          "php pkr pln qar ron rsd rub sar sbd scr sdg sek sgd shp sle sos srd ssp stn svc syp szl "
          "thb tjs tmt top try ttd twd tzs uah usd uyu uzs ves wst xcd xcg yer zar zmw zwg",
    [3] = "bhd iqd jod kwd lyd omr tnd",
};

bool currency_find(struct slice code, struct currency *out)
{
    for (size_t digits = 0; digits < COUNT_OF(codes); digits++) {
        for (struct slice rest = slice_of(codes[digits]); rest.length;) {
            struct slice known = slice_cut(&rest, ' ');
            if (!slice_equal_folded(known, code))
                continue;
            *out = (struct currency){.digits = (int)digits};
            memcpy(out->code, known.data, known.length);
            return true;
        }
    }
    return false;
}

int64_t currency_scale(struct currency currency)
{
    static const int64_t scales[] = {1, 10, 100, 1000};
    return scales[currency.digits];
}

json_t *currency_to_json(struct currency currency, int64_t minor)
{
    if (currency.digits == 0)
        return json_sprintf("%" PRId64, minor);
    int64_t scale = currency_scale(currency);
    return json_sprintf("%s%" PRId64 ".%0*" PRId64, minor < 0 ? "-" : "", ABS(minor) / scale,
                        currency.digits, ABS(minor) % scale);
}
