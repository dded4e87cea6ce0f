#include "support/unit.h"

#include "meter/receipts.h"

enum { IDS = 3000, ROUNDS = 40 };

/* All in one shard, so that removals have neighbours to move. */
static struct receipt numbered(int number, int64_t until_ms)
{
    struct id id = {0, id_pair((struct id){0}, (struct id){0, (uint64_t)number}).low};
    return (struct receipt){id, .fingerprint = UINT64_MAX - (uint64_t)number, .until_ms = until_ms};
}

static size_t count_listed(struct receipts *receipts)
{
    g_autoptr(GArray) listed = g_array_new(false, false, sizeof(struct receipt));
    receipts_list(receipts, listed);
    return listed->len;
}

TEST(an_id_is_known_until_its_end_however_many_come_and_go)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct receipts *receipts = receipts_create();
    int64_t ends_ms[IDS] = {0};
    for (int64_t now_ms = 1; now_ms <= ROUNDS; now_ms++) {
        size_t live = 0;
        int one_in = now_ms % 20 < 5 ? 2 : 200;
        for (int number = 0; number < IDS; number++) {
            struct receipt receipt = numbered(number, now_ms + g_rand_int_range(random, 1, 10));
            enum receipt_state answer = receipts_take(receipts, &receipt, INT64_MAX, now_ms);
            assert_int_equal(answer, ends_ms[number] > now_ms ? RECEIPT_CHARGED : RECEIPT_NEW);
            if (answer == RECEIPT_NEW && g_rand_int_range(random, 0, one_in) == 0) {
                receipt_mark(&receipt, RECEIPT_CHARGED);
                ends_ms[number] = receipt.until_ms;
            }
            if (answer == RECEIPT_NEW)
                receipts_close(receipts, &receipt);
            live += ends_ms[number] > now_ms + 1;
        }
        receipts_sweep(receipts, now_ms + 1);
        assert_int_equal(count_listed(receipts), live);
    }
    receipts_free(receipts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_id_is_known_until_its_end_however_many_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
