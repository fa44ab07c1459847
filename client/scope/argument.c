#include "scope/argument.h"

#include "base/text.h"

#include <stdio.h>

/* One key of a name, as it is written there. */
struct name_step {
    struct span text;
    bool is_escaped;
};

struct name_reader {
    const char *rest; /* NULL after the last step */
    bool is_pointer;
};

static struct name_reader read_name(const char *name)
{
    return (struct name_reader){name + argument_is_pointer(name), argument_is_pointer(name)};
}

static bool next_step(struct name_reader *reader, struct name_step *out)
{
    if (reader->rest == NULL)
        return false;
    const size_t len = strcspn(reader->rest, reader->is_pointer ? "/" : "");
    *out = (struct name_step){{reader->rest, len}, reader->is_pointer};
    reader->rest = reader->rest[len] == '/' ? reader->rest + len + 1 : NULL;
    return true;
}

static int32_t next_point(struct name_step *step)
{
    if (step->is_escaped && span_skip(&step->text, "~0"))
        return '~';
    if (step->is_escaped && span_skip(&step->text, "~1"))
        return '/';
    return text_next(&step->text);
}

/* Four other letters change case to ASCII ones: both Turkish i, the long s and the Kelvin sign. */
static int32_t fold_case(int32_t point)
{
    static const int32_t others[][2] = {{0x130, 'i'}, {0x131, 'i'}, {0x17f, 's'}, {0x212a, 'k'}};
    for (size_t i = 0; i < COUNT(others); i++)
        if (point == others[i][0])
            return others[i][1];
    return point >= 'A' && point <= 'Z' ? point - 'A' + 'a' : point;
}

static bool steps_match(struct name_step a, struct name_step b, bool ignores_case)
{
    while (a.text.len > 0 && b.text.len > 0) {
        const int32_t one = next_point(&a);
        const int32_t other = next_point(&b);
        if (one != other && !(ignores_case && fold_case(one) == fold_case(other)))
            return false;
    }
    return a.text.len == b.text.len;
}

static void add_key(struct buffer *out, struct name_step step)
{
    for (struct span byte; step.text.len > 0;) {
        if (step.is_escaped && step.text.data[0] == '~')
            buffer_add_byte(out, (unsigned char)next_point(&step));
        else if (span_take(&step.text, 1, &byte))
            buffer_add(out, byte.data, 1);
    }
}

remit_status argument_normalize(const char *name, struct buffer *out, remit_error *err)
{
    size_t depth = 0;
    for (const char *at = name; argument_is_pointer(name) && *at != '\0'; at++) {
        if (*at == '~' && at[1] != '0' && at[1] != '1')
            return FAIL_INPUT(err, "in a JSON Pointer, write ~ as ~0, and a key's / as ~1");
        depth += *at == '/';
    }
    if (depth > ARGUMENT_DEPTH_MAX)
        return FAIL_INPUT(err, "a JSON Pointer has at most %d keys", ARGUMENT_DEPTH_MAX);
    if (depth == 1 && !string_starts(name, "/~1"))
        add_key(out, (struct name_step){span_of(name + 1), true});
    else
        buffer_add_string(out, name);
    return buffer_check(out, err);
}

static json_t *find_member(const json_t *holder, struct name_step step, bool *is_ambiguous)
{
    int64_t index = 0;
    if (json_is_array(holder) && text_to_number(step.text, INT32_MAX, &index) &&
        (step.text.data[0] != '0' || step.text.len == 1))
        return json_array_get(holder, (size_t)index);
    json_t *found = NULL;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)holder, key, value) {
        const struct name_step own = {span_of(key)};
        if (steps_match(step, own, false))
            found = value;
        else
            *is_ambiguous |= steps_match(step, own, true);
    }
    return found;
}

json_t *argument_find(const json_t *args, const char *name, bool *is_ambiguous)
{
    struct name_reader reader = read_name(name);
    json_t *value = (json_t *)args;
    *is_ambiguous = false;
    for (struct name_step step; next_step(&reader, &step);)
        value = find_member(value, step, is_ambiguous);
    return value;
}

bool argument_set(json_t *args, const char *name, json_t *value)
{
    struct name_reader reader = read_name(name);
    for (struct name_step step; next_step(&reader, &step);) {
        SCOPED(buffer) key = {0};
        add_key(&key, step);
        if (json_object_get(args, buffer_text(&key)) == NULL)
            json_object_set_new(args, buffer_text(&key),
                                reader.rest != NULL ? json_object() : json_incref(value));
        args = json_object_get(args, buffer_text(&key));
    }
    return args == value;
}

bool argument_starts_at(const char *name, const char *key)
{
    struct name_reader reader = read_name(name);
    struct name_step first;
    return next_step(&reader, &first) &&
           steps_match(first, (struct name_step){span_of(key)}, false);
}

enum listing {
    UNLISTED,
    ON_THE_WAY,
    LISTED
};

static enum listing find_listing(const json_t *listed, const struct name_step *steps, size_t depth)
{
    enum listing best = UNLISTED;
    const char *name = NULL;
    json_t *constraint = NULL;
    json_object_foreach((json_t *)listed, name, constraint) {
        struct name_reader reader = read_name(name);
        bool matches = true;
        struct name_step step;
        for (size_t i = 0; matches && i < depth && next_step(&reader, &step); i++)
            matches = steps_match(step, steps[i], false);
        if (matches && reader.rest == NULL)
            return LISTED;
        if (matches)
            best = ON_THE_WAY;
    }
    return best;
}

bool argument_is_listed(const json_t *listed, const char *name)
{
    struct name_step steps[ARGUMENT_DEPTH_MAX];
    struct name_reader reader = read_name(name);
    size_t depth = 0;
    while (depth < COUNT(steps) && next_step(&reader, &steps[depth]))
        depth++;
    return find_listing(listed, steps, depth) == LISTED;
}

/* The first `depth` of `steps` lead to `value`. */
static bool is_unlisted(const json_t *listed, const json_t *value,
                        struct name_step steps[ARGUMENT_DEPTH_MAX], size_t depth)
{
    const enum listing listing = depth == 0 ? ON_THE_WAY : find_listing(listed, steps, depth);
    if (listing != ON_THE_WAY || depth == ARGUMENT_DEPTH_MAX)
        return listing != LISTED;
    for (size_t i = 0; i < json_array_size(value); i++) {
        char index[sizeof "18446744073709551615"];
        (void)snprintf(index, sizeof index, "%zu", i);
        steps[depth] = (struct name_step){span_of(index)};
        const bool found = is_unlisted(listed, json_array_get(value, i), steps, depth + 1);
        steps[depth] = (struct name_step){0};
        if (found)
            return true;
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        steps[depth] = (struct name_step){span_of(key)};
        if (is_unlisted(listed, member, steps, depth + 1))
            return true;
    }
    /* A tool might parse a string that stands where an object was expected. */
    return !json_is_object(value) && !json_is_array(value);
}

bool argument_has_unlisted(const json_t *listed, const json_t *args)
{
    struct name_step steps[ARGUMENT_DEPTH_MAX] = {0};
    return args != NULL && is_unlisted(listed, args, steps, 0);
}
