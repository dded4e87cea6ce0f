/* question_json.h: questions in JSON. They borrow from the text and from the asker's arena. */
#pragma once

#include "base/json_node.h"
#include "decide/question.h"

enum { BATCH_MAX = 1000 };

/* The body's root, which lasts until this thread scans again. A byte order mark is passed over. */
MUST_USE enum status question_scan(const struct buffer *body, const struct json_node **root,
                                   struct problem *problem);

/* How many questions the root stands for: its elements, or itself. */
MUST_USE enum status question_count(const struct json_node *root, size_t *count,
                                    struct problem *problem);

/* A string unescaped, or a number or flag as it was written. Empty for anything else. */
struct slice question_scalar(struct arena *arena, const struct json_node *node);

/* Adds an object's members to a question whose purpose is set. Null counts as absent. */
MUST_USE enum status question_read(struct question *question, const struct asker *asker,
                                   const struct json_node *object, struct problem *problem);

/* Says which member of a batch the problem is about, and returns its status. */
enum status problem_in_item(struct problem *problem, size_t index);
