/* What each admin command can do. */
#include "cli/admin.h"

/* clang-format off */
#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONS(...) ((const struct admin_option[]){__VA_ARGS__, {.name = NULL}})
#define PAGING \
    {"limit", OPTION_TEXT, "List at most this many, up to 1000"}, \
    {"after", OPTION_TEXT, "Start after this one"}
#define PREFIX {"prefix", OPTION_TEXT, "Only names that start with this"}
#define PROJECT {"project", OPTION_TEXT, "The project"}
#define PLAN {"plan", OPTION_TEXT, "The plan"}
#define PARENT {"parent", OPTION_TEXT, "The parent tenant"}
#define SUSPENDED {"suspended", OPTION_FLAG, "Whether its calls are refused"}
#define REVOKED {"revoked", OPTION_FLAG, "Whether it is revoked"}
#define EXPIRES {"expires", OPTION_TEXT, "The date or time from which it is refused"}
#define SCHEDULE \
    {"timezone", OPTION_TEXT, "Where its days begin, such as Europe/Istanbul"}, \
    {"anchor", OPTION_TEXT, "The date or time from which its months run"}
#define SECRET \
    {"secret", OPTION_TEXT, "A secret that exists already"}, \
    {"sha256", OPTION_TEXT, "The digest of such a secret"}
#define ONE_OBJECT(words, path, fields) \
    {"show", words, "Show one", "GET", path, .form = VERB_OBJECT}, \
    {"update", words, "Change the fields that are given", "PATCH", path, .options = (fields)}, \
    {"delete", words, "Delete one", "DELETE", path, .form = VERB_OBJECT}
#define END_OF_VERBS {.name = NULL}

static const struct admin_option *const project_fields = OPTIONS(SCHEDULE);
static const struct verb project_verbs[] = {
    {"list", "", "List projects", "GET", "/v1/projects", VERB_LIST, OPTIONS(PREFIX, PAGING),
     .columns = COLUMNS("name", "timezone", "limits", "declared")},
    {"create", "NAME", "Make a project", "PUT", "/v1/projects/{}", VERB_NEW,
     .options = project_fields},
    ONE_OBJECT("NAME", "/v1/projects/{}", project_fields),
    END_OF_VERBS,
};

static const struct admin_option *const plan_fields = OPTIONS(PROJECT);
static const struct verb plan_verbs[] = {
    {"list", "", "List plans", "GET", "/v1/plans", VERB_LIST, OPTIONS(PROJECT, PREFIX, PAGING),
     .columns = COLUMNS("name", "project", "declared", "limits")},
    {"create", "NAME", "Make a plan", "PUT", "/v1/plans/{}", VERB_NEW, .options = plan_fields},
    ONE_OBJECT("NAME", "/v1/plans/{}", plan_fields),
    END_OF_VERBS,
};

static const struct admin_option *const tenant_fields = OPTIONS(
    PROJECT, PLAN, PARENT, SCHEDULE, SUSPENDED,
    {"inherit", OPTION_FLAG, "Whether its calls count against its parent's limits"},
    {"stripe-customer", OPTION_TEXT, "Its id at Stripe"});
static const struct verb tenant_verbs[] = {
    {"list", "", "List tenants", "GET", "/v1/tenants", VERB_LIST,
     OPTIONS(PROJECT, PLAN, PARENT, SUSPENDED, PREFIX, PAGING),
     .columns = COLUMNS("name", "project", "plan", "parent", "suspended", "declared")},
    {"create", "NAME", "Make a tenant", "PUT", "/v1/tenants/{}", VERB_NEW,
     .options = tenant_fields},
    ONE_OBJECT("NAME", "/v1/tenants/{}", tenant_fields),
    {"suspend", "NAME", "Refuse its calls, and its descendants'", "PATCH", "/v1/tenants/{}",
     .body = "{\"suspended\": true}"},
    {"resume", "NAME", "End a suspension", "PATCH", "/v1/tenants/{}",
     .body = "{\"suspended\": null}"},
    END_OF_VERBS,
};

