#include "cli/binding/binding.h"

#include "base/file.h"
#include "cli/common/output.h"

#include <fcntl.h>

enum {
    MESSAGE_MAX = 16 * 1024 * 1024,
    CHUNK_SIZE = 16 * 1024
};

static int input = STDIN_FILENO;
static int output = STDOUT_FILENO;

void binding_set_channel(int channel)
{
    if (channel == STDIN_FILENO)
        return;
    input = output = channel;
    (void)fcntl(channel, F_SETFD, FD_CLOEXEC);
}

static bool is_complete(const struct buffer *bytes)
{
    return bytes->len >= 2 && bytes->data[bytes->len - 1] == '\0' &&
           bytes->data[bytes->len - 2] == '\0';
}

static remit_status read_bytes(struct buffer *out, remit_error *err)
{
    while (!is_complete(out)) {
        const size_t before = out->len;
        char *room = buffer_extend(out, CHUNK_SIZE);
        TRY(buffer_check(out, err));
        const ssize_t got = read(input, room, CHUNK_SIZE);
        if (got <= 0 || before > MESSAGE_MAX)
            return FAIL_INPUT(err, "the package's message is cut off, or too long");
        buffer_truncate(out, before + (size_t)got);
    }
    return REMIT_OK;
}

static remit_status split_fields(struct binding_message *message, remit_error *err)
{
    size_t count = 0;
    for (const char *field = message->bytes.data; *field != '\0'; field += strlen(field) + 1)
        count++;
    if (count < FIELD_REST)
        return FAIL_INPUT(err, "the package's message holds no token");
    message->fields = (char **)calloc(count + 1, sizeof *message->fields);
    if (message->fields == NULL)
        return FAIL_MEMORY(err);
    char *field = message->bytes.data;
    for (size_t i = 0; i < count; i++, field += strlen(field) + 1)
        message->fields[i] = field;
    return REMIT_OK;
}

remit_status binding_message_read(const struct options *options, struct binding_message *out,
                                  remit_error *err)
{
    remit_verifier *verifier = NULL;
    TRY(read_bytes(&out->bytes, err));
    TRY(split_fields(out, err));
    TRY(remit_verifier_open(options_value(options, "home"), &verifier, err));
    const remit_status status = token_authenticate(verifier, span_of(out->fields[FIELD_TOKEN]),
                                                   out->fields[FIELD_SOURCE], &out->token, err);
    remit_verifier_free(verifier);
    return status;
}

void binding_message_clear(struct binding_message *message)
{
    remit_token_free(message->token);
    free((void *)message->fields);
    buffer_clear(&message->bytes);
}

remit_status binding_report(remit_status status, remit_error *err)
{
    json_auto_t *report = json_pack("{s:{}}", "outcome");
    SCOPED(buffer) line = {0};
    TRY(output_add_status(json_object_get(report, "outcome"), status, err));
    document_write(&line, report);
    buffer_add_byte(&line, '\n');
    TRY(buffer_check(&line, err));
    if (!file_write_fd(output, buffer_span(&line)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot report to the package");
    return REMIT_OK;
}
