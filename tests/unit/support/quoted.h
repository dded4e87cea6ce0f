/* quoted.h: lets a test write JSON with ' for ". */
#pragma once

/* The result lasts as long as the process. */
const char *quoted(const char *text);
