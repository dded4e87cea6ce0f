#include "support/unit.h"

#include "policy/map.h"

enum { IDS = 300, VERSIONS = 30, WRITES = 200 };

/* Three parts and few slots, so that ids collide and removals have neighbours to move. */
static struct id id_number(int number)
{
    return (struct id){1 + number % 3, (uint64_t)number * 8};
}

static void assert_holds(const struct map *map, const struct owner *const *expected)
{
    size_t count = 0;
    size_t count_in_first = 0;
    for (int number = 0; number < IDS; number++) {
        assert_ptr_equal(map_find(map, id_number(number)), expected[number]);
        count += expected[number] != NULL;
        count_in_first += expected[number] && number % 3 == 0;
    }
    assert_int_equal(map->count, count);
    for (struct map_walk walk = {0}; map_next(map, &walk);)
        count--;
    for (struct map_walk walk = map_walk_under(id_number(0)); map_next(map, &walk);)
        count_in_first--;
    assert_int_equal(count, 0);
    assert_int_equal(count_in_first, 0);
}

TEST(writing_to_a_copy_never_changes_an_earlier_version)
{
    static struct map maps[VERSIONS];
    static const struct owner *expected[VERSIONS][IDS];
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int version = 1; version < VERSIONS; version++) {
        map_copy(&maps[version], &maps[version - 1]);
        memcpy(expected[version], expected[version - 1], sizeof expected[0]);
        for (int write = g_rand_int_range(random, 0, WRITES); write > 0; write--) {
            int number = g_rand_int_range(random, 0, IDS);
            expected[version][number] = NULL;
            if (g_rand_int_range(random, 0, 3) == 0) {
                map_remove(&maps[version], id_number(number));
                continue;
            }
            struct owner *owner = owner_create(SCOPE_TENANT, SLICE("acme"));
            expected[version][number] = owner;
            map_put(&maps[version], id_number(number), owner);
            owner_release(owner);
        }
    }
    for (int version = 0; version < VERSIONS; version++) {
        assert_holds(&maps[version], expected[version]);
        map_clear(&maps[version]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_to_a_copy_never_changes_an_earlier_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
