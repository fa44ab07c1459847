#include "sandbox/protocol.h"

/* A program can outlive an upgrade, and then meets a newer supervisor. */
enum {
    PROTOCOL_VERSION = 3
};

void incoming_clear(struct incoming *incoming)
{
    received_fds_clear(&incoming->fds);
    packet_clear(&incoming->packet);
}

/* `fds[0]` is left free for the packet. A peer that has gone is noticed on reading. */
static remit_status send_request(int channel, enum message_type type, const struct buffer *fields,
                                 int fds[], size_t count, remit_error *err)
{
    SCOPED_FD packet = -1;
    TRY(packet_to_file(fields, &packet, err));
    fds[0] = packet;
    if (!channel_send_message(channel, &(struct message){type, PROTOCOL_VERSION}, fds, count) &&
        errno != EPIPE && errno != ECONNRESET)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot reach the sandbox");
    return REMIT_OK;
}

static remit_status read_request(struct incoming *incoming, enum message_type type,
                                 remit_error *err)
{
    if (incoming->message.number != PROTOCOL_VERSION)
        return FAIL(err, REMIT_SETUP, "Remit was upgraded while this program ran; start it again");
    if (incoming->message.type != type || incoming->fds.count == 0)
        return FAIL_INPUT(err, "the request is malformed");
    return packet_read(incoming->fds.items[0], &incoming->packet, err);
}

static void add_flag(struct buffer *fields, const char *name, bool is_set)
{
    packet_add_string(fields, name, is_set ? "" : NULL);
}

static bool has_flag(const struct packet *packet, const char *name)
{
    return packet_get(packet, name).data != NULL;
}

remit_status sandbox_spec_send(int channel, const struct sandbox_spec *spec, remit_error *err)
{
    SCOPED(buffer) fields = {0};
    packet_add(&fields, "token", spec->token.data, spec->token.len);
    packet_add_list(&fields, "setting", spec->settings);
    packet_add_string(&fields, "directory", spec->directory);
    packet_add_string(&fields, "terminal", spec->terminal);
    packet_add_list(&fields, "program", spec->programs);
    packet_add_list(&fields, "word", spec->words);
    add_flag(&fields, "is_server", spec->server_paths != NULL);
    packet_add_list(&fields, "server_path", spec->server_paths);
    packet_add_string(&fields, "shim", spec->shim);
    packet_add_string(&fields, "token_text", spec->token_text);
    packet_add(&fields, "flags", &spec->flags, sizeof spec->flags);
    add_flag(&fields, "shares_terminal", spec->shares_terminal);
    packet_add_string(&fields, "follows", spec->follows);
    packet_add_string(&fields, "home_directory", spec->home_directory);
    packet_add_list(&fields, "variable", spec->variables);
    packet_add(&fields, "ports", spec->ports.len > 0 ? spec->ports.data : "", spec->ports.len);
    return send_request(channel, MESSAGE_CREATE, &fields, (int[1]){0}, 1, err);
}

remit_status sandbox_spec_decode(struct incoming *incoming, struct sandbox_spec *out,
                                 remit_error *err)
{
    struct packet *packet = &incoming->packet;
    TRY(read_request(incoming, MESSAGE_CREATE, err));
    out->token = packet_get(packet, "token");
    out->settings = packet_take_list(packet, "setting");
    out->directory = packet_get(packet, "directory").data;
    out->terminal = packet_get(packet, "terminal").data;
    out->programs = packet_take_list(packet, "program");
    out->words = packet_take_list(packet, "word");
    if (has_flag(packet, "is_server"))
        out->server_paths = packet_take_list(packet, "server_path");
    out->shim = packet_get(packet, "shim").data;
    out->token_text = packet_get(packet, "token_text").data;
    out->shares_terminal = has_flag(packet, "shares_terminal");
    out->follows = packet_get(packet, "follows").data;
    out->home_directory = packet_get(packet, "home_directory").data;
    out->variables = packet_take_list(packet, "variable");
    out->ports = packet_get(packet, "ports");
    if (out->directory == NULL || !packet_copy(packet, "flags", &out->flags, sizeof out->flags))
        return FAIL_INPUT(err, "the request is malformed");
    return REMIT_OK;
}

