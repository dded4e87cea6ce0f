/* Tenants and keys from a sheet, in one write. A row has a tenant, and may have one of its keys. */
#include "control/objects.h"
#include "control/sheet.h"
#include "policy/reader.h"

enum cell_form { CELL_TEXT, CELL_FLAG, CELL_LIST };

static const struct column {
    const char *name;
    const char *field; /* NULL for the object's own name. */
    enum scope scope;
    enum cell_form form;
} columns[] = {
    {"tenant", NULL, SCOPE_TENANT, CELL_TEXT},
    {"key", NULL, SCOPE_KEY, CELL_TEXT},
    {"plan", "plan", SCOPE_TENANT, CELL_TEXT},
    {"parent", "parent", SCOPE_TENANT, CELL_TEXT},
    {"project", "project", SCOPE_TENANT, CELL_TEXT},
    {"timezone", "timezone", SCOPE_TENANT, CELL_TEXT},
    {"anchor", "anchor", SCOPE_TENANT, CELL_TEXT},
    {"stripe_customer", "stripe_customer", SCOPE_TENANT, CELL_TEXT},
    {"suspended", "suspended", SCOPE_TENANT, CELL_FLAG},
    {"inherit", "inherit", SCOPE_TENANT, CELL_FLAG},
    {"secret", "secret", SCOPE_KEY, CELL_TEXT},
    {"sha256", "sha256", SCOPE_KEY, CELL_TEXT},
    {"key_plan", "plan", SCOPE_KEY, CELL_TEXT},
    {"expires", "expires", SCOPE_KEY, CELL_TEXT},
    {"revoked", "revoked", SCOPE_KEY, CELL_FLAG},
    {"addresses", "addresses", SCOPE_KEY, CELL_LIST},
    {"origins", "origins", SCOPE_KEY, CELL_LIST},
    {"routes", "routes", SCOPE_KEY, CELL_LIST},
};
enum { COLUMN_TENANT, COLUMN_KEY, COLUMN_COUNT = COUNT_OF(columns) };

/* A tenant's fields are gathered from all its rows, and written once every parent exists. */
struct account {
    struct id id;
    struct slice name;
    json_t *fields;
    uint32_t rows[COLUMN_COUNT]; /* Where each was first given. */
};

struct key_row {
    struct id id;
    size_t row;
};

struct import {
    struct api_call *call;
    struct edit *edit;
    bool dry_run;
    bool passed;
    const struct column *layout[SHEET_COLUMNS_MAX]; /* NULL for a column that is not read. */
    bool named[SHEET_COLUMNS_MAX];
    size_t width;
    GPtrArray *accounts;
    GHashTable *accounts_by_id;
    GArray *keys;
    json_int_t new_tenants;
    json_int_t new_keys;
};

/* The column of the field that a problem names, or else that of the object's name. */
static size_t column_at_fault(enum scope scope, const struct problem *problem)
{
    struct slice field = {problem->field, strcspn(problem->field, ".[")};
    for (size_t index = 0; index < COLUMN_COUNT; index++) {
        if (columns[index].scope == scope && columns[index].field &&
            slice_equal(field, slice_of(columns[index].field)))
            return index;
    }
    return scope == SCOPE_KEY ? COLUMN_KEY : COLUMN_TENANT;
}

static enum status locate(struct problem *problem, size_t row, size_t column)
{
    return problem_at(problem, problem->status, columns[column].name, "row %zu, column %s: %s", row,
                      columns[column].name, problem->message);
}

static enum status locate_account(struct problem *problem, const struct account *account)
{
    size_t column = column_at_fault(SCOPE_TENANT, problem);
    return locate(problem, account->rows[column] ?: account->rows[COLUMN_TENANT], column);
}

/* "Stripe Customer" is stripe_customer. */
static char *column_name(struct slice cell)
{
    g_autofree char *valid = g_utf8_make_valid(cell.length ? cell.data : "", (gssize)cell.length);
    return g_strdelimit(g_ascii_strdown(valid, -1), " -", '_');
}

static bool is_ignored(const struct import *import, const char *name)
{
    for (struct slice list = query_get(&import->call->query, "ignore"); list.length;) {
        g_autofree char *ignored = column_name(slice_trim(slice_cut(&list, ',')));
        if (strcmp(ignored, name) == 0)
            return true;
    }
    return false;
}

