/* The hosts and ports on which two policies could differ. */
#include "policy/diff/probe.h"

#include "scope/host.h"

void probe_name_host(struct comparison *comparison, const char *host, struct buffer *out)
{
    if (string_equal(host, ENTRY_ANY))
        buffer_printf(out, "%s.%s", comparison->unused_word, comparison->unused_word);
    else
        buffer_printf(out, "%s%s", host[0] == '*' ? comparison->unused_word : "",
                      host + (host[0] == '*'));
    comparison->failed |= out->failed;
}

/* `ports` ends with 0. */
static void probe_host(struct comparison *comparison, const char *rule, const uint16_t *ports)
{
    SCOPED(buffer) host = {0};
    probe_name_host(comparison, rule, &host);
    for (; *ports != 0; ports++)
        probe(comparison, (struct action){KIND_NET, *ports, .name = buffer_text(&host)});
}

static bool has_port(const uint16_t *ports, uint16_t port)
{
    while (*ports != 0 && *ports != port)
        ports++;
    return *ports == port;
}

void probe_hosts(struct comparison *comparison)
{
    uint16_t *ports = calloc(comparison->all.count + 4, sizeof *ports);
    size_t count = 0;
    comparison->failed |= ports == NULL;
    if (ports == NULL)
        return;
    ports[count++] = PORT_DEFAULT;
    SCOPE_FOREACH(entry, &comparison->all)
        if (!has_port(ports, entry->port))
            ports[count++] = entry->port;
    uint16_t unnamed = 8080;
    for (size_t i = 0; i <= count && has_port(ports, unnamed); i++)
        unnamed++;
    ports[count] = unnamed;

    SCOPE_FOREACH(entry, &comparison->all)
        if (kind_is_network(entry->kind) && probe_can_continue(comparison))
            probe_host(comparison, entry->name, ports);
    probe_host(comparison, ENTRY_ANY, ports);
    if (!has_port(ports, PORT_PLAIN))
        ports[count + 1] = PORT_PLAIN;
    probe_requests(comparison, ports);
    free(ports);
}
