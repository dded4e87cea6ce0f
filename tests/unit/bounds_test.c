/* Rows of docs/bounds.md that only show from within. e2e/bounds-table compares their figures. */
#include "support/unit.h"

#include "engine/counter.h"
#include "ledger/refusals.h"
#include "llm/answer.h"

/* Bound: Entries of a sliding window */
TEST(a_full_window_merges_two_entries_and_frees_late)
{
    struct counter window = {.kind = COUNTER_WINDOW};
    for (int64_t until_ms = 1; until_ms <= WINDOW_ENTRIES; until_ms++)
        window_add(&window, HOUR_MS, (struct window_entry){until_ms, 1});
    assert_int_equal(window.log->count, WINDOW_ENTRIES);
    assert_int_equal(window_falls_to(&window, 0), WINDOW_ENTRIES);

    window_add(&window, HOUR_MS, (struct window_entry){WINDOW_ENTRIES + 1, 1});
    assert_int_equal(window.log->count, WINDOW_ENTRIES);
    assert_int_equal(window.used, WINDOW_ENTRIES + 1);
    assert_int_equal(window_falls_to(&window, 1), WINDOW_ENTRIES + 1);
    g_free(window.log);
}

/* Counts a refusal with a new value for the label, and returns whether that got an entry. */
static bool is_told_apart(struct refusals *refusals, enum label label)
{
    static int serial;
    g_autofree char *name = g_strdup_printf("%0128d", serial++);
    struct slice labels[LABEL_COUNT] = {0};
    labels[label] = slice_of(name);
    size_t before = refusals->counts.count;
    refusals_count(refusals, labels, 0, 0, FIGURE_REFUSED, 1);
    return refusals->counts.count > before;
}

static void assert_told_apart_up_to(struct refusals *refusals, enum label label, size_t bytes)
{
    while (refusals->counts.bytes < bytes)
        assert_true(is_told_apart(refusals, label));
    assert_false(is_told_apart(refusals, label));
}

/* Bound: Counts of refusals that wait for the journal */
TEST(counts_of_refusals_lose_their_user_and_then_all_labels)
{
    const size_t most = (size_t)16 << 20;
    struct refusals refusals = REFUSALS_EMPTY;
    /* The entry with no labels, into which the others fall. */
    refusals_count(&refusals, (struct slice[LABEL_COUNT]){0}, 0, 0, FIGURE_REFUSED, 1);
    assert_told_apart_up_to(&refusals, LABEL_USER, most / 4);
    assert_told_apart_up_to(&refusals, LABEL_TENANT, most);
    refusals_free(&refusals);
}

/* The sieve keeps every byte of this answer: its usage, and keys with the value 0. */
static bool finds_usage(size_t size, bool is_event)
{
    g_autoptr(GString) text = g_string_new("{\"usage\":{\"prompt_tokens\":3}");
    while (text->len + 2 * strlen(",\"k\":0") < size)
        g_string_append(text, ",\"k\":0");
    int key_length = (int)(size - text->len - strlen(",\"\":0}"));
    g_string_append_printf(text, ",\"%0*d\":0}", key_length, 0);
    if (is_event)
        g_string_append(g_string_prepend(text, "data:"), "\n\n");
    struct answer_reader answer = {.operation = OPERATION_CHAT, .may_stream = is_event};
    struct buffer scratch = {0};
    answer_feed(&answer, slice_of(text->str), &scratch);
    answer_end(&answer, true);
    answer_free(&answer);
    buffer_free(&scratch);
    return answer.findings.has_usage;
}

/* Bound: What is kept of an answer or an event to read its usage */
TEST(an_answer_of_which_too_much_is_kept_has_no_usage)
{
    const size_t most = (size_t)256 << 10;
    for (int is_event = 0; is_event <= 1; is_event++) {
        assert_true(finds_usage(most, is_event));
        assert_false(finds_usage(most + 1, is_event));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_window_merges_two_entries_and_frees_late),
        cmocka_unit_test(counts_of_refusals_lose_their_user_and_then_all_labels),
        cmocka_unit_test(an_answer_of_which_too_much_is_kept_has_no_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
