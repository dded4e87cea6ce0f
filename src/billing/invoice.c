#include "billing/invoice.h"

#include "billing/closing.h"
#include "billing/kept_json.h"
#include "billing/lines.h"
#include "billing/stripe.h"
#include "billing/terms.h"
#include "store/nodes.h"

enum { CLOSE_BATCH = 1000 };

/* An invoice in the making. */
struct draft {
    const struct account *account;
    const struct payer *payer;
    struct closed_list earlier;    /* Those that may have late usage. */
    struct worksheet **worksheets; /* One for each of them, and first the draft's own. */
    struct closed_period closed;
    GArray *messages;
};

struct drafting {
    struct arena arena;
    GHashTable *price_book;
    GPtrArray *scans;
    GArray *nodes;
};

static struct drafting drafting_begin(void)
{
    return (struct drafting){.price_book = price_book_new(),
                             .scans = g_ptr_array_new(),
                             .nodes = g_array_new(false, false, sizeof(struct node_record))};
}

static void drafting_end(struct drafting *drafting)
{
    arena_free(&drafting->arena);
    g_hash_table_unref(drafting->price_book);
    g_ptr_array_unref(drafting->scans);
    g_array_unref(drafting->nodes);
}

static enum status begin_draft(struct drafting *drafting, struct accounts *accounts,
                               struct draft *draft, struct billing_period period, int64_t late_ms,
                               struct problem *problem)
{
    struct slice tenant = draft->account->tenant;
    draft->payer = payer_load(accounts, tenant);
    draft->closed = (struct closed_period){.tenant = tenant, .period = period};
    if (late_ms != NEVER_MS)
        draft->earlier =
            accounts_closed(accounts, (struct closed_range){tenant, late_ms, .until_ms = NEVER_MS,
                                                            .limit = INT64_MAX});
    draft->worksheets = ARENA_NEW(&drafting->arena, struct worksheet *, draft->earlier.count + 1);
    for (size_t index = 0; index <= draft->earlier.count; index++) {
        struct worksheet *worksheet = draft->worksheets[index] =
            worksheet_begin(accounts, drafting->price_book, draft->payer,
                            index ? draft->earlier.items[index - 1].period : period, problem);
        if (!worksheet)
            return problem->status;
        if (worksheet->stay_count)
            g_ptr_array_add(drafting->scans, &worksheet->scan);
    }
    return OK;
}

/* After the scans. Brings each period's `billed` up to date, in memory. */
static GArray *draft_lines(struct drafting *drafting, struct draft *draft)
{
    GArray *lines = g_array_new(false, false, sizeof(struct line));
    for (size_t index = 0; index <= draft->earlier.count; index++) {
        struct closed_period *closed = index ? &draft->earlier.items[index - 1] : &draft->closed;
        closed->billed =
            lines_add_unbilled(lines, draft->worksheets[index], closed->billed, &drafting->arena);
    }
    return lines;
}

static enum status explain_no_invoice(struct accounts *accounts, struct slice tenant,
                                      struct problem *problem)
{
    struct term_list terms = accounts_terms(accounts, tenant);
    struct slice payer = terms.count ? terms.items[terms.count - 1].payer : SLICE("");
    return problem_set(problem, ERROR_NOT_FOUND, "\"%.*s\" has no invoice for that time%s",
                       SLICE_PRINT(tenant),
                       payer.length == 0            ? "; its plan has no pricing"
                       : slice_equal(payer, tenant) ? ""
                                                    : "; an ancestor pays for it");
}

/* Finds the closed invoice, or else begins the draft. */
static enum status look_up(struct drafting *drafting, struct accounts *accounts,
                           struct slice tenant, int64_t time_ms, struct draft *draft,
                           struct problem *problem)
{
    struct closed_list closed = accounts_closed(
        accounts, (struct closed_range){tenant, time_ms, .until_ms = NEVER_MS, .limit = 1});
    if (closed.count && closed.items->period.start_ms <= time_ms) {
        draft->closed = *closed.items;
        return OK;
    }
    const struct account *account = draft->account = accounts_find(accounts, tenant);
    if (!account || time_ms < account->open.start_ms)
        return explain_no_invoice(accounts, tenant, problem);
    if (time_ms >= account->open.end_ms)
        return begin_draft(drafting, accounts, draft,
                           account_period(accounts, account, time_ms, account->open.end_ms),
                           NEVER_MS, problem);
    /* The account may not have been told yet of the latest late usage. */
    return begin_draft(drafting, accounts, draft, account->open,
                       MIN(account->late_ms, account->open.start_ms - 1), problem);
}

