#include "scope/constraint.h"

#include "scope/host.h"
#include "scope/path.h"

/* Matching may take the product of the lengths of a pattern and a value. */
enum {
    PATTERN_LEN_MAX = 256
};

const char *const constraint_fields[] = {"one_of", "min", "max", "pattern", "path", "url", NULL};

/* A long double holds every JSON integer and every double exactly, so bounds cannot be rounded. */
static long double number(const json_t *value)
{
    if (json_is_integer(value))
        return (long double)json_integer_value(value);
    return (long double)json_real_value(value);
}

static bool is_same(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return number(a) == number(b);
    return json_equal(a, b) != 0;
}

static bool is_among(const json_t *value, const json_t *choices)
{
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (is_same(value, json_array_get(choices, i)))
            return true;
    return false;
}

static bool is_in_range(const json_t *constraint, const json_t *value)
{
    const json_t *min = json_object_get(constraint, "min");
    const json_t *max = json_object_get(constraint, "max");
    if (min == NULL && max == NULL)
        return true;
    return json_is_number(value) && (min == NULL || number(value) >= number(min)) &&
           (max == NULL || number(value) <= number(max));
}

/* A tool may end a string at a NUL, and a number that is kept verbatim only looks like a string. */
static bool is_plain_string(const json_t *value)
{
    return json_is_string(value) && !document_has_nul(value) &&
           document_verbatim_text(value) == NULL;
}

static bool matches_pattern(const json_t *constraint, const json_t *value)
{
    const char *pattern = json_string_value(json_object_get(constraint, "pattern"));
    return pattern == NULL ||
           (is_plain_string(value) &&
            pattern_name_matches(span_of(pattern), span_of(json_string_value(value))));
}

static bool is_in_bounds(const json_t *constraint, const json_t *value)
{
    return is_in_range(constraint, value) && matches_pattern(constraint, value);
}

enum kind constraint_nested_kind(const json_t *constraint)
{
    if (json_object_get(constraint, "url") != NULL)
        return KIND_NET;
    if (json_object_get(constraint, "path") == NULL)
        return KIND_COUNT;
    return string_equal(document_text(constraint, "path"), "read") ? KIND_READ : KIND_WRITE;
}

static remit_status validate_choices(const json_t *constraint, remit_error *err)
{
    const json_t *choices = json_object_get(constraint, "one_of");
    if (choices != NULL && json_array_size(choices) == 0)
        return FAIL_INPUT(err, "one_of: expected an array that is not empty");
    for (size_t i = 0; i < json_array_size(choices); i++) {
        const json_t *choice = json_array_get(choices, i);
        if (json_is_array(choice) || json_is_object(choice))
            return FAIL_INPUT(err, "one_of[%zu]: a choice is a string, number, boolean or null", i);
        if (!is_in_bounds(constraint, choice) ||
            (constraint_nested_kind(constraint) != KIND_COUNT && !json_is_string(choice)))
            return FAIL_INPUT(err, "one_of[%zu] can never satisfy the rest of the constraint", i);
    }
    return REMIT_OK;
}

remit_status constraint_validate(const json_t *constraint, enum effect effect, remit_error *err)
{
    static const char *const accesses[] = {"read", "write", NULL};
    TRY(document_check_fields(constraint, constraint_fields, err));
    const json_t *min = json_object_get(constraint, "min");
    const json_t *max = json_object_get(constraint, "max");
    const json_t *path = json_object_get(constraint, "path");
    const json_t *url = json_object_get(constraint, "url");
    const json_t *pattern = json_object_get(constraint, "pattern");

    if (json_object_size(constraint) == 0)
        return FAIL_INPUT(err, "an empty constraint means nothing, unless the entry is closed");
    if ((min != NULL && !json_is_number(min)) || (max != NULL && !json_is_number(max)))
        return FAIL_INPUT(err, "min and max are numbers");
    if (min != NULL && max != NULL && number(min) > number(max))
        return FAIL_INPUT(err, "min is above max, so nothing can match");
    if (path != NULL && !string_among(document_text(constraint, "path"), accesses))
        return FAIL_INPUT(err, "path: expected \"read\" or \"write\"");
    if (url != NULL && !json_is_true(url))
        return FAIL_INPUT(err, "url: expected true");
    if (pattern != NULL && (!is_plain_string(pattern) || json_string_length(pattern) == 0 ||
                            json_string_length(pattern) > PATTERN_LEN_MAX))
        return FAIL_INPUT(err, "pattern: expected a string of 1 to %d bytes", PATTERN_LEN_MAX);
    if ((path != NULL) + (url != NULL) + (pattern != NULL) + (min != NULL || max != NULL) > 1)
        return FAIL_INPUT(
            err, "an argument is a path, a URL, a pattern's match or a number, not several");
    /* It would deny what the token allows, so a later caveat could lift it by allowing less. */
    if (effect == EFFECT_DENY && (path != NULL || url != NULL))
        return FAIL_INPUT(err, "a deny takes no path or url constraint; deny the path or host");
    return validate_choices(constraint, err);
}

