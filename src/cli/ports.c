#include "cli/ports.h"

static void add_port(GArray *ports, enum port_kind kind, const char *field,
                     const struct listening *setting)
{
    struct port port = {kind, field, setting};
    if (setting->address.length)
        g_array_append_val(ports, port);
}

GArray *ports_list(const struct settings *settings)
{
    GArray *ports = g_array_new(FALSE, FALSE, sizeof(struct port));
    for (size_t index = 0; index < settings->listen.count; index++)
        add_port(ports, PORT_PROXY, "listen", &settings->listen.items[index]);
    add_port(ports, PORT_RESP, "resp", &settings->resp);
    add_port(ports, PORT_ENVOY, "envoy", &settings->envoy.port);
    add_port(ports, PORT_CONTROL, "control", &settings->control);
    return ports;
}

const char *ports_moved(const struct settings *running, const struct settings *next)
{
    g_autoptr(GArray) before = ports_list(running);
    g_autoptr(GArray) after = ports_list(next);
    /* Both lists end with the control port, so lists of two lengths differ before either ends. */
    for (guint index = 0; index < MIN(before->len, after->len); index++) {
        const struct port *old = &g_array_index(before, struct port, index);
        const struct port *new = &g_array_index(after, struct port, index);
        if (old->kind != new->kind || !slice_equal(old->setting->address, new->setting->address) ||
            !old->setting->certificate_count != !new->setting->certificate_count)
            return old->kind < new->kind ? old->field : new->field;
    }
    return NULL;
}
