#include "base/amount.h"
#include "policy/schema.h"

enum { TOKEN_MIN_BYTES = 8, ANSWER_MAX_BYTES = 32 << 20 };

static bool read_resolver(struct reader *reader, json_t *value, const struct field *field,
                          void *target)
{
    struct address address;
    return read_text(reader, value, field, target) &&
           (address_parse(*(struct slice *)target, &address) ||
            reader_fail(reader, "must be an address, with an optional port"));
}

static bool read_custom_unit(struct reader *reader, json_t *value, const struct field *field,
                             void *target)
{
    /* A usage row shows custom units beside these. */
    static const char *const taken[] = {"project",
                                        "tenant",
                                        "key",
                                        "user",
                                        "plan",
                                        "route",
                                        "upstream",
                                        "model",
                                        "hour",
                                        "day",
                                        "period",
                                        "refused",
                                        "errors_4xx",
                                        "errors_5xx",
                                        "estimated",
                                        "unknown",
                                        "bytes_in",
                                        "bytes_out",
                                        "overage",
                                        "excess",
                                        "error_rate",
                                        "latency_ms",
                                        "adjustments",
                                        "active_users",
                                        "quota_adjustments",
                                        "cached_input_tokens",
                                        "cache_write_tokens",
                                        "unpriced",
                                        "truncated",
                                        "oversized",
                                        "blocked_model",
                                        "cache_hits",
                                        "saved_usd",
                                        NULL};
    const struct slice *name = target;
    return read_word(reader, value, field, target) &&
           ((unit_named(*name) == UNIT_CUSTOM && !g_strv_contains(taken, name->data)) ||
            reader_fail(reader, "\"%s\" already means something in a usage report", name->data));
}

static const struct field resolver_item = {.read = read_resolver};
static const struct field custom_unit_item = {.read = read_custom_unit};

static const struct field timeout_fields[] = {
    FIELD("head", read_duration, struct caller_timeouts, head_ms, .least = 1),
    FIELD("body", read_duration, struct caller_timeouts, body_ms, .least = 1),
    FIELD("send", read_duration, struct caller_timeouts, send_ms, .least = 1),
    FIELD("idle", read_duration, struct caller_timeouts, idle_ms, .least = 1),
    FIELD("drain", read_duration, struct caller_timeouts, drain_ms),
    END_OF_FIELDS,
};

static const struct field cors_fields[] = {
    FIELD("origins", read_texts, struct cors, origins, .least = 1, .detail = &origin_item),
    FIELD("credentials", read_flag, struct cors, credentials),
    FIELD("max_age", read_duration, struct cors, max_age_ms),
    END_OF_FIELDS,
};

static const struct field ledger_fields[] = {
    FIELD("keep", read_duration, struct ledger_settings, keep_ms, .least = 1),
    FIELD("max_size", read_amount, struct ledger_settings, max_bytes, .least = 1,
          .detail = &in_bytes),
    END_OF_FIELDS,
};

static const struct field cache_fields[] = {
    FIELD("memory", read_amount, struct cache_settings, memory_bytes, .detail = &in_bytes),
    FIELD("disk", read_amount, struct cache_settings, disk_bytes, .detail = &in_bytes),
    FIELD("max_body", read_amount, struct cache_settings, max_body_bytes, .least = 1,
          .detail = &in_bytes),
    FIELD("max_answer", read_amount, struct cache_settings, max_answer_bytes,
          .most = ANSWER_MAX_BYTES, .detail = &in_bytes),
    END_OF_FIELDS,
};

static const struct field idempotency_fields[] = {
    FIELD("keep", read_duration, struct idempotency_settings, keep_ms, .least = SECOND_MS),
    FIELD("max_ids", read_amount, struct idempotency_settings, max_ids, .least = 1),
    FIELD("max_body", read_amount, struct idempotency_settings, max_body_bytes, .least = 1,
          .detail = &in_bytes),
    FIELD("max_answer", read_amount, struct idempotency_settings, max_answer_bytes,
          .most = ANSWER_MAX_BYTES, .detail = &in_bytes),
    FIELD("disk", read_amount, struct idempotency_settings, disk_bytes, .detail = &in_bytes),
    END_OF_FIELDS,
};

