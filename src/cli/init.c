#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/digest.h"
#include "cli/command.h"

#define STARTER                                                                        \
    "listen: 127.0.0.1:8080    # callers come here\n"                                  \
    "control: 127.0.0.1:8081   # usage, limits and metrics\n"                          \
    "data_dir: ./stint-data    # the ledger, and admin.token for the control port\n"   \
    "\n"                                                                               \
    "limits:                   # these apply to every call\n"                          \
    "  flood: { rate: 50/s, burst: 100, each: ip }\n"                                  \
    "\n"                                                                               \
    "upstreams:\n"                                                                     \
    "  app:\n"                                                                         \
    "    # For your own API, replace the next line with: url: http://127.0.0.1:3000\n" \
    "    reply: { body: { hello: world } }\n"                                          \
    "\n"                                                                               \
    "routes:                   # the first match wins\n"                               \
    "  - { name: api, match: /*, upstream: app }\n"                                    \
    "\n"                                                                               \
    "plans:\n"                                                                         \
    "  starter:\n"                                                                     \
    "    limits:\n"                                                                    \
    "      burst: { rate: 60/min }\n"                                                  \
    "      monthly: { quota: 10000, per: month }\n"                                    \
    "\n"                                                                               \
    "tenants:\n"                                                                       \
    "  acme:\n"                                                                        \
    "    plan: starter\n"                                                              \
    "    keys:\n"                                                                      \
    "      first: { secret: %s }\n"

enum exit_code command_init(const struct command *command, int argc, char **argv)
{
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, NULL, NULL, argc, argv))
        return EXIT_MISUSED;
    const char *path = invocation.config;
    struct problem problem;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) {
        problem_set(&problem, ERROR_CONFLICT, "%s: %s", path,
                    errno == EEXIST ? "this file already exists, and is left as it is"
                                    : g_strerror(errno));
        return command_fail(&problem);
    }
    struct buffer secret = {0};
    secret_append(&secret, "stint_");
    bool written = dprintf(file, STARTER, buffer_text(&secret)) > 0;
    if (close(file) == 0 && written) {
        g_autofree char *quoted = g_shell_quote(path);
        printf("Wrote %s. Next:\n\n  stint serve -c %s\n"
               "  curl -i -H 'Authorization: Bearer %s' http://127.0.0.1:8080/\n",
               path, quoted, secret.data);
    } else {
        written = false;
        problem_set(&problem, ERROR_UNAVAILABLE, "%s: %s", path, g_strerror(errno));
        unlink(path);
    }
    buffer_free(&secret);
    return written ? EXIT_DONE : command_fail(&problem);
}
