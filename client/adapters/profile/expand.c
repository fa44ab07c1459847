/* The references in a row's strings, such as ${env.HOME} and ${config.providers.${provider}.url}.
 */
#include "adapters/profile/parts.h"

#include "base/text.h"
#include "verify/state/home.h"

enum {
    DEPTH_MAX = 32,
    STEPS_MAX = 1000000
};

static json_t *choose(struct profile *profile, json_t *choices, int depth);
static json_t *read_reference(struct profile *profile, const char **at, int depth);

static void note_use(struct profile *profile, const char *name)
{
    profile->failed |= json_object_set_new(profile->used, name, json_true()) != 0;
}

static json_t *make_text(struct profile *profile, const struct buffer *text)
{
    const bool has_value = text->len > 0 && text_is_utf8(buffer_span(text));
    json_t *value = has_value ? json_string(text->data) : NULL;
    profile->failed |= text->failed || (has_value && value == NULL);
    return value;
}

/* Adds text, with its references replaced, up to one of `ends`. False if one has no value. */
static bool read_text(struct profile *profile, const char **at, const char *ends, int depth,
                      struct buffer *out)
{
    bool is_whole = true;
    while (strchr(ends, **at) == NULL) {
        if (!string_starts(*at, "${")) {
            buffer_add(out, (*at)++, 1);
            continue;
        }
        json_auto_t *value = read_reference(profile, at, depth + 1);
        is_whole &= json_is_string(value);
        buffer_add_string(out, json_is_string(value) ? json_string_value(value) : "");
    }
    profile->failed |= out->failed;
    return is_whole;
}

/* `mark` is {env:NAME} or {file:PATH}, which some harnesses replace in their settings. */
static void add_indirect(struct profile *profile, const char *mark, struct buffer *out)
{
    const char *colon = strchr(mark, ':');
    SCOPED_STRING name = strndup(colon + 1, strlen(colon + 1) - 1);
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    if (name == NULL) {
        profile->failed = true;
    } else if (string_starts(mark, "{env:")) {
        buffer_add_string(out, document_text(json_object_get(profile->bound, "env"), name));
        note_use(profile, name);
    } else if (home_expand_tilde(name, &path, NULL) == REMIT_OK && buffer_text(&path)[0] == '/' &&
               profile_read(profile, path.data, &text, NULL) == REMIT_OK) {
        const struct span content = text_trim(buffer_span(&text));
        buffer_add(out, content.data, content.len);
        note_use(profile, mark);
    }
}

static json_t *follow_indirect(struct profile *profile, const char *text)
{
    SCOPED(buffer) out = {0};
    while (*text != '\0') {
        const bool is_mark = string_starts(text, "{env:") || string_starts(text, "{file:");
        const size_t len = is_mark ? strcspn(text, "}") : 0;
        if (text[len] != '}' || !is_mark) {
            buffer_add(&out, text++, 1);
            continue;
        }
        SCOPED_STRING mark = strndup(text, len + 1);
        if (mark != NULL)
            add_indirect(profile, mark, &out);
        out.failed |= mark == NULL;
        text += len + 1;
    }
    return make_text(profile, &out);
}

static json_t *find_root(struct profile *profile, const char *name, int depth)
{
    json_t *bound = json_object_get(profile->bound, name);
    if (bound != NULL)
        return json_incref(bound);
    return choose(profile, json_object_get(json_object_get(profile->row, "values"), name), depth);
}

/* From its "${" to after its "}". */
static json_t *read_reference(struct profile *profile, const char **at, int depth)
{
    if (depth > DEPTH_MAX || ++profile->steps > STEPS_MAX) {
        profile->failed = true;
        *at += strlen(*at);
        return NULL;
    }
    SCOPED(buffer) root = {0};
    *at += strlen("${");
    json_auto_t *held = read_text(profile, at, ".}", depth, &root)
                            ? find_root(profile, buffer_text(&root), depth)
                            : NULL;
    json_t *value = held;
    while (**at == '.') {
        SCOPED(buffer) key = {0};
        ++*at;
        const bool is_whole = read_text(profile, at, ".}", depth, &key);
        value = is_whole ? json_object_get(value, buffer_text(&key)) : NULL;
        if (value != NULL && string_equal(buffer_text(&root), "env"))
            note_use(profile, buffer_text(&key));
    }
    *at += **at == '}';
    if (!json_is_string(value))
        return json_is_object(value) ? json_incref(value) : NULL;
    if (value != held &&
        !string_among(buffer_text(&root), (const char *const[]){"env", "flags", NULL}))
        return follow_indirect(profile, json_string_value(value));
    return json_string_length(value) > 0 ? json_incref(value) : NULL;
}

static json_t *expand(struct profile *profile, const char *text, int depth)
{
    SCOPED(buffer) out = {0};
    if (string_starts(text, "${")) {
        json_auto_t *first = read_reference(profile, &text, depth + 1);
        if (*text == '\0')
            return json_incref(first);
        if (!json_is_string(first))
            return NULL;
        buffer_add_string(&out, json_string_value(first));
    }
    return read_text(profile, &text, "", depth, &out) ? make_text(profile, &out) : NULL;
}

static json_t *choose(struct profile *profile, json_t *choices, int depth)
{
    json_t *choice = NULL;
    ROW_FOREACH(choice, choices)
    {
        if (!json_is_string(choice))
            return json_incref(choice);
        json_t *value = expand(profile, json_string_value(choice), depth);
        if (value != NULL)
            return value;
    }
    return NULL;
}

json_t *profile_expand(struct profile *profile, json_t *choices)
{
    json_object_clear(profile->used);
    return choose(profile, choices, 0);
}

bool profile_expand_text(struct profile *profile, json_t *choices, struct buffer *out)
{
    json_auto_t *value = profile_expand(profile, choices);
    if (!json_is_string(value))
        return false;
    buffer_add_string(out, json_string_value(value));
    profile->failed |= out->failed;
    return !out->failed;
}

bool profile_holds(struct profile *profile, const json_t *object, const char *field)
{
    json_auto_t *value = profile_expand(profile, json_object_get(object, field));
    return value != NULL;
}

remit_status profile_check(const struct profile *profile, remit_error *err)
{
    if (profile->failed)
        return FAIL(err, REMIT_SETUP,
                    "a value in the row of %s refers to itself, or memory ran out", profile->name);
    return REMIT_OK;
}