static enum status read_header(void *context, const struct sheet_row *row, struct problem *problem)
{
    struct import *import = context;
    struct reader reader = {.problem = problem};
    const char *names[COLUMN_COUNT + 1] = {0};
    bool seen[COLUMN_COUNT] = {0};
    for (size_t index = 0; index < COLUMN_COUNT; index++)
        names[index] = columns[index].name;
    for (size_t place = 0; place < row->count; place++) {
        g_autofree char *name = column_name(row->cells[place]);
        import->named[place] = *name != '\0';
        import->width += import->named[place];
        unsigned chosen = 0;
        if (!*name || is_ignored(import, name))
            continue;
        if (!g_strv_contains(names, name))
            reader_fail_unknown(&reader, "column", slice_of(name), names);
        else if (parse_choice(&reader, slice_of(name), names, &chosen) && seen[chosen])
            reader_fail(&reader, "%s comes twice", name);
        else
            import->layout[place] = &columns[chosen];
        if (!import->layout[place])
            return problem_set(problem, ERROR_INVALID,
                               "row %zu, column %zu: %s (to skip a column, name it in ignore)",
                               row->number, place + 1, problem->message);
        seen[chosen] = true;
    }
    return OK;
}

/* A spreadsheet shows a long number as 1.23457E+15, and saves what it shows. */
static bool was_rounded(struct slice cell)
{
    return cell.length > 2 && g_ascii_isdigit(cell.data[0]) &&
           (cell.data[1] == '.' || cell.data[1] == ',' || cell.data[1] == 'E') &&
           slice_contains(cell, SLICE("E+"));
}

static bool check_cell(struct reader *reader, struct slice cell)
{
    if (!g_utf8_validate_len(cell.data, cell.length, NULL))
        return reader_fail(
            reader, "this is not UTF-8; save the file as \"CSV UTF-8\", or name its encoding");
    return !was_rounded(cell) ||
           reader_fail(reader, "a spreadsheet has rounded this number; format the column as text, "
                               "and fill it again");
}

/* NULL if it is refused. */
static json_t *cell_value(struct reader *reader, enum cell_form form, struct slice cell)
{
    static const char *const flags[] = {"false", "true", "no", "yes", "0", "1", NULL};
    unsigned chosen = 0;
    if (form == CELL_TEXT)
        return json_stringn_nocheck(cell.data, cell.length);
    if (form == CELL_FLAG)
        return parse_choice(reader, cell, flags, &chosen) ? json_boolean(chosen % 2) : NULL;
    g_autofree char *text = slice_duplicate(cell);
    g_auto(GStrv) items = g_strsplit_set(text, " ,;\r\n", -1);
    json_t *list = json_array();
    for (char **item = items; *item; item++) {
        if (**item)
            json_array_append_new(list, json_string(*item));
    }
    return list;
}

static enum status find_account(struct import *import, struct slice name, size_t row,
                                struct account **out, struct problem *problem)
{
    struct api_call *call = import->call;
    struct place place = {.scope = SCOPE_TENANT, .name = name};
    struct id id = owner_id(SCOPE_TENANT, name);
    *out = g_hash_table_lookup(import->accounts_by_id, &id);
    if (*out)
        return OK;
    *out = ARENA_NEW(call->arena, struct account, 1);
    **out = (struct account){id, arena_copy(call->arena, name), json_object(), {(uint32_t)row}};
    g_ptr_array_add(import->accounts, *out);
    g_hash_table_add(import->accounts_by_id, *out);
    const struct owner *old = place_find(edit_base(import->edit), place);
    import->new_tenants += !old;
    return old ? principal_find(edit_base(import->edit), &call->principal, place, REACH_OWN, &old,
                                problem)
               : object_write(import->edit, &call->principal, place, (*out)->fields, false,
                              problem);
}

static bool gather(struct reader *reader, struct account *account, size_t column, json_t *value,
                   size_t row)
{
    const json_t *earlier = json_object_get(account->fields, columns[column].field);
    if (earlier)
        return json_equal(earlier, value) ||
               reader_fail(reader, "row %u gives this tenant another value", account->rows[column]);
    account->rows[column] = (uint32_t)row;
    json_object_set(account->fields, columns[column].field, value);
    return true;
}

static enum status write_key(struct import *import, struct place place, json_t *fields, size_t row,
                             struct problem *problem)
{
    const struct policy *draft = edit_draft(import->edit);
    const struct key *old = (const struct key *)place_find(draft, place);
    struct digest digest = old ? old->digest : (struct digest){0};
    bool existed = old != NULL;
    if (object_write(import->edit, &import->call->principal, place, fields, true, problem) != OK)
        return problem->status;
    const struct key *key = (const struct key *)place_find(draft, place);
    if (existed && !digest_equal(&digest, &key->digest))
        return problem_set(
            problem, ERROR_CONFLICT,
            "this tenant has a key \"%s\" with another secret; give each key a name of its own",
            key->owner.name.data);
    import->new_keys += !existed;
    g_array_append_val(import->keys, ((struct key_row){key->owner.id, row}));
    return OK;
}

