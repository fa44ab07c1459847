#include "adapters/mcp/arguments.h"

#include "base/number.h"

#include <math.h>

static bool is_constrained(const struct rules *rules, const char *name, const char *argument)
{
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (entry_names_tool(entry, name) && entry_constrains(entry, argument))
                return true;
    return false;
}

/* Rounding an integer, such as an id, would change the call, so one beyond 64 bits stays. */
static bool fits_double(const char *text, double real)
{
    return real == 0 || (isfinite(real) && strpbrk(text, ".eE") != NULL);
}

static json_t *to_passed(json_t *value, void *context)
{
    (void)context;
    const char *text = document_verbatim_text(value);
    double real = 0;
    if (text != NULL && !number_read(text, &real))
        return NULL;
    if (text != NULL && fits_double(text, real) && !number_is_exact(text, real))
        return json_real(real);
    return json_incref(value);
}

/* A number that fits no double becomes {}, which fails an allow's constraint and meets a deny's. */
static json_t *to_checked(json_t *value, void *context)
{
    (void)context;
    const char *text = document_verbatim_text(value);
    double real = 0;
    if (text == NULL)
        return json_incref(value);
    if (!number_read(text, &real))
        return NULL;
    return fits_double(text, real) ? json_real(real) : json_object();
}

remit_status arguments_for_check(const struct rules *rules, const char *name, json_t *arguments,
                                 json_t **out, remit_error *err)
{
    json_auto_t *checked = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(arguments, key, value) {
        if (!is_constrained(rules, name, key)) {
            TRY(document_set(checked, key, json_incref(value), err));
            continue;
        }
        TRY(document_set(checked, key, document_map(value, to_checked, NULL), err));
        TRY(document_set(arguments, key, document_map(value, to_passed, NULL), err));
    }
    *out = json_incref(checked);
    return checked == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}
