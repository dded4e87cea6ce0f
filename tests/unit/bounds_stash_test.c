/* What waits for the disk of the stored answers, which a test stalls by holding its lock. */
#include "stash/stash_private.h"
#include "support/ledger_story.h"

static struct id id_numbered(uint64_t number)
{
    return id_pair((struct id){1, 1}, (struct id){number, 1});
}

/* Each answer is the only one of its target. */
static void put(struct stash *stash, uint64_t number, size_t size)
{
    g_autofree char *body = g_malloc0(size);
    struct stored answer = {.id = id_numbered(number),
                            .target = id_numbered(number),
                            .status = 200,
                            .body = {body, size},
                            .until_ms = NEVER_MS};
    stash_put(stash, &answer, stash_revision(stash));
}

static bool has(struct stash *stash, uint64_t number)
{
    const struct stored *found = stash_load(stash, id_numbered(number), 0);
    if (found)
        stored_release(found);
    return found;
}

/* Bound: Answers that wait for a slow disk */
TEST(answers_are_not_stored_while_the_disk_is_far_behind)
{
    enum { MOST = 64 << 20, SIZE = 1 << 20, COUNT = MOST / SIZE };
    struct stash *stash =
        stash_open(story.directory, (struct stash_bounds){.memory_bytes = INT64_MAX});
    pthread_mutex_lock(&stash->writing);
    put(stash, 0, SIZE);
    size_t overhead = (size_t)stash->unwritten_bytes - SIZE;
    for (uint64_t number = 1; number < COUNT - 1; number++)
        put(stash, number, SIZE);
    size_t room = MOST - (size_t)stash->unwritten_bytes - overhead;
    put(stash, COUNT, room + 1);
    put(stash, COUNT - 1, room);
    put(stash, COUNT + 1, 1);
    for (uint64_t number = 0; number <= COUNT + 1; number++)
        assert_int_equal(has(stash, number), number < COUNT);
    pthread_mutex_unlock(&stash->writing);

    assert_int_equal(stash_flush(stash, &story.problem), OK);
    put(stash, COUNT, SIZE);
    assert_true(has(stash, COUNT));
    stash_close(stash);
}

/* Bound: Written URLs that wait to be dropped from that disk */
TEST(a_drop_that_finds_no_room_leaves_its_answer_on_the_disk)
{
    enum { MOST = 1000000 };
    struct stash *stash =
        stash_open(story.directory, (struct stash_bounds){.disk_bytes[SHELF_CACHE] = 1 << 20});
    put(stash, MOST, 1);
    put(stash, MOST + 1, 1);
    assert_int_equal(stash_flush(stash, &story.problem), OK);
    pthread_mutex_lock(&stash->writing);
    for (uint64_t number = 1; number <= MOST + 1; number++)
        stash_drop(stash, id_numbered(number));
    assert_false(has(stash, MOST));
    pthread_mutex_unlock(&stash->writing);

    assert_int_equal(stash_flush(stash, &story.problem), OK);
    assert_false(has(stash, MOST));
    assert_true(has(stash, MOST + 1));
    stash_close(stash);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(answers_are_not_stored_while_the_disk_is_far_behind),
        STORY(a_drop_that_finds_no_room_leaves_its_answer_on_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
