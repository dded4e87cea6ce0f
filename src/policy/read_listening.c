#include "policy/schema.h"

static bool read_address(struct reader *reader, json_t *value, const struct field *field,
                         void *target)
{
    struct slice *text = target;
    if (!read_text(reader, value, field, text))
        return false;
    const char *colon = strrchr(text->data, ':');
    int64_t port = -1;
    if (colon && !strchr(text->data, '/') && slice_to_integer(slice_of(colon + 1), &port) &&
        port >= 0 && port <= UINT16_MAX)
        return true;
    return reader_fail(reader, "must be an address and a port, such as 127.0.0.1:8080");
}

static bool read_certificate(struct reader *reader, json_t *value,
                             G_GNUC_UNUSED const struct field *field, void *target)
{
    static const struct field fields[] = {
        FIELD("certificate", read_path, struct certificate_files, certificate),
        FIELD("key", read_path, struct certificate_files, key),
        END_OF_FIELDS,
    };
    struct certificate_files *files = target;
    if (!read_object(reader, value, fields, files))
        return false;
    if (files->key.length == 0)
        files->key = files->certificate;
    return files->certificate.length || reader_fail(reader, "needs a certificate and its key");
}

static bool read_tls(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                     void *target)
{
    struct listening *listening = target;
    return read_list(reader, value, &(struct field){.read = read_certificate},
                     sizeof(struct certificate_files), (void **)&listening->certificates,
                     &listening->certificate_count) &&
           (listening->certificate_count || reader_fail(reader, "needs a certificate and its key"));
}

bool read_listening(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    static const struct field fields[] = {
        FIELD("address", read_address, struct listening, address),
        {.name = "tls", .read = read_tls},
        END_OF_FIELDS,
    };
    struct listening *listening = target;
    *listening = (struct listening){0};
    if (!json_is_object(value))
        return read_address(reader, value, field, &listening->address);
    if (!read_object(reader, value, fields, listening))
        return false;
    /* An empty `tls:` is a setting that was meant, and must not leave the port in the clear. */
    if (json_is_null(json_object_get(value, "tls")))
        return reader_fail_at(reader, "tls", "needs a certificate and its key");
    return listening->address.length ||
           reader_fail(reader, "needs an address, such as 127.0.0.1:8080");
}

bool read_listenings(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                     void *target)
{
    struct listenings *list = target;
    return read_list(reader, value, &(struct field){.read = read_listening},
                     sizeof(struct listening), (void **)&list->items, &list->count) &&
           (list->count || reader_fail(reader, "needs at least one address"));
}
