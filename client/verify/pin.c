#include "verify/pin.h"

#include "base/file.h"
#include "base/tree.h"
#include "scope/denial.h"
#include "state/record.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/mman.h>

enum {
    READ_STEP = 16 * 1024,
    PINNED_MIB_MAX = 1024
};

/* Unless `copy` is -1, it gets the very bytes that are hashed, and the file's mode. */
static remit_status hash_file(const char *path, int copy, char out[HASH_HEX_SIZE], remit_error *err)
{
    SCOPED_FD fd = tree_open(AT_FDCWD, path, O_RDONLY | O_NOCTTY | O_NONBLOCK);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read it");
    if (!S_ISREG(info.st_mode))
        return FAIL_INPUT(err, "only a regular file can be pinned");

    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    char chunk[READ_STEP];
    size_t total = 0;
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) != 0;) {
        if (got < 0 || (copy >= 0 && !file_write_fd(copy, (struct span){chunk, (size_t)got})))
            return FAIL_ERRNO(err, REMIT_SETUP, "cannot read it");
        total += (size_t)got;
        if (total > (size_t)PINNED_MIB_MAX << 20)
            return FAIL_INPUT(err, "a pinned file has at most %d MiB", PINNED_MIB_MAX);
        crypto_hash_sha256_update(&state, (unsigned char *)chunk, (size_t)got);
    }
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&state, digest);
    sodium_bin2hex(out, HASH_HEX_SIZE, digest, sizeof digest);
    if (copy >= 0 &&
        (fchmod(copy, (info.st_mode & 0111) | 0444) != 0 ||
         fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot seal its copy");
    return REMIT_OK;
}

remit_status pin_make(const char *path, json_t **out, remit_error *err)
{
    char hash[HASH_HEX_SIZE];
    TRY(hash_file(path, -1, hash, err));
    *out = json_pack("{s:s,s:s}", "file", path, "sha256", hash);
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

/* Like a deny, a pin applies both as written and as resolved, and wherever that is in doubt. */
static remit_status test_pin(const struct pin *pin, const struct place *place, bool *binds,
                             remit_error *err)
{
    *binds = string_equal(pin->name, place->path) || string_among(pin->name, place_aliases(place));
    if (*binds)
        return REMIT_OK;
    SCOPED(place) real = {0};
    const remit_status status = place_resolve(pin->name, PLACE_OF_RULE, &real, NULL);
    *binds = status == REMIT_OK ? string_equal(real.path, place->path) : status == REMIT_SYSTEM;
    return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
}

/* Moves *pin on to the next one on the file. It starts and ends as NULL. */
static remit_status next_on_file(const remit_token *token, const struct place *place,
                                 const struct pin **pin, remit_error *err)
{
    const struct claims *claims = &token->held.claims;
    size_t i = *pin == NULL ? 0 : (size_t)(*pin - claims->pins) + 1;
    bool binds = false;
    for (; !binds && i < claims->pin_count; i++)
        if (claims->pins[i].is_file)
            TRY(test_pin(&claims->pins[i], place, &binds, err));
    *pin = binds ? &claims->pins[i - 1] : NULL;
    return REMIT_OK;
}

PRINTF(5, 6)
static remit_status refuse(const struct pin *pin, const char *kind, const char *name,
                           remit_error *err, const char *format, ...)
{
    if (err == NULL)
        return REMIT_DENIED;
    remit_error reason;
    va_list arguments;
    va_start(arguments, format);
    error_format(&reason, format, arguments);
    va_end(arguments);
    SCOPED(buffer) origin = {0};
    denial_name_origin(&origin, &pin->origin);
    return FAIL(err, REMIT_DENIED, "%s %.512s is denied: %s %.1000s", kind, name,
                buffer_text(&origin), reason.message);
}

static remit_status compare(const struct pin *pin, const char *kind, const char *name,
                            const char *hash, remit_error *err)
{
    if (string_equal(hash, pin->sha256))
        return REMIT_OK;
    return refuse(pin, kind, name, err,
                  "pins it to sha256 %s, but it has changed since that review, to sha256 %s. It "
                  "needs a new review, and a token with a new pin",
                  pin->sha256, hash);
}

remit_status pin_refuse_write(const remit_token *token, const struct place *place, remit_error *err)
{
    const struct pin *pin = NULL;
    TRY(next_on_file(token, place, &pin, err));
    return pin == NULL ? REMIT_OK
                       : refuse(pin, "write", place->path, err,
                                "pins its content. It needs a token made without that --pin");
}

remit_status pin_check_file(const remit_token *token, const struct place *place, int *copy,
                            remit_error *err)
{
    if (copy != NULL)
        *copy = -1;
    const struct pin *pin = NULL;
    TRY(next_on_file(token, place, &pin, err));
    if (pin == NULL)
        return REMIT_OK;
    if (place->type != S_IFREG)
        return refuse(pin, "file", place->path, err,
                      "pins it to sha256 %s, but no regular file is there", pin->sha256);

    SCOPED_FD sealed = copy != NULL ? memfd_create("pinned", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (copy != NULL && sealed < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy the pinned file %.512s", place->path);
    char hash[HASH_HEX_SIZE];
    remit_error cause;
    if (hash_file(place->path, sealed, hash, &cause) != REMIT_OK)
        return refuse(pin, "file", place->path, err, "pins it: %s", cause.message);
    while (pin != NULL) {
        TRY(compare(pin, "file", place->path, hash, err));
        TRY(next_on_file(token, place, &pin, err));
    }
    if (copy != NULL)
        *copy = fd_take(&sealed);
    return REMIT_OK;
}

remit_status pin_check_word(const remit_token *token, const char *word, remit_error *err)
{
    SCOPED(place) file = {0};
    const remit_status status = place_resolve(word, 0, &file, err);
    return status == REMIT_OK ? pin_check_file(token, &file, NULL, err)
                              : (status == REMIT_NO_MEMORY ? status : REMIT_OK);
}

remit_status pin_hash_tool(const json_t *definition, char out[HASH_HEX_SIZE], remit_error *err)
{
    static const char *const fields[] = {"name",        "title",        "description",
                                         "inputSchema", "outputSchema", "annotations"};
    json_auto_t *reviewed = json_object();
    for (size_t i = 0; i < COUNT(fields); i++)
        if (document_field(definition, fields[i]) != NULL)
            TRY(document_set(reviewed, fields[i],
                             json_deep_copy(document_field(definition, fields[i])), err));
    TRY(document_make_integers(reviewed, err));
    SCOPED_STRING canonical = NULL;
    TRY(record_canonical(reviewed, &canonical, err));
    hash_hex(span_of(canonical), out);
    return REMIT_OK;
}

/* A pin on a whole server spares only what was pinned before it, so a later pin cannot widen. */
remit_status pin_check_tool(const remit_token *token, const char *name, const char *hash,
                            remit_error *err)
{
    const struct claims *claims = &token->held.claims;
    bool is_pinned = false;
    for (size_t i = 0; i < claims->pin_count; i++) {
        const struct pin *pin = &claims->pins[i];
        if (pin->is_file)
            continue;
        if (!is_pinned && string_ends(pin->name, "/*") &&
            strncmp(name, pin->name, strlen(pin->name) - 1) == 0)
            return refuse(pin, "tool", name, err,
                          "allows only the tools that were reviewed. This one is new or renamed%s%s"
                          ". It needs a new review, and a token with a new pin",
                          hash != NULL ? ", and has sha256 " : "", hash != NULL ? hash : "");
        if (!string_equal(pin->name, name))
            continue;
        is_pinned = true;
        if (hash == NULL)
            return refuse(pin, "tool", name, err,
                          "pins it to sha256 %s, and its definition cannot be seen. It must be "
                          "listed by a server that runs behind remit mcp",
                          pin->sha256);
        TRY(compare(pin, "tool", name, hash, err));
    }
    return REMIT_OK;
}