static remit_status check_value(const json_t *constraint, const json_t *value,
                                const struct host_ops *ops, remit_error *why)
{
    const json_t *choices = json_object_get(constraint, "one_of");
    if ((choices != NULL && !is_among(value, choices)) || !is_in_bounds(constraint, value)) {
        SCOPED(buffer) text = {0};
        if (why != NULL)
            document_write(&text, constraint);
        return FAIL(why, REMIT_DENIED, "it must satisfy %.300s", buffer_text(&text));
    }

    enum kind kind = constraint_nested_kind(constraint);
    const char *target = json_string_value(value);
    if (kind == KIND_COUNT)
        return REMIT_OK;
    if (document_has_nul(value))
        return FAIL(why, REMIT_DENIED, "it holds a NUL character");
    if (kind == KIND_NET && (target == NULL || !host_is_url(target)))
        return FAIL(why, REMIT_DENIED, "it must be a URL");
    if (kind != KIND_NET && (target == NULL || target[0] != '/'))
        return FAIL(why, REMIT_DENIED, "it must be an absolute path");
    return ops->check(ops->context, kind, target, why);
}

bool constraint_is_met(const json_t *constraint, const json_t *value, const struct host_ops *ops,
                       remit_error *why)
{
    if (json_object_size(constraint) == 0)
        return true;
    /* Tools tend to take a missing or empty list to mean a default, or everything. */
    if (value == NULL || (json_is_array(value) && json_array_size(value) == 0)) {
        error_set(why, REMIT_DENIED, 0, "it must be present");
        return false;
    }
    if (!json_is_array(value))
        return check_value(constraint, value, ops, why) == REMIT_OK;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (check_value(constraint, json_array_get(value, i), ops, why) != REMIT_OK)
            return false;
    return true;
}

/* A tool may convert "5" to 5, so a value escapes a deny only by differing in its own type. */
static bool value_may_match(const json_t *constraint, const json_t *value)
{
    const json_t *choices = json_object_get(constraint, "one_of");
    if (json_is_string(value) && !is_plain_string(value))
        return true;
    if (choices == NULL && json_is_string(value))
        return matches_pattern(constraint, value);
    if (choices == NULL)
        return !json_is_number(value) || is_in_range(constraint, value);
    for (size_t i = 0; i < json_array_size(choices); i++) {
        const json_t *choice = json_array_get(choices, i);
        bool same_type = (json_is_string(choice) && json_is_string(value)) ||
                         (json_is_number(choice) && json_is_number(value)) ||
                         (json_is_boolean(choice) && json_is_boolean(value));
        if (same_type && is_same(choice, value))
            return true;
        if (!same_type && (!json_is_null(choice) || json_is_null(value)))
            return true;
    }
    return false;
}

bool constraint_may_match(const json_t *constraint, const json_t *value)
{
    if (value == NULL)
        return true;
    if (!json_is_array(value))
        return value_may_match(constraint, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (value_may_match(constraint, json_array_get(value, i)))
            return true;
    return json_array_size(value) == 0;
}

static bool contains_bound(const json_t *outer, const json_t *inner, const char *bound)
{
    const json_t *value = json_object_get(inner, bound);
    if (value != NULL)
        return is_in_range(outer, value);
    return json_object_get(outer, bound) == NULL;
}

bool constraint_contains(const json_t *outer, const json_t *inner)
{
    if (json_object_size(outer) == 0)
        return true;
    if (json_object_size(inner) == 0 ||
        (constraint_nested_kind(outer) != KIND_COUNT &&
         !kind_implies(constraint_nested_kind(inner), constraint_nested_kind(outer))))
        return false;

    const json_t *outer_choices = json_object_get(outer, "one_of");
    const json_t *choices = json_object_get(inner, "one_of");
    /* A pattern has no literal star, so only the outer one's stars can match the inner one's. */
    if (choices == NULL)
        return outer_choices == NULL && matches_pattern(outer, json_object_get(inner, "pattern")) &&
               contains_bound(outer, inner, "min") && contains_bound(outer, inner, "max");
    for (size_t i = 0; i < json_array_size(choices); i++) {
        const json_t *choice = json_array_get(choices, i);
        if ((outer_choices != NULL && !is_among(choice, outer_choices)) ||
            !is_in_bounds(outer, choice))
            return false;
    }
    return true;
}