static const struct field billing_fields[] = {
    FIELD("close_after", read_duration, struct billing_settings, close_after_ms,
          .most = 7 * DAY_MS),
    END_OF_FIELDS,
};

static const struct field counter_fields[] = {
    FIELD("per_limit", read_amount, struct counter_bounds, per_table, .least = 1,
          .most = 100000000),
    FIELD("total", read_amount, struct counter_bounds, total, .least = 1, .most = 100000000),
    END_OF_FIELDS,
};

static const struct field log_fields_table[] = {
    FIELD("level", read_choice, struct log_settings, level, .detail = log_level_names),
    FIELD("calls", read_flag, struct log_settings, calls),
    END_OF_FIELDS,
};

static const char *const dialect_names[] = {"draft-6",  "draft-7", "draft-8",
                                            "draft-12", "none",    NULL};

#define SETTING(name, read, member, ...) \
    FIELD(name, read, struct site, settings.member, __VA_ARGS__)
#define GLOBAL_TERM(name) FIELD(name, read_model_term, struct site, global)

static const struct field site_fields[] = {
    SETTING("listen", read_listenings, listen),
    SETTING("control", read_listening, control),
    SETTING("resp", read_listening, resp),
    SETTING("envoy", read_envoy, envoy),
    SETTING("data_dir", read_path, data_dir),
    SETTING("admin_token", read_text, admin_token, .least = TOKEN_MIN_BYTES),
    SETTING("workers", read_amount, workers, .least = 1, .most = WORKERS_MAX),
    SETTING("trusted_proxies", read_ranges, trusted_proxies),
    SETTING("resolvers", read_texts, resolvers, .detail = &resolver_item),
    SETTING("ipv6_prefix", read_amount, ipv6_prefix, .least = 1, .most = 128),
    SETTING("max_retry_after", read_duration, max_retry_after_ms, .least = SECOND_MS),
    SETTING("hold_wait", read_duration, hold_wait_ms, .most = HOUR_MS),
    SETTING("buffers", read_amount, buffer_bytes, .least = 1, .detail = &in_bytes),
    SETTING("max_llm_body", read_amount, max_llm_body, .least = 1, .most = 1 << 30,
            .detail = &in_bytes),
    SETTING("ratelimit_headers", read_choice, dialect, .detail = dialect_names),
    SETTING("units", read_texts, units, .detail = &custom_unit_item),
    SETTING("default_plan", read_reference, default_plan, .least = SCOPE_PLAN),
    SETTING("timeouts", read_nested, timeouts, .detail = timeout_fields),
    SETTING("cors", read_nested, cors, .detail = cors_fields),
    SETTING("ledger", read_nested, ledger, .detail = ledger_fields),
    SETTING("cache", read_nested, cache, .detail = cache_fields),
    SETTING("idempotency", read_nested, idempotency, .detail = idempotency_fields),
    SETTING("billing", read_nested, billing, .detail = billing_fields),
    SETTING("stripe", read_stripe, stripe),
    SETTING("cluster", read_cluster, cluster),
    SETTING("alerts", read_alerts, alerts),
    SETTING("export", read_exports, exports),
    SETTING("queue", read_nested, queue, .detail = queue_fields),
    SETTING("counters", read_nested, counters, .detail = counter_fields),
    SETTING("customer_page", read_nested, customer_page, .detail = customer_page_fields),
    SETTING("notice", read_text, notice, .most = 200),
    SETTING("max_holds", read_amount, max_holds, .least = 1, .most = 1000000),
    SETTING("max_connections", read_amount, max_connections, .least = 1),
    SETTING("log", read_nested, log, .detail = log_fields_table),
    FIELD("jwt", read_issuers, struct site, issuers),
    FIELD("limits", read_limits, struct site, global.limits),
    GLOBAL_TERM("allow_models"),
    GLOBAL_TERM("deny_models"),
    GLOBAL_TERM("max_input"),
    GLOBAL_TERM("unpriced"),
    FIELD("anonymous", read_anonymous, struct site, anonymous),
    SCHEDULE_FIELDS,
    {.name = "upstreams", .read = read_upstreams},
    ELSEWHERE("routes"),
    ELSEWHERE("projects"),
    ELSEWHERE("plans"),
    ELSEWHERE("tenants"),
    ELSEWHERE("models"),
    ELSEWHERE("tokens"),
    END_OF_FIELDS,
};