static enum status read_cells(struct import *import, const struct slice cells[COLUMN_COUNT],
                              size_t row, struct problem *problem)
{
    struct reader reader = {.problem = problem};
    struct account *account = NULL;
    if (find_account(import, cells[COLUMN_TENANT], row, &account, problem) != OK)
        return locate(problem, row, COLUMN_TENANT);
    g_autoptr(json_t) key = json_object();
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        if (!columns[column].field || cells[column].length == 0)
            continue;
        g_autoptr(json_t) value = cell_value(&reader, columns[column].form, cells[column]);
        if (value && columns[column].scope == SCOPE_KEY)
            json_object_set(key, columns[column].field, value);
        else if (!value || !gather(&reader, account, column, value, row))
            return locate(problem, row, column);
    }
    struct slice name = cells[COLUMN_KEY];
    if (name.length == 0 && json_object_size(key) == 0)
        return OK;
    struct place place = {SCOPE_KEY, name.length ? name : SLICE("default"), account->id};
    return write_key(import, place, key, row, problem) == OK
               ? OK
               : locate(problem, row, column_at_fault(SCOPE_KEY, problem));
}

static enum status read_row(void *context, const struct sheet_row *row, struct problem *problem)
{
    struct import *import = context;
    struct reader reader = {.problem = problem};
    struct slice cells[COLUMN_COUNT] = {0};
    bool repeats_header = true;
    if (row->count == 1 && import->width > 1)
        return problem_set(
            problem, ERROR_INVALID,
            "row %zu has one cell, and the header has %zu; if it is a note, delete it", row->number,
            import->width);
    for (size_t place = 0; place < row->count; place++) {
        const struct column *column = import->layout[place];
        struct slice cell = row->cells[place];
        if (cell.length && !import->named[place])
            return problem_set(problem, ERROR_INVALID,
                               "row %zu, column %zu: this column has no name in the header",
                               row->number, place + 1);
        if (!column)
            continue;
        if (cell.length && !check_cell(&reader, cell))
            return locate(problem, row->number, (size_t)(column - columns));
        cells[column - columns] = cell;
        g_autofree char *name = repeats_header ? column_name(cell) : NULL;
        repeats_header = name && strcmp(name, column->name) == 0;
    }
    return repeats_header ? OK : read_cells(import, cells, row->number, problem);
}

static enum status finish(struct import *import, struct problem *problem)
{
    for (guint index = 0; index < import->accounts->len; index++) {
        const struct account *account = import->accounts->pdata[index];
        if (json_object_size(account->fields) &&
            object_write(import->edit, &import->call->principal,
                         (struct place){.scope = SCOPE_TENANT, .name = account->name},
                         account->fields, true, problem) != OK)
            return locate_account(problem, account);
    }
    const struct owner *culprit = NULL;
    if (edit_check(import->edit, &culprit, problem) == OK)
        return OK;
    if (culprit && culprit->scope == SCOPE_TENANT)
        return locate_account(problem, g_hash_table_lookup(import->accounts_by_id, &culprit->id));
    for (guint index = import->keys->len; culprit && index > 0; index--) {
        struct key_row key = g_array_index(import->keys, struct key_row, index - 1);
        if (id_equal(key.id, culprit->id))
            return locate(problem, key.row, column_at_fault(SCOPE_KEY, problem));
    }
    return problem->status;
}

static enum status import_locked(struct edit *edit, void *context, struct problem *problem)
{
    struct import *import = context;
    import->edit = edit;
    struct slice encoding = query_get(&import->call->query, "encoding");
    struct sheet sheet = {import->call->body,
                          encoding.length ? encoding.data : NULL,
                          columns[COLUMN_TENANT].name,
                          read_header,
                          read_row,
                          import};
    if (sheet_read(&sheet, problem) != OK || finish(import, problem) != OK)
        return problem->status;
    import->passed = true;
    return import->dry_run ? problem_set(problem, ERROR_CONFLICT, "a dry run is not committed")
                           : OK;
}

static void clear_account(void *account)
{
    json_decref(((struct account *)account)->fields);
}

enum status api_import(struct api_call *call, struct problem *problem)
{
    g_autoptr(GPtrArray) accounts = g_ptr_array_new_with_free_func(clear_account);
    g_autoptr(GHashTable) by_id = g_hash_table_new(id_hash, id_match);
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(struct key_row));
    struct import import = {
        .call = call, .accounts = accounts, .accounts_by_id = by_id, .keys = keys};
    if (query_flag(&call->query, "dry_run", &import.dry_run, problem) != OK)
        return problem->status;
    if (registry_write(call->control->registry, call->principal.name, import_locked, &import,
                       problem) != OK &&
        !(import.dry_run && import.passed))
        return problem->status;
    call->json = json_pack("{s:I,s:I,s:I,s:I,s:b}", "tenants", (json_int_t)accounts->len,
                           "new_tenants", import.new_tenants, "keys", (json_int_t)keys->len,
                           "new_keys", import.new_keys, "dry_run", import.dry_run);
    return OK;
}
