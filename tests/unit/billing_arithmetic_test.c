/* The worked examples of docs/billing.md, and the edges of the arithmetic. */
#include "billing/lines.h"
#include "policy/schema.h"
#include "support/unit.h"

#define MONTH_MS (30 * DAY_MS)

/* The total for so many days on a plan, with this much of its first tariff and of adjustments. */
static void assert_total(const char *pricing, int64_t days, int64_t quantity, int64_t adjusted_usd,
                         const char *expected)
{
    g_autofree char *text = g_strdelimit(g_strdup_printf("{'pricing':%s}", pricing), "'", '"');
    g_autoptr(json_t) document = json_loads(text, 0, NULL);
    struct problem problem = {0};
    struct owner *plan =
        read_owner(&(struct reader){.problem = &problem}, SCOPE_PLAN, SLICE("pro"), document);
    assert_string_equal(problem.message, "");
    struct stay stay = {plan->name,
                        ((struct plan *)plan)->pricing,
                        .length_ms = days * DAY_MS,
                        .quantities = &quantity,
                        .metered = &(int64_t){0},
                        .adjusted_usd = adjusted_usd};
    struct worksheet worksheet = {
        .period = {0, MONTH_MS, MONTH_MS}, .stays = &stay, .stay_count = 1};
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct line));
    worksheet_lines(&worksheet, lines);
    g_autoptr(json_t) invoice = lines_to_invoice(lines, SLICE("acme"), worksheet.period, NEVER_MS);
    assert_slice_equal(
        json_slice(json_object_get(json_object_get(invoice, "total"), stay.pricing->currency.code)),
        expected);
    owner_release(plan);
}

TEST(what_is_included_is_free_and_the_rest_is_priced_pro_rata)
{
    const char *pro =
        "{'base':49,'usage':{'requests':{'included':100000,'price':'0.50','per':1000}}}";
    assert_total(pro, 30, 100000, 0, "49.00");
    assert_total(pro, 30, 123456, 0, "60.73");
    assert_total(pro, 30, -5, 0, "49.00");
    assert_total(pro, 10, 40000, 0, "19.66");
}

TEST(each_tier_prices_only_what_falls_into_it)
{
    const char *tiers = "{'usage':{'credits':{'tiers':[{'up_to':1000,'price':'0.01'},"
                        "{'up_to':10000,'price':'0.008'},{'price':'0.005'}]}}}";
    assert_total(tiers, 30, 1000, 0, "10.00");
    assert_total(tiers, 30, 1001, 0, "10.01");
    assert_total(tiers, 30, 15000, 0, "107.00");
}

TEST(a_line_is_rounded_once_and_halves_go_away_from_zero)
{
    assert_total("{'usage':{'credits':{'tiers':[{'up_to':1,'price':'0.004'},{'price':'0.004'}]}}}",
                 30, 2, 0, "0.01");
    assert_total("{'usage':{'credits':{'price':'1.005'}}}", 30, 1, 0, "1.01");
    assert_total("{'usage':{'credits':{'price':'0.004999999'}}}", 30, 1, 0, "0.00");
    assert_total("{}", 30, 0, -5000000, "-0.01");
}

TEST(provider_cost_is_marked_up_and_a_credit_is_not)
{
    const char *resale = "{'cost':{'markup':'20%','included':5}}";
    assert_total(resale, 30, 17345678000, 0, "14.81");
    assert_total(resale, 30, 17345678000, -10000000000, "4.81");
}

TEST(each_currency_has_its_own_minor_unit)
{
    assert_total("{'currency':'JPY','exchange_rate':150,'cost':{'markup':'12.5%'}}", 30, 3210000000,
                 0, "542");
    assert_total(
        "{'currency':'kwd','exchange_rate':'0.307','usage':{'requests':{'price':'0.00035'}}}", 30,
        3530, 0, "1.236");
}

TEST(the_largest_quantities_and_prices_neither_lose_digits_nor_wrap)
{
    assert_total("{'usage':{'bytes':{'price':'0.01'}}}", 30, 9007199254740993, 0,
                 "90071992547409.93");
    assert_total("{'usage':{'bytes':{'price':1000000000}}}", 30, INT64_MAX, 0,
                 "92233720368547758.07");
    assert_total("{'currency':'vnd','exchange_rate':100000,'cost':{'markup':'1000%'}}", 30,
                 INT64_MAX, 0, "10145709240540253");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_included_is_free_and_the_rest_is_priced_pro_rata),
        cmocka_unit_test(each_tier_prices_only_what_falls_into_it),
        cmocka_unit_test(a_line_is_rounded_once_and_halves_go_away_from_zero),
        cmocka_unit_test(provider_cost_is_marked_up_and_a_credit_is_not),
        cmocka_unit_test(each_currency_has_its_own_minor_unit),
        cmocka_unit_test(the_largest_quantities_and_prices_neither_lose_digits_nor_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
