/* One connection from the sandbox. remit-egress reads it, so all that it sends is untrusted. */
#include "sandbox/supervisor/network.h"

#include "sandbox/state/published.h"
#include "sandbox/supervisor/request.h"

struct connection {
    struct network *network;
    int channel;
    struct endpoint target; /* its port is 0 until it is dialled */
    bool is_inspected;
    bool owes_receipt; /* of the tunnel's end, or of `request` */
    struct permitted_request request;
};

static json_t *describe_outcome(const struct egress_outcome *outcome)
{
    if (outcome == NULL)
        return json_object();
    const bool has_status = outcome->status >= 100 && outcome->status <= 999;
    return json_pack("{s:I,s:I,s:o*}", "sent", (json_int_t)(outcome->sent & INT64_MAX), "received",
                     (json_int_t)(outcome->received & INT64_MAX), "status",
                     has_status ? json_integer((json_int_t)outcome->status) : NULL);
}

static remit_status record_close(const struct connection *connection, json_t *details)
{
    SCOPED(buffer) target = {0};
    endpoint_write(&target, connection->target.host, connection->target.port);
    const struct audit_event event = {"close", .target = buffer_text(&target), .details = details};
    return receipt_write(connection->network->context, &event, NULL, NULL);
}

/* `outcome` is NULL if remit-egress was ended first. False if the receipt is lost. */
static bool settle(struct connection *connection, const struct egress_outcome *outcome)
{
    if (!connection->owes_receipt)
        return true;
    json_auto_t *details = describe_outcome(outcome);
    const remit_status status =
        connection->is_inspected
            ? request_record(connection->network->context, &connection->request, details)
            : record_close(connection, details);
    connection->owes_receipt = false;
    connection->network->receipts_owed--;
    return status == REMIT_OK;
}

static void owe_receipt(struct connection *connection)
{
    connection->owes_receipt = true;
    connection->network->receipts_owed++;
}

static void send_socket(const struct connection *connection, struct dialled *dialled)
{
    const struct upstream *via = dialled->via;
    channel_send_data(connection->channel, &(struct message){MESSAGE_SOCKET, via != NULL},
                      via != NULL ? buffer_span(&via->authorization) : span_of(""), dialled->fd);
    fd_clear(&dialled->fd);
}

static remit_status answer_dial(struct connection *connection, const struct message *request,
                                remit_error *err)
{
    struct endpoint *target = &connection->target;
    *target = (struct endpoint){.port = (uint16_t)request->number, .path = ""};
    const bool is_tunnel = (request->number & DIAL_TUNNEL) != 0;
    if (target->port == 0)
        return FAIL_INPUT(err, "a port is a number from 1 to 65535");
    TRY(host_normalize(span_of(request->error.message), target->host, err));
    struct dialled dialled = {upstream_for(connection->network, target->host, is_tunnel), -1};
    TRY(dial(connection->network, target, &dialled, err));
    connection->is_inspected = dialled.is_inspected;
    if (dialled.is_inspected) {
        channel_send(connection->channel, MESSAGE_READY, 0, -1);
        return REMIT_OK;
    }
    if (!dialled.is_inside)
        owe_receipt(connection);
    send_socket(connection, &dialled);
    return REMIT_OK;
}

static remit_status answer_request(struct connection *connection, const struct message *message,
                                   struct buffer *line, remit_error *err)
{
    SCOPED(buffer) permit = {0};
    const struct asked_request asked = {&connection->target, message->number != 0, line,
                                        message->error.status != REMIT_OK ? &message->error : NULL};
    TRY(request_decide(connection->network->context, &asked, &connection->request, &permit, err));
    owe_receipt(connection);
    if (!channel_send_data(connection->channel, &(struct message){MESSAGE_READY},
                           buffer_span(&permit), -1))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot pass on the request's path and credentials");
    return REMIT_OK;
}

static remit_status answer_socket(struct connection *connection, remit_error *err)
{
    const struct endpoint *target = &connection->target;
    struct dialled dialled = {
        upstream_for(connection->network, target->host, !connection->request.is_plain), -1};
    remit_status status = dial_for_request(connection->network, target, &dialled, err);
    if (status == REMIT_OK && connection->request.credentials.len > 0 &&
        published_is_peer(token_home(connection->network->context->token), dialled.fd)) {
        fd_clear(&dialled.fd);
        status = FAIL(err, REMIT_DENIED,
                      "%s port %u is published from a sandbox, so no credential is sent there",
                      target->host, endpoint_port(target));
    }
    if (status == REMIT_DENIED)
        connection->request.refusal = *err;
    TRY(status);
    send_socket(connection, &dialled);
    return REMIT_OK;
}

static bool answer_done(struct connection *connection, struct span data)
{
    struct egress_outcome outcome;
    if (data.len != sizeof outcome)
        return false;
    memcpy(&outcome, data.data, sizeof outcome);
    return settle(connection, &outcome);
}

/* False if the message is out of turn. */
static bool answer(struct connection *connection, const struct message *message,
                   struct buffer *data)
{
    remit_error error;
    remit_status status = REMIT_OK;
    if (message->type == MESSAGE_DONE)
        return answer_done(connection, buffer_span(data));
    if (message->type == MESSAGE_NOTICE)
        network_report(connection->network, message->error.message);
    else if (message->type == MESSAGE_DIAL && connection->target.port == 0)
        status = answer_dial(connection, message, &error);
    else if (message->type == MESSAGE_REQUEST && connection->is_inspected &&
             !connection->owes_receipt)
        status = answer_request(connection, message, data, &error);
    else if (message->type == MESSAGE_SOCKET && connection->is_inspected &&
             connection->owes_receipt)
        status = answer_socket(connection, &error);
    else
        return false;
    if (status != REMIT_OK)
        channel_send_error(connection->channel, MESSAGE_FAILED, &error);
    return true;
}

void connection_serve(struct network *network, const struct endpoint *forward, int client)
{
    struct message message = {MESSAGE_PROXY};
    if (forward != NULL) {
        message = (struct message){MESSAGE_RELAY, forward->port};
        memcpy(message.error.message, forward->host, strlen(forward->host));
    }
    SCOPED_FD channel = network_hand_over(network, &message, client);
    struct connection connection = {network, channel};
    SCOPED(buffer) data = {0};
    while (channel >= 0 && channel_receive_data(channel, &message, &data, NULL) &&
           answer(&connection, &message, &data))
        buffer_truncate(&data, 0);
    settle(&connection, NULL);
    permitted_request_clear(&connection.request);
}
