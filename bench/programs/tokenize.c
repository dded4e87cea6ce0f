/* tokenize FILE...: prints a JSON line for each file and encoding, with the tokenizer's speed. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "llm/tokenizer.h"

enum { ROUNDS = 5 };

static int compare_times(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static void measure(const char *path, struct slice text, enum encoding encoding)
{
    int64_t times_ns[ROUNDS];
    size_t tokens = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = clock_steady_ns();
        tokens = tokenizer_count(encoding, text);
        times_ns[round] = clock_steady_ns() - start_ns;
    }
    qsort(times_ns, ROUNDS, sizeof times_ns[0], compare_times);
    int64_t median_ns = MAX(times_ns[ROUNDS / 2], 1);
    g_autoptr(json_t) line =
        json_pack("{sosssIsIsf}", "file", json_from_slice(slice_of(path)), "encoding",
                  encoding == ENCODING_O200K ? "o200k" : "cl100k", "bytes", (json_int_t)text.length,
                  "tokens", (json_int_t)tokens, "megabytes_per_second",
                  1000.0 * (double)text.length / (double)median_ns);
    json_dumpf(line, stdout, JSON_REAL_PRECISION(4));
    putchar('\n');
}

int main(int count, char **arguments)
{
    if (count < 2) {
        g_printerr("usage: tokenize FILE...\n");
        return 2;
    }
    for (int index = 1; index < count; index++) {
        g_autofree char *text = NULL;
        g_autoptr(GError) error = NULL;
        size_t length = 0;
        if (!g_file_get_contents(arguments[index], &text, &length, &error)) {
            g_printerr("%s\n", error->message);
            return 1;
        }
        for (enum encoding encoding = 0; encoding < ENCODING_COUNT; encoding++)
            measure(arguments[index], (struct slice){text, length}, encoding);
    }
    return 0;
}
