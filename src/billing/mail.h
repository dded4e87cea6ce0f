/* mail.h: an alert as plain-text mail, by SMTP. */
#pragma once

#include "outbox/attempt.h"
#include "policy/alerts.h"

/* `text` is one line of UTF-8. Its first sentence is also the subject. */
enum attempt_outcome mail_prepare(struct attempt *attempt, const struct smtp_settings *smtp,
                                  struct slice recipient, struct slice text);
enum attempt_outcome mail_judge(struct attempt *attempt);
