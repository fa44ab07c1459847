#include "scope/exception.h"

#include "scope/path.h"

const char *const path_fields[] = {"path", "except", NULL};

remit_status exceptions_check_form(const json_t *object, enum effect effect, remit_error *err)
{
    if (effect != EFFECT_DENY)
        return FAIL_INPUT(err, "expected a string: only a deny may have exceptions");
    TRY(document_check_fields(object, path_fields, err));
    if (document_text(object, "path")[0] == '\0')
        return FAIL_INPUT(err, "path: expected a string that is not empty");
    const json_t *list = json_object_get(object, "except");
    if (list != NULL && !json_is_array(list))
        return FAIL_INPUT(err, "except: expected an array of paths or patterns");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_string_length(json_array_get(list, i)) == 0)
            return FAIL_INPUT(err, "except[%zu]: expected a string that is not empty", i);
    return REMIT_OK;
}

remit_status exception_add(struct entry *deny, const char *text, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(path_clean(text, &path, err));
    if (path.len >= PATH_MAX)
        return FAIL_INPUT(err, "longer than any path can be (%d bytes)", PATH_MAX - 1);
    size_t count = 0;
    EXCEPTIONS_FOREACH(exception, deny) {
        if (string_equal(*exception, path.data))
            return REMIT_OK;
        count++;
    }
    if (count == EXCEPTIONS_MAX)
        return FAIL_INPUT(err, "an entry has at most %d exceptions", EXCEPTIONS_MAX);
    char **list = (char **)realloc((void *)deny->exceptions, (count + 2) * sizeof *list);
    if (list == NULL)
        return FAIL_MEMORY(err);
    deny->exceptions = list;
    list[count] = list[count + 1] = NULL;
    return buffer_take(&path, &list[count], err);
}

/*
 * Is it one case of the deny's own pattern, as .env.example is of .env.*? That spares such a match,
 * and opens no way into another one, so .env.local stays denied whole even if it is a directory.
 */
static bool is_special_case(const struct entry *deny, const char *exception)
{
    return path_is_pattern(deny->name) && path_is_pattern(exception) &&
           path_depth(deny->name) == path_depth(exception) &&
           pattern_match(deny->name, exception + strlen(PATTERN_PREFIX)).found;
}

static bool exception_covers(const struct entry *deny, const char *exception, const char *path)
{
    if (!path_covers(exception, path))
        return false;
    return !is_special_case(deny, exception) ||
           pattern_match(exception, path).head <= pattern_match(deny->name, path).head;
}

bool exceptions_cover(const struct entry *deny, const char *path)
{
    EXCEPTIONS_FOREACH(exception, deny)
        if (exception_covers(deny, *exception, path))
            return true;
    return false;
}

bool exception_may_lie_below(const struct entry *deny, const char *exception, const char *tree)
{
    if (path_is_pattern(exception))
        return !is_special_case(deny, exception);
    return path_is_within(exception, tree);
}

bool exceptions_may_lie_below(const struct entry *deny, const char *tree)
{
    EXCEPTIONS_FOREACH(exception, deny)
        if (exception_may_lie_below(deny, *exception, tree))
            return true;
    return false;
}

/* Is all that an exception of `deny` leaves out also left out of `inner`? */
static bool is_shared(const struct entry *deny, const char *exception, const struct entry *inner)
{
    EXCEPTIONS_FOREACH(own, inner)
        if (path_covers(*own, exception) &&
            (!is_special_case(inner, *own) ||
             (string_equal(deny->name, inner->name) && is_special_case(deny, exception))))
            return true;
    return false;
}

bool exceptions_reach_into(const struct entry *deny, const struct entry *inner)
{
    EXCEPTIONS_FOREACH(exception, deny) {
        /* A pattern has matches below any path. */
        const bool meets = path_is_pattern(inner->name) ||
                           exception_covers(deny, *exception, inner->name) ||
                           exception_may_lie_below(deny, *exception, inner->name);
        if (meets && !is_shared(deny, *exception, inner))
            return true;
    }
    return false;
}
