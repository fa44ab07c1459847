#include "egress/supervisor.h"

#include "program/channel.h"

#define NO_ANSWER(err) FAIL(err, REMIT_UNAVAILABLE, "the supervisor did not answer")

void supervisor_end_clear(struct supervisor_end *supervisor)
{
    buffer_clear(&supervisor->upstream_fields);
}

static remit_status ask_for_route(struct supervisor_end *supervisor, struct message *message,
                                  struct proxy_route *out, remit_error *err)
{
    struct buffer *fields = &supervisor->upstream_fields;
    buffer_clear(fields);
    if (!channel_send_message(supervisor->channel, message, NULL, 0) ||
        !channel_receive_data(supervisor->channel, message, fields, &out->fd))
        return NO_ANSWER(err);
    if (message->type == MESSAGE_FAILED)
        return message_failure(message, err);
    out->is_inspected = message->type == MESSAGE_READY;
    out->upstream_fields = message->number != 0 ? buffer_text(fields) : NULL;
    return REMIT_OK;
}

static remit_status dial(void *context, const struct endpoint *target, bool is_tunnel,
                         struct proxy_route *out, remit_error *err)
{
    struct message message = {MESSAGE_DIAL, endpoint_port(target) | (is_tunnel ? DIAL_TUNNEL : 0)};
    memcpy(message.error.message, target->host, strlen(target->host));
    return ask_for_route(context, &message, out, err);
}

static remit_status connect_server(void *context, struct proxy_route *out, remit_error *err)
{
    return ask_for_route(context, &(struct message){MESSAGE_SOCKET}, out, err);
}

static remit_status ask(void *context, const struct proxy_question *question, struct buffer *permit,
                        remit_error *err)
{
    const int channel = ((struct supervisor_end *)context)->channel;
    struct message message = {MESSAGE_REQUEST, question->is_plain};
    if (question->fault != NULL)
        error_set(&message.error, question->fault->status, 0, "%s", question->fault->message);
    SCOPED(buffer) line = {0};
    buffer_printf(&line, "%s %s", question->method, question->path);
    TRY(buffer_check(&line, err));
    if (!channel_send_data(channel, &message, buffer_span(&line), -1) ||
        !channel_receive_data(channel, &message, permit, NULL))
        return NO_ANSWER(err);
    return message.type == MESSAGE_READY ? REMIT_OK : message_failure(&message, err);
}

static void finish(void *context, const struct egress_outcome *outcome)
{
    const int channel = ((struct supervisor_end *)context)->channel;
    channel_send_data(channel, &(struct message){MESSAGE_DONE},
                      (struct span){(const char *)outcome, sizeof *outcome}, -1);
}

static void report(void *context, const remit_error *error)
{
    channel_send_error(((struct supervisor_end *)context)->channel, MESSAGE_NOTICE, error);
}

struct proxy_host supervisor_as_host(struct supervisor_end *supervisor)
{
    return (struct proxy_host){dial, ask, connect_server, finish, report, supervisor};
}

uint32_t supervisor_look_up(void *context, const char *name, bool wants_address)
{
    const int channel = ((struct supervisor_end *)context)->channel;
    struct message message = {MESSAGE_NAME, wants_address};
    memcpy(message.error.message, name, strnlen(name, HOST_SIZE));
    if (!channel_send_message(channel, &message, NULL, 0) ||
        !channel_receive(channel, &message, NULL))
        return 0;
    return (uint32_t)message.number;
}
