/* catalog_tables.h: the tables that scripts/generate/catalog.mjs writes. */
#pragma once

#include "llm/catalog.h"

enum match_kind { MATCH_EQUALS, MATCH_STARTS_WITH, MATCH_ENDS_WITH, MATCH_CONTAINS, MATCH_REGEX };

/* One way to name something. Texts are in lower case. */
struct clause {
    const char *text;
    uint16_t length;
    uint16_t kind;
    uint16_t target; /* The index of an entry or of a provider. */
    uint16_t regex;  /* An index into `catalog_regexes`. */
};

/* In a run of `catalog_clauses`, the first that matches wins. */
struct clause_run {
    size_t first;
    size_t count;
};

struct provider {
    const char *id;
    struct clause_run models; /* Its own, then those of providers whose models it resells. */
};

extern const struct clause catalog_clauses[];
extern const struct provider catalog_providers[];
extern const struct catalog_entry catalog_entries[];
extern const size_t catalog_entry_count;

extern const struct clause_run providers_by_name;
extern const struct clause_run providers_by_url;
extern const struct clause_run providers_by_model;
extern const struct clause_run first_party_models;

/* Filled on first use. */
extern GRegex *_Atomic catalog_regexes[];
extern struct model_spec *_Atomic catalog_specs[];
