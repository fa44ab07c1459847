#include "verify/pin.h"

#include "base/file.h"
#include "base/number.h"
#include "base/tree.h"
#include "scope/denial.h"
#include "verify/decision.h"
#include "verify/state/registry.h"

#include <fcntl.h>
#include <math.h>
#include <sodium.h>
#include <sys/mman.h>

#define NEEDS_REVIEW "It needs a new review, and a token with a new pin"

enum {
    READ_STEP = 16 * 1024,
    PINNED_MIB_MAX = 1024
};

/* Unless `copy` is -1, it gets exactly the bytes that are hashed, and the file's mode. */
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

/* Like a deny, a pin applies as written, as resolved, and whenever it cannot be resolved. */
static remit_status pin_applies(const struct request_context *context, const struct pin *pin,
                                const struct resolved_path *resolved, bool *applies,
                                remit_error *err)
{
    *applies = string_equal(pin->name, resolved->path) ||
               string_among(pin->name, resolved_path_aliases(resolved));
    if (*applies)
        return REMIT_OK;
    const json_t *known = json_array_get(json_object_get(context->deny_targets, pin->name), 0);
    if (known != NULL) {
        *applies = string_equal(json_string_value(known), resolved->path);
        return REMIT_OK;
    }
    SCOPED(resolved_path) real = {0};
    const remit_status status = path_resolve(pin->name, RESOLVE_FOR_RULE, &real, NULL);
    *applies =
        status == REMIT_OK ? string_equal(real.path, resolved->path) : status == REMIT_SYSTEM;
    return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
}

/* Advances *pin to the next pin on the file. It is NULL before the first and after the last. */
static remit_status next_pin_on_file(const struct request_context *context,
                                     const struct resolved_path *resolved, const struct pin **pin,
                                     remit_error *err)
{
    const struct claims *claims = token_claims(context->token);
    size_t i = *pin == NULL ? 0 : (size_t)(*pin - claims->pins) + 1;
    bool applies = false;
    for (; !applies && i < claims->pin_count; i++)
        if (claims->pins[i].is_file)
            TRY(pin_applies(context, &claims->pins[i], resolved, &applies, err));
    *pin = applies ? &claims->pins[i - 1] : NULL;
    return REMIT_OK;
}

/* In the message, `format` follows the name of the pin's author. */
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
    SCOPED(buffer) author = {0};
    SCOPED(buffer) origin = {0};
    denial_name_author(&author, &pin->origin);
    denial_name_origin(&origin, &pin->origin);
    return FAIL(err, REMIT_DENIED, "%s %.512s is denied: %s %.1000s. See %s", kind, name,
                buffer_text(&author), reason.message, buffer_text(&origin));
}

/* `hashes` has one or more, and the first is the one to show. */
static remit_status compare_hashes(const struct pin *pin, const char *kind, const char *name,
                                   const char *hashes, remit_error *err)
{
    if (strstr(hashes, pin->sha256) != NULL)
        return REMIT_OK;
    return refuse(pin, kind, name, err,
                  "pins it to sha256 %s, but it has changed since that review, to sha256 "
                  "%.64s. " NEEDS_REVIEW,
                  pin->sha256, hashes);
}

remit_status pin_refuse_write(const struct request_context *context,
                              const struct resolved_path *resolved, remit_error *err)
{
    const struct pin *pin = NULL;
    TRY(next_pin_on_file(context, resolved, &pin, err));
    return pin == NULL ? REMIT_OK
                       : refuse(pin, "write", resolved->path, err,
                                "pins its content. It needs a token made without that --pin");
}

static bool is_before(const struct origin *a, const struct origin *b)
{
    return a->discharge != b->discharge ? a->discharge < b->discharge : a->caveat < b->caveat;
}

/* Uses the caveats before the pin, since a holder can add a pin without starting a hop. */
static remit_status decide_author_reads(const struct request_context *context,
                                        const struct pin *pin, const struct resolved_path *resolved)
{
    struct rules earlier = *token_rules(context->token);
    while (earlier.count > 0 && !is_before(&earlier.items[earlier.count - 1].origin, &pin->origin))
        earlier.count--;
    return decide_read_under(context, &earlier, resolved, NULL);
}