enum status invoice_at(const struct billing_parts *parts, struct slice tenant, int64_t time_ms,
                       json_t **out, struct problem *problem)
{
    struct drafting drafting = drafting_begin();
    struct draft draft = {0};
    struct accounts accounts = accounts_begin(parts->store, STORE_READ_ONLY, &drafting.arena);
    enum status status = look_up(&drafting, &accounts, tenant, time_ms, &draft, problem);
    status = accounts_end(&accounts, problem) ?: status;
    if (status == OK && !draft.account) {
        *out = json_loads(draft.closed.invoice.data, 0, NULL);
    } else if (status == OK &&
               (status = closing_list_nodes(parts, drafting.nodes, problem)
                             ?: payer_scan_all(parts->ledger, drafting.scans, problem)) == OK) {
        g_autoptr(GArray) lines = draft_lines(&drafting, &draft);
        *out = lines_to_invoice(lines, tenant, draft.closed.period, NEVER_MS);
        closing_mark_invoice(*out, draft.closed.period, drafting.nodes);
    }
    drafting_end(&drafting);
    return status;
}

static struct slice latest_customer(const struct payer *payer)
{
    for (size_t index = payer->terms.count; index > 0; index--) {
        if (payer_pays_on(payer, &payer->terms.items[index - 1]))
            return payer->terms.items[index - 1].customer;
    }
    return (struct slice){0};
}

static void finish_draft(struct drafting *drafting, struct draft *draft, bool to_stripe,
                         int64_t now_ms)
{
    g_autoptr(GArray) lines = draft_lines(drafting, draft);
    g_autoptr(json_t) invoice =
        lines_to_invoice(lines, draft->closed.tenant, draft->closed.period, now_ms);
    closing_mark_invoice(invoice, draft->closed.period, drafting->nodes);
    draft->closed.invoice = kept_json(&drafting->arena, invoice);
    struct slice customer = latest_customer(draft->payer);
    if (to_stripe && customer.length)
        draft->messages = stripe_invoice_messages(&drafting->arena, invoice, lines, customer);
}

/* An account outlasts its tenant by a period, for the sake of late usage. */
static bool has_lapsed(struct accounts *accounts, const struct account *account)
{
    struct term_list terms = accounts_terms(accounts, account->tenant);
    const struct term *last = terms.count ? &terms.items[terms.count - 1] : NULL;
    return last && !slice_equal(last->payer, account->tenant) &&
           last->from_ms < account->open.start_ms && account->unmetered_ms == NEVER_MS;
}

static void save_draft(struct accounts *accounts, const struct draft *draft, int64_t now_ms)
{
    struct billing_period period = draft->closed.period;
    struct account *account = accounts_find(accounts, draft->closed.tenant);
    if (!account || account->open.start_ms != period.start_ms ||
        account->open.end_ms != period.end_ms)
        return;
    accounts_put_closed(accounts, &draft->closed);
    for (size_t index = 0; index < draft->earlier.count; index++)
        accounts_put_closed(accounts, &draft->earlier.items[index]);
    for (guint index = 0; draft->messages && index < draft->messages->len; index++)
        deliveries_insert(accounts->transaction,
                          &g_array_index(draft->messages, struct message, index), now_ms);
    if (has_lapsed(accounts, account)) {
        accounts_remove(accounts, account->tenant);
        return;
    }
    account->open = account_period(accounts, account, period.end_ms, period.end_ms);
    account->late_ms = NEVER_MS;
    accounts_put(accounts, account);
}

static enum status save_drafts(const struct billing_parts *parts, struct drafting *drafting,
                               struct draft *drafts, size_t count, bool to_stripe,
                               struct problem *problem)
{
    int64_t now_ms = clock_wall_ms();
    for (size_t index = 0; index < count; index++)
        finish_draft(drafting, &drafts[index], to_stripe, now_ms);
    struct accounts accounts = accounts_begin(parts->store, STORE_READ_WRITE, &drafting->arena);
    duty_require(accounts.transaction, &parts->duty);
    for (size_t index = 0; index < count; index++) {
        save_draft(&accounts, &drafts[index], now_ms);
        g_clear_pointer(&drafts[index].messages, g_array_unref);
    }
    if (accounts_end(&accounts, problem) != OK)
        return problem->status;
    if (to_stripe)
        outbox_wake(parts->outbox);
    return OK;
}

enum status invoices_close(const struct billing_parts *parts, int64_t ended_by_ms, bool to_stripe,
                           bool *more, struct problem *problem)
{
    struct drafting drafting = drafting_begin();
    struct accounts accounts = accounts_begin(parts->store, STORE_READ_ONLY, &drafting.arena);
    struct account_list due = accounts_ending(&accounts, ended_by_ms, CLOSE_BATCH);
    struct draft *drafts = ARENA_NEW(&drafting.arena, struct draft, due.count);
    enum status status = OK;
    for (size_t index = 0; status == OK && index < due.count; index++) {
        const struct account *account = drafts[index].account = &due.items[index];
        status = begin_draft(&drafting, &accounts, &drafts[index], account->open, account->late_ms,
                             problem);
    }
    status = accounts_end(&accounts, problem) ?: status;
    *more = due.count > 0;
    if (status == OK && *more)
        status = closing_list_nodes(parts, drafting.nodes, problem) ?: closing_scan(parts, drafting.scans, problem)
                     ?: save_drafts(parts, &drafting, drafts, due.count, to_stripe, problem);
    drafting_end(&drafting);
    return status;
}
