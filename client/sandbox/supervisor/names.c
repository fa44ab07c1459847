/*
 * For clients that ignore the proxy variables. A granted name gets an address of its own on the
 * private loopback, where its granted ports lead out. Answering looks nothing up outside.
 */
#include "sandbox/supervisor/network.h"

#include "base/file.h"
#include "program/thread.h"
#include "sandbox/plan/baseline.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

/* 198.18.0.0/16 is set aside for benchmarks. Clients that refuse private addresses accept it. */
#define OWN_ADDRESS 0xc6120001U
#define OWN_MASK 0xffff0000U

enum {
    HOSTS_MAX = 16 * 1024 * 1024,
    DNS_PORT = 53,
    PORTS_MAX = 16
};

struct ports {
    const struct request_context *context;
    const char *host;
    uint16_t items[PORTS_MAX];
    size_t count;
};

static void add_port(struct ports *ports, uint16_t port)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i] == port)
            return;
    if (ports->count < PORTS_MAX &&
        decide_inspected(ports->context, ports->host, port, NULL) == REMIT_OK)
        ports->items[ports->count++] = port;
}

/* The ports that an allow names and the token permits. For "any port", those of the web. */
static void find_ports(struct ports *ports)
{
    const struct rules *rules = token_rules(ports->context->token);
    add_port(ports, PORT_DEFAULT);
    add_port(ports, PORT_PLAIN);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        SCOPE_FOREACH(entry, &rule->scope)
            if (rule->effect == EFFECT_ALLOW && kind_is_network(entry->kind) && entry->port != 0)
                add_port(ports, entry->port);
}

static bool is_this_machine(const char *host)
{
    char own[HOST_SIZE] = "";
    return string_equal(host, "localhost") || string_starts(host, "ip6-") ||
           (gethostname(own, sizeof own - 1) == 0 && strcasecmp(host, own) == 0);
}

static bool is_served(const struct request_context *context, struct span name)
{
    char host[HOST_SIZE];
    struct ports ports = {context, host};
    if (host_normalize(name, host, NULL) == REMIT_OK && !is_this_machine(host))
        find_ports(&ports);
    return ports.count > 0;
}

/* The address that the host's table gives a granted name leads nowhere inside. */
static bool blank_served_names(const struct request_context *context, char *text)
{
    bool has_changed = false;
    for (char *line = text; *line != '\0'; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        char *name = line + strcspn(line, " \t\r\n#");
        for (size_t len; (len = strcspn(name += strspn(name, " \t"), " \t\r\n#")) > 0; name += len)
            if (is_served(context, (struct span){name, len})) {
                memset(name, ' ', len);
                has_changed = true;
            }
    }
    return has_changed;
}

remit_status names_plan(const struct network *network, struct view *view, remit_error *err)
{
    SCOPED(resolved_path) settings = {0};
    SCOPED(resolved_path) hosts = {0};
    SCOPED(buffer) table = {0};
    if (!network->has_names)
        return REMIT_OK;
    /* Where there is no such file, resolvers ask 127.0.0.1 too. */
    if (baseline_may_replace(view, "/etc/resolv.conf", &settings))
        TRY(view_add_file(view, settings.path, span_of("nameserver 127.0.0.1\nsearch .\n"), err));
    if (baseline_may_replace(view, "/etc/hosts", &hosts) &&
        file_read(hosts.path, HOSTS_MAX, &table, NULL) == REMIT_OK && table.len > 0 &&
        blank_served_names(&view->context, table.data))
        TRY(view_add_file(view, hosts.path, buffer_span(&table), err));
    return REMIT_OK;
}

static bool set_address(int control, struct ifreq *interface, unsigned long request,
                        uint32_t address)
{
    const struct sockaddr_in value = {AF_INET, 0, {htonl(address)}};
    memcpy(&interface->ifr_addr, &value, sizeof value);
    return ioctl(control, request, interface) == 0;
}

/* The supervisor may, because it owns the sandbox's user namespace. */
static bool add_alias(int control, size_t index, uint32_t address, uint32_t mask)
{
    struct ifreq interface = {0};
    (void)snprintf(interface.ifr_name, sizeof interface.ifr_name, "lo:%u", (unsigned)index % 1000);
    return set_address(control, &interface, SIOCSIFADDR, address) &&
           set_address(control, &interface, SIOCSIFNETMASK, mask);
}