static const struct admin_option *const key_fields = OPTIONS(
    SECRET, PLAN, EXPIRES, REVOKED,
    {"addresses", OPTION_LIST, "The only address ranges that may use it"},
    {"origins", OPTION_LIST, "The only web origins that may use it"},
    {"routes", OPTION_LIST, "The only routes that it may call"});
static const struct verb key_verbs[] = {
    {"list", "TENANT", "List a tenant's keys", "GET", "/v1/tenants/{}/keys", VERB_LIST,
     OPTIONS(PLAN, REVOKED, PREFIX, PAGING),
     .columns = COLUMNS("name", "plan", "expires", "revoked", "declared")},
    {"create", "TENANT NAME", "Make a key, and show its secret once", "POST",
     "/v1/tenants/{}/keys", VERB_NAMED, .options = key_fields},
    ONE_OBJECT("TENANT NAME", "/v1/tenants/{}/keys/{}", key_fields),
    {"rotate", "TENANT NAME", "Give a key a new secret", "POST", "/v1/tenants/{}/keys/{}/rotate",
     .options = OPTIONS(SECRET, {"overlap", OPTION_TEXT, "How long the old secret stays good"})},
    {"revoke", "TENANT NAME", "Stop a key, and keep its record", "POST",
     "/v1/tenants/{}/keys/{}/revoke", .form = VERB_OBJECT},
    END_OF_VERBS,
};

static const struct admin_option *const token_fields = OPTIONS(
    {"role", OPTION_TEXT, "system_admin, project_admin, viewer or decide_only"},
    PROJECT, EXPIRES, SECRET);
static const struct verb token_verbs[] = {
    {"list", "", "List tokens", "GET", "/v1/tokens", VERB_LIST, OPTIONS(PROJECT, PREFIX, PAGING),
     .columns = COLUMNS("name", "role", "project", "expires", "declared")},
    {"create", "NAME", "Make a token, and show its secret once", "POST", "/v1/tokens", VERB_NAMED,
     .options = token_fields},
    ONE_OBJECT("NAME", "/v1/tokens/{}", token_fields),
    END_OF_VERBS,
};

static const struct admin_option *const limit_fields = OPTIONS(
    {"rate", OPTION_TEXT, "Such as 100/min"},
    {"burst", OPTION_AMOUNT, "The size of a rate's bucket"},
    {"quota", OPTION_AMOUNT, "The amount, with --per or --over"},
    {"per", OPTION_TEXT, "minute, hour, day, week, month, year or lifetime"},
    {"over", OPTION_TEXT, "A sliding window, such as 1h"},
    {"concurrent", OPTION_AMOUNT, "Calls in flight"},
    {"unit", OPTION_TEXT, "What it counts"},
    {"each", OPTION_LIST, "One counter for each ip, tenant, key, user, route or model"},
    {"routes", OPTION_LIST, "Only these routes"},
    {"models", OPTION_LIST, "Only these models"},
    {"on-exceed", OPTION_TEXT, "What happens past it, such as warn or overage"},
    {"ceiling", OPTION_AMOUNT, "How far it can be passed"},
    {"grace", OPTION_TEXT, "How long it can be passed, once a period"});
static const struct verb limit_verbs[] = {
    {"list", "OWNER", "Show the live figures of an owner such as tenant:acme or key:acme/ci", "GET",
     "/v1/limits?owner={}", VERB_LIST,
     .columns = COLUMNS("name", "plan", "unit", "limit", "used", "held", "remaining", "reset")},
    {"set", "OWNER NAME", "Make or replace a limit of a project, plan, tenant or key", "PUT",
     "{owner}/limits/{}", .options = limit_fields},
    ONE_OBJECT("OWNER NAME", "{owner}/limits/{}", limit_fields),
    END_OF_VERBS,
};

