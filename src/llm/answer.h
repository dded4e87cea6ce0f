/* answer.h: reads a provider's answer as it passes, whatever its size and however it is split.
 * A plain answer or a JSON array passes at once. An event stream passes event by event: a client
 * can do nothing with half of one, and so one can be withheld, or an error put after the last.
 * Memory:  at most ANSWER_MAX_HELD and SIEVE_MAX_KEPT; between ordinary events, under a kilobyte.
 * Threads: one at a time. */
#pragma once

#include "llm/findings.h"
#include "llm/sieve.h"

/* The start of a longer event is passed on before its end is known. */
enum { ANSWER_MAX_HELD = 16 * 1024 };

enum answer_state {
    ANSWER_OPEN,
    ANSWER_WHOLE,
    ANSWER_FAILED, /* The provider reported an error, which the caller gets as it came. */
    ANSWER_CUT,    /* It stopped short. The caller must not take it for whole. */
};

enum framing { FRAMING_UNKNOWN, FRAMING_PLAIN, FRAMING_ARRAY, FRAMING_EVENTS };
enum line_state { LINE_START, LINE_FIELD, LINE_DATA, LINE_OTHER };

/* Set the first three members and zero the rest. */
struct answer_reader {
    enum operation operation;
    bool may_stream;     /* The status is 2xx, and a stream was asked for or announced. */
    bool withhold_usage; /* The caller did not ask for the chunk that holds it. */

    enum answer_state state;
    enum framing framing;
    struct findings findings;
    int64_t text_bytes;  /* Generated so far. */
    int64_t text_events; /* Events that carried some of it. */

    struct sieve sieve;
    struct buffer held;
    enum line_state line;
    char field[8];
    size_t field_length;
    bool in_event;
    bool has_data;
    bool partly_passed;
    bool after_return;
    bool withheld_last;
    bool has_read_event;
    bool array_closed;
};

/* Returns the bytes to pass on now. They lie in `bytes` or in `scratch`, which it overwrites.
 * If the state is no longer open they hold the closing event: settle before sending them. */
struct slice answer_feed(struct answer_reader *answer, struct slice bytes, struct buffer *scratch);

/* The body is over, `cleanly` if its HTTP framing said so. Leaves a state other than open, and
 * returns the last bytes to pass on, which last until answer_free. */
struct slice answer_end(struct answer_reader *answer, bool cleanly);

void answer_free(struct answer_reader *answer);