bool names_add_address(struct network *network, const char *address, size_t index)
{
    SCOPED_FD control = network_inner_socket(network, AF_INET, SOCK_DGRAM);
    return add_alias(control, index + 1, ntohl(inet_addr(address)), UINT32_MAX);
}

struct name_server {
    struct network *network;
    int channel;
    json_t *addresses; /* by name */
};

/* The client is told only that there is no such name, so the user is told why. */
static void refuse(struct network *network, const char *host)
{
    remit_error error;
    const remit_status verdict = decide_inspected(network->context, host, PORT_DEFAULT, &error);
    if (enforce_and_record_connection(network->context, host, PORT_DEFAULT, NULL, verdict,
                                      &error) != REMIT_OK)
        network_report(network, error.message);
}

static void listen_on_ports(struct network *network, uint32_t address, const struct ports *ports,
                            struct endpoint *forward)
{
    char text[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &(uint32_t){htonl(address)}, text, sizeof text);
    for (size_t i = 0; i < ports->count && network->listener_count < LISTENERS_MAX; i++) {
        forward->port = ports->items[i];
        struct sockaddr_storage name;
        const socklen_t len = network_address(text, forward->port, &name);
        remit_error error;
        if (network_has_listener(network, &name, len) ||
            network_listen(network, text, forward->port, forward))
            continue;
        error_set(&error, REMIT_SYSTEM, errno, "%s port %u can be reached only through the proxy",
                  forward->host, forward->port);
        network_report(network, error.message);
    }
}

static uint32_t look_up(struct name_server *server, const char *name, bool wants_address)
{
    struct network *network = server->network;
    struct endpoint forward = {.path = ""};
    struct ports ports = {network->context, forward.host};
    if (host_normalize(span_of(name), forward.host, NULL) != REMIT_OK ||
        string_ends(forward.host, ".arpa"))
        return 0;
    const json_t *known = json_object_get(server->addresses, forward.host);
    if (known != NULL && !network->may_widen)
        return (uint32_t)json_integer_value(known);
    if (!is_this_machine(forward.host))
        find_ports(&ports);
    if (ports.count == 0 && (host_is_loopback(forward.host) || is_this_machine(forward.host)))
        return INADDR_LOOPBACK;
    if (ports.count == 0 && wants_address)
        refuse(network, forward.host);
    if (ports.count == 0)
        return 0;
    /* A wider token may have more ports for it. */
    if (known != NULL) {
        listen_on_ports(network, (uint32_t)json_integer_value(known), &ports, &forward);
        return (uint32_t)json_integer_value(known);
    }
    if (network->listener_count + ports.count > LISTENERS_MAX) {
        network_report(network, "too many names have been looked up; more hosts can be reached "
                                "only through the proxy");
        return 0;
    }
    const uint32_t address = OWN_ADDRESS + 1 + (uint32_t)json_object_size(server->addresses);
    if (json_object_size(server->addresses) >= LISTENERS_MAX ||
        json_object_set_new(server->addresses, forward.host, json_integer(address)) != 0)
        return 0;
    listen_on_ports(network, address, &ports, &forward);
    return address;
}

static void *serve_names(void *context)
{
    struct name_server *server = context;
    for (struct message asked; channel_receive(server->channel, &asked, NULL);)
        channel_send(server->channel, MESSAGE_NAME,
                     (int)look_up(server, asked.error.message, asked.number != 0), -1);
    return NULL;
}

remit_status names_start(struct network *network, remit_error *err)
{
    static struct name_server server;
    if (!network->has_names)
        return REMIT_OK;
    const struct sockaddr_in address = {AF_INET, htons(DNS_PORT), {htonl(INADDR_LOOPBACK)}};
    SCOPED_FD socket = network_inner_socket(network, AF_INET, SOCK_DGRAM);
    if (!add_alias(socket, 0, OWN_ADDRESS, OWN_MASK) ||
        bind(socket, (const struct sockaddr *)&address, sizeof address) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the sandbox's name server");
    const int channel =
        network_hand_over(network, &(struct message){MESSAGE_NAME}, fd_take(&socket));
    server = (struct name_server){network, channel, json_object()};
    if (channel < 0 || !thread_start(serve_names, &server))
        return FAIL(err, REMIT_SYSTEM, "cannot start the sandbox's name server");
    return REMIT_OK;
}