static const char *const stream_names[] = {"stdin", "stdout", "stderr"};

remit_status command_spec_send(int channel, const struct command_spec *spec, remit_error *err)
{
    SCOPED(buffer) fields = {0};
    packet_add_list(&fields, "argument", spec->argv);
    packet_add_list(&fields, "variable", spec->environment);
    packet_add_string(&fields, "search_path", spec->search_path);
    packet_add_string(&fields, "directory", spec->directory);
    packet_add_string(&fields, "program", spec->program);
    packet_add_list(&fields, "alias", spec->aliases);
    packet_add_string(&fields, "line", spec->line);
    packet_add(&fields, "signal_mask", &spec->signal_mask, sizeof spec->signal_mask);
    packet_add_string(&fields, "directory_file", spec->directory_file);
    add_flag(&fields, "is_kept", spec->is_kept);
    packet_add(&fields, "umask", &spec->umask, sizeof spec->umask);
    packet_add(&fields, "number", &spec->number, sizeof spec->number);
    add_flag(&fields, "reports", spec->reports > 0);
    packet_add_string(&fields, "stand_in", spec->stand_in);
    packet_add(&fields, "device", &spec->device, sizeof spec->device);
    packet_add(&fields, "inode", &spec->inode, sizeof spec->inode);

    int fds[MESSAGE_FDS_MAX] = {[1] = spec->job};
    size_t count = 2;
    for (size_t i = 0; i < COUNT(stream_names); i++) {
        add_flag(&fields, stream_names[i], spec->stdio[i] >= 0);
        if (spec->stdio[i] >= 0)
            fds[count++] = spec->stdio[i];
    }
    if (spec->reports > 0)
        fds[count++] = spec->reports;
    return send_request(channel, MESSAGE_RUN, &fields, fds, count, err);
}

remit_status command_spec_decode(struct incoming *incoming, struct command_spec *out,
                                 remit_error *err)
{
    struct packet *packet = &incoming->packet;
    TRY(read_request(incoming, MESSAGE_RUN, err));
    out->argv = packet_take_list(packet, "argument");
    out->environment = packet_take_list(packet, "variable");
    out->search_path = packet_get(packet, "search_path").data;
    out->directory = packet_get(packet, "directory").data;
    out->program = packet_get(packet, "program").data;
    out->aliases = packet_take_list(packet, "alias");
    out->line = packet_get(packet, "line").data;
    out->directory_file = packet_get(packet, "directory_file").data;
    out->is_kept = has_flag(packet, "is_kept");
    out->stand_in = packet_get(packet, "stand_in").data;

    out->job = incoming->fds.items[1];
    size_t count = 2;
    for (size_t i = 0; i < COUNT(stream_names); i++)
        out->stdio[i] = has_flag(packet, stream_names[i]) ? incoming->fds.items[count++] : -1;
    out->reports = has_flag(packet, "reports") ? incoming->fds.items[count++] : 0;
    const bool is_whole =
        count == incoming->fds.count && out->search_path != NULL && out->directory != NULL &&
        packet_copy(packet, "signal_mask", &out->signal_mask, sizeof out->signal_mask) &&
        packet_copy(packet, "umask", &out->umask, sizeof out->umask) &&
        packet_copy(packet, "number", &out->number, sizeof out->number) &&
        packet_copy(packet, "device", &out->device, sizeof out->device) &&
        packet_copy(packet, "inode", &out->inode, sizeof out->inode);
    return is_whole ? REMIT_OK : FAIL_INPUT(err, "the request is malformed");
}