remit_status pin_refuse_guess(const struct request_context *context,
                              const struct resolved_path *resolved, remit_error *err)
{
    for (const struct pin *pin = NULL;;) {
        TRY(next_pin_on_file(context, resolved, &pin, err));
        if (pin == NULL)
            return REMIT_OK;
        if (pin->origin.hop + pin->origin.discharge == 0)
            continue;
        const remit_status reads = decide_author_reads(context, pin, resolved);
        if (reads == REMIT_NO_MEMORY)
            return FAIL_MEMORY(err);
        if (reads != REMIT_OK)
            return refuse(pin, "file", pin->name, err,
                          "pins it, but may not read it, so the pin is not tested. It needs a "
                          "token without that pin, or one that was given it by remit mint --pin");
    }
}

/* Is the file in a registered tool's argv? True if the registry cannot be read. */
static bool is_registered(const char *home, const struct resolved_path *resolved)
{
    json_auto_t *names = NULL;
    bool found = registry_names(home, &names, NULL) != REMIT_OK;
    for (size_t i = 0; i < json_array_size(names) && !found; i++) {
        json_auto_t *tool = NULL;
        found = registry_load(home, json_string_value(json_array_get(names, i)), &tool, NULL) !=
                REMIT_OK;
        const json_t *words = json_object_get(tool, "argv");
        for (size_t k = 0; k < json_array_size(words) && !found; k++) {
            const char *word = json_string_value(json_array_get(words, k));
            SCOPED(resolved_path) file = {0};
            found = word[0] == '/' && path_resolve(word, 0, &file, NULL) == REMIT_OK &&
                    string_equal(file.path, resolved->path);
        }
    }
    return found;
}

/* *pin is the first on the file, and after a refusal the one that refused. */
static remit_status check_content(const struct request_context *context,
                                  const struct resolved_path *resolved, const struct pin **pin,
                                  int copy, remit_error *err)
{
    if (resolved->type != S_IFREG)
        return refuse(*pin, "file", resolved->path, err,
                      "pins it to sha256 %s, but no regular file is there", (*pin)->sha256);
    char hash[HASH_HEX_SIZE];
    remit_error cause;
    if (hash_file(resolved->path, copy, hash, &cause) != REMIT_OK)
        return refuse(*pin, "file", resolved->path, err, "pins it: %s", cause.message);
    while (*pin != NULL) {
        TRY(compare_hashes(*pin, "file", resolved->path, hash, err));
        TRY(next_pin_on_file(context, resolved, pin, err));
    }
    return REMIT_OK;
}