static const struct listening default_listen = {.address = SLICE_INIT("127.0.0.1:8080")};

static const struct settings defaults = {
    .listen = {&default_listen, 1},
    .control.address = SLICE_INIT("127.0.0.1:8081"),
    .ipv6_prefix = 64,
    .max_retry_after_ms = DAY_MS,
    .hold_wait_ms = 30 * SECOND_MS,
    .buffer_bytes = INT64_C(1) << 30,
    .max_llm_body = 32 << 20,
    .dialect = DIALECT_8,
    .timeouts = {.head_ms = 10 * SECOND_MS,
                 .body_ms = MINUTE_MS,
                 .send_ms = MINUTE_MS,
                 .idle_ms = 75 * SECOND_MS,
                 .drain_ms = 30 * SECOND_MS},
    .cors = {.max_age_ms = 10 * MINUTE_MS},
    .ledger = {.keep_ms = 35 * DAY_MS, .max_bytes = INT64_C(10) << 30},
    .cache = {.memory_bytes = 64 << 20,
              .disk_bytes = 1 << 30,
              .max_body_bytes = 32 << 20,
              .max_answer_bytes = 8 << 20},
    .idempotency = {.keep_ms = DAY_MS,
                    .max_ids = 4000000,
                    .max_body_bytes = 32 << 20,
                    .max_answer_bytes = 1 << 20,
                    .disk_bytes = 1 << 30},
    .billing = {.close_after_ms = HOUR_MS},
    .stripe = {.every_ms = MINUTE_MS},
    .alerts = {.stuck_after_ms = 15 * MINUTE_MS,
               .smtp.tls = true,
               .runaway = {.factor = 10, .credits = 500, .usd = NANOS_PER_DOLLAR}},
    .queue = {.max_calls = 10000,
              .max_tenant_calls = 1000,
              .max_bytes = 1 << 30,
              .max_tenant_bytes = 128 << 20,
              .max_body_bytes = 4 << 20,
              .max_age_ms = 3 * DAY_MS,
              .running = 32,
              .attempts = 10,
              .keep_ms = 3 * DAY_MS,
              .max_answer_bytes = 4 << 20,
              .result_bytes = 1 << 30},
    .counters = {.per_table = 1000000, .total = 4000000},
    .max_holds = 100000,
    .max_connections = 250000,
    .log = {.level = LOG_INFO},
};

static bool check_settings(struct reader *reader, json_t *document, const struct settings *settings)
{
    if (settings->units.count > CUSTOM_UNITS_MAX)
        return reader_fail_at(reader, "units", "at most %d can be declared", CUSTOM_UNITS_MAX);
    if (has_member(document, "cors") && settings->cors.origins.count == 0)
        return reader_fail_at(reader, "cors", "needs origins, such as [https://app.example.com]");
    if (settings->cors.credentials && texts_include(settings->cors.origins, SLICE("*")))
        return reader_fail_at(reader, "cors.credentials",
                              "would let every site act as your users; list the origins");
    return true;
}

struct site *read_site(struct reader *reader, json_t *document)
{
    struct site *site = g_new0(struct site, 1);
    site->references = 1;
    site->settings = defaults;
    site->settings.data_dir =
        arena_format(&site->arena, "%.*s/stint-data", SLICE_PRINT(reader->directory));
    site->routes_by_name = g_hash_table_new(slice_hash, slice_match);
    owner_start(&site->global, SCOPE_GLOBAL, SLICE(""));
    owner_start(&site->anonymous, SCOPE_GLOBAL, SLICE("anonymous"));
    reader->arena = &site->arena;
    if (read_object(reader, document, site_fields, site) &&
        read_schedule(reader, document, &site->global) &&
        read_member(reader, document, &(struct field){.name = "routes", .read = read_routes},
                    site) &&
        check_settings(reader, document, &site->settings))
        return site;
    reader->arena = NULL;
    site_release(site);
    return NULL;
}
