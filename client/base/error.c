#include "base/error.h"

#include "base/secret.h"
#include "base/text.h"

#include <stdio.h>

/* Allocates nothing, so that running out of memory can be reported too. */
PRINTF(2, 0)
static void set_message(remit_error *err, const char *format, va_list arguments, const char *cause)
{
    char raw[2 * REMIT_MESSAGE_SIZE];
    (void)vsnprintf(raw, REMIT_MESSAGE_SIZE, format, arguments);
    if (cause != NULL) {
        size_t used = strlen(raw);
        (void)snprintf(raw + used, sizeof raw - used, ": %s", cause);
    }
    secret_redact(raw);
    text_escape_into(err->message, sizeof err->message, raw);
    explicit_bzero(raw, sizeof raw);
}

void error_set(remit_error *err, remit_status status, int os_error, const char *format, ...)
{
    if (err == NULL)
        return;
    err->status = status;
    err->os_error = os_error;

    char description[128];
    const char *cause =
        os_error == 0 ? NULL : strerror_r(os_error, description, sizeof description);
    va_list arguments;
    va_start(arguments, format);
    set_message(err, format, arguments, cause);
    va_end(arguments);
}

void error_format(remit_error *out, const char *format, va_list arguments)
{
    set_message(out, format, arguments, NULL);
}

void error_locate(remit_error *err, const char *format, ...)
{
    if (err == NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    set_message(err, format, arguments, err->message);
    va_end(arguments);
}