remit_status pin_check_file(const struct request_context *context,
                            const struct resolved_path *resolved, int *copy, remit_error *err)
{
    if (copy != NULL)
        *copy = -1;
    const struct pin *pin = NULL;
    TRY(next_pin_on_file(context, resolved, &pin, err));
    if (pin == NULL)
        return REMIT_OK;
    const remit_status reads = decide_path(context, KIND_READ, resolved, NULL);
    if (reads == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    /*
     * An `exec` grant makes a program readable in the sandbox, but a registered tool runs outside.
     */
    if (reads != REMIT_OK && is_registered(token_home(context->token), resolved))
        TRY(pin_refuse_guess(context, resolved, err));

    SCOPED_FD sealed = copy != NULL ? memfd_create("pinned", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (copy != NULL && sealed < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy the pinned file %.512s", resolved->path);
    const remit_status verdict = check_content(context, resolved, &pin, sealed, err);
    if (verdict == REMIT_DENIED && reads != REMIT_OK)
        return refuse(pin, "file", pin->name, err,
                      "pins it, and it has changed since that review, or is gone. " NEEDS_REVIEW);
    if (verdict == REMIT_OK && copy != NULL)
        *copy = fd_take(&sealed);
    return verdict;
}

remit_status pin_check_word(const struct request_context *context, const char *word,
                            remit_error *err)
{
    SCOPED(resolved_path) file = {0};
    const remit_status status = path_resolve_for(context, word, 0, &file, err);
    if (status != REMIT_OK)
        return status == REMIT_NO_MEMORY ? status : REMIT_OK;
    TRY(pin_refuse_guess(context, &file, err));
    return pin_check_file(context, &file, NULL, err);
}

/* With `*rounds`, an integer beyond 2^53 becomes a real. */
static json_t *normalize_number(json_t *value, void *rounds)
{
    const char *text = document_verbatim_text(value);
    double real = json_number_value(value);
    if (text != NULL && !number_read(text, &real))
        return NULL;
    const bool is_number = text != NULL || json_is_number(value);
    if (!is_number || isinf(real) || (json_is_integer(value) && !*(const bool *)rounds))
        return json_incref(value);
    if (fabs(real) <= 0x1p53 && real == (double)(json_int_t)real)
        return json_integer((json_int_t)real);
    return json_real(real);
}

static remit_status hash_definition(const json_t *definition, size_t flags, bool rounds,
                                    char out[HASH_HEX_SIZE], remit_error *err)
{
    static const char *const fields[] = {"name",        "title",        "description",
                                         "inputSchema", "outputSchema", "annotations"};
    json_auto_t *reviewed = json_object();
    for (size_t i = 0; i < COUNT(fields); i++) {
        json_t *field = document_field(definition, fields[i]);
        if (field != NULL)
            TRY(document_set(reviewed, fields[i], document_map(field, normalize_number, &rounds),
                             err));
    }
    SCOPED(buffer) text = {0};
    document_write_as(&text, reviewed, JSON_SORT_KEYS | flags);
    hash_hex(buffer_span(&text), out);
    return buffer_check(&text, err);
}

remit_status pin_hash_tool(const json_t *definition, char out[HASH_HEX_SIZE], remit_error *err)
{
    return hash_definition(definition, 0, false, out, err);
}

/* Release 0.1 rounded every integer of a listing in which one was beyond 64 bits. */
remit_status pin_tool_hashes(const json_t *definition, char out[PIN_HASHES_SIZE], remit_error *err)
{
    static const struct {
        size_t flags;
        bool rounds;
    } forms[PIN_FORMS] = {
        {0, false}, {0, true}, {DOCUMENT_17_DIGITS, false}, {DOCUMENT_17_DIGITS, true}};
    for (size_t i = 0; i < PIN_FORMS; i++) {
        char *hash = out + i * HASH_HEX_SIZE;
        TRY(hash_definition(definition, forms[i].flags, forms[i].rounds, hash, err));
        if (i > 0)
            hash[-1] = ' ';
    }
    return REMIT_OK;
}

/* A pin on a whole server exempts only tools pinned before it, so a later pin cannot widen. */
remit_status pin_check_tool(const struct request_context *context, const char *name,
                            const char *hashes, remit_error *err)
{
    const struct claims *claims = token_claims(context->token);
    bool is_pinned = false;
    for (size_t i = 0; i < claims->pin_count; i++) {
        const struct pin *pin = &claims->pins[i];
        if (pin->is_file)
            continue;
        if (!is_pinned && string_ends(pin->name, "/*") &&
            strncmp(name, pin->name, strlen(pin->name) - 1) == 0)
            return refuse(pin, "tool", name, err,
                          "allows only the tools that were reviewed. This one is new or "
                          "renamed%s%.64s. " NEEDS_REVIEW,
                          hashes != NULL ? ", and has sha256 " : "", hashes != NULL ? hashes : "");
        if (!string_equal(pin->name, name))
            continue;
        is_pinned = true;
        if (hashes == NULL)
            return refuse(pin, "tool", name, err,
                          "pins it to sha256 %s, and its definition cannot be seen. It must be "
                          "listed by a server that runs behind remit mcp",
                          pin->sha256);
        TRY(compare_hashes(pin, "tool", name, hashes, err));
    }
    return REMIT_OK;
}