static const struct verb audit_verbs[] = {
    {"", "", "List changes, the latest first", "GET", "/v1/audit", VERB_LIST,
     OPTIONS(PROJECT, PAGING,
             {"tenant", OPTION_TEXT, "Only this tenant and its keys"},
             {"kind", OPTION_TEXT, "Only this kind of object"},
             {"name", OPTION_TEXT, "Only objects of this name"},
             {"author", OPTION_TEXT, "Only changes by this token"},
             {"from", OPTION_TEXT, "The first date or time"},
             {"to", OPTION_TEXT, "The first date or time to leave out"}),
     .columns = COLUMNS("id", "time", "author", "action", "kind", "tenant", "name", "after")},
    END_OF_VERBS,
};

static const struct verb import_verbs[] = {
    {"", "FILE", "Import tenants and keys from CSV, all or nothing", "POST", "/v1/import",
     VERB_UPLOAD,
     .options = OPTIONS({"dry-run", OPTION_SWITCH, "Check the file, and change nothing"},
                        {"ignore", OPTION_TEXT, "Columns to skip, separated by commas"},
                        {"encoding", OPTION_TEXT, "Such as windows-1252 (default: UTF-8)"})},
    END_OF_VERBS,
};

static const struct verb alert_verbs[] = {
    {"list", "", "List recent alerts", "GET", "/v1/alerts", VERB_LIST,
     OPTIONS({"tenant", OPTION_TEXT, "Only this tenant's"},
             {"type", OPTION_TEXT, "Such as quota.threshold"},
             {"limit", OPTION_AMOUNT, "At most this many"}),
     .columns = COLUMNS("timestamp", "type", "summary")},
    {"test", "", "Send a test, and wait for the outcome", "POST", "/v1/alerts/test",
     .options = OPTIONS({"tenant", OPTION_TEXT, "To this tenant's channels, and not the operator's"},
                        {"channel", OPTION_TEXT, "Only to this channel"})},
    END_OF_VERBS,
};

#define MESSAGE_FILTERS \
    {"kind", OPTION_TEXT, "Such as stripe.usage"}, \
    {"tenant", OPTION_TEXT, "Only those about this tenant"}
static const struct verb delivery_verbs[] = {
    {"list", "", "List messages, by default those that failed", "GET", "/v1/deliveries", VERB_LIST,
     OPTIONS({"state", OPTION_TEXT, "failed (default), waiting, sending or delivered"},
             MESSAGE_FILTERS, {"limit", OPTION_AMOUNT, "At most this many"}),
     .columns = COLUMNS("id", "kind", "tenant", "attempts", "changed", "reason")},
    {"show", "ID", "Show a message", "GET", "/v1/deliveries/{}", .form = VERB_QUERY},
    {"retry", "ID", "Send a message again", "POST", "/v1/deliveries/{}/retry", .form = VERB_QUERY},
    {"retry-all", "", "Send all failed messages again", "POST", "/v1/deliveries/retry", VERB_QUERY,
     .options = OPTIONS(MESSAGE_FILTERS)},
    {"dismiss", "ID", "Take a message off the failure list", "POST", "/v1/deliveries/{}/dismiss",
     .form = VERB_QUERY},
    END_OF_VERBS,
};
/* clang-format on */

enum exit_code command_admin(const struct command *command, int argc, char **argv)
{
    static const struct noun {
        const char *name;
        const struct verb *verbs;
    } nouns[] = {
        {"project", project_verbs},   {"plan", plan_verbs},     {"tenant", tenant_verbs},
        {"key", key_verbs},           {"token", token_verbs},   {"limit", limit_verbs},
        {"audit", audit_verbs},       {"import", import_verbs}, {"alert", alert_verbs},
        {"delivery", delivery_verbs},
    };
    const struct noun *noun = nouns;
    while (strcmp(noun->name, command->name) != 0)
        REQUIRE(++noun < nouns + COUNT_OF(nouns));
    return admin_run(command, noun->verbs, argc, argv);
}
