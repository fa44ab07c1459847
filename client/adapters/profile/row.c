#include "adapters/profile/row.h"

#include "adapters/profile/formats.h"
#include "adapters/profile/profile.h"
#include "base/file.h"
#include "base/text.h"
#include "scope/kind.h"
#include "scope/request.h"
#include "verify/state/home.h"

#define EXTENSION ".json"

typedef remit_status checker(json_t *value, remit_error *err);

struct field {
    const char *name;
    checker *check;     /* for each item of its list */
    checker *check_key; /* if set, the field is an object of such lists */
    bool is_required;
};

static remit_status check_any(json_t *value, remit_error *err)
{
    (void)value, (void)err;
    return REMIT_OK;
}

static remit_status check_text(json_t *value, remit_error *err)
{
    if (!json_is_string(value) || json_string_length(value) == 0)
        return FAIL_INPUT(err, "expected a string that is not empty");
    size_t open = 0;
    for (const char *at = json_string_value(value); *at != '\0'; at++) {
        open += string_starts(at, "${");
        open -= *at == '}' && open > 0;
    }
    return open == 0 ? REMIT_OK : FAIL_INPUT(err, "a ${ is not closed");
}

static remit_status check_name(json_t *value, remit_error *err)
{
    TRY(check_text(value, err));
    if (!profile_is_home_name(json_string_value(value)))
        return FAIL_INPUT(err, "\"%.200s\": expected a path relative to the home, as in .tool/data",
                          json_string_value(value));
    return REMIT_OK;
}

static remit_status check_variable(json_t *value, remit_error *err)
{
    TRY(check_text(value, err));
    const char *name = json_string_value(value);
    TRY_AT(env_check_name(name, err), err, "%.100s", name);
    if (env_is_reserved(name) || env_is_set_by_sandbox(name))
        return FAIL_INPUT(err, "Remit sets %.100s itself", name);
    return REMIT_OK;
}

static remit_status check_object(json_t *value, remit_error *err)
{
    return json_is_object(value) ? REMIT_OK : FAIL_INPUT(err, "expected an object");
}

static remit_status check_value(json_t *value, remit_error *err)
{
    return json_is_object(value) ? REMIT_OK : check_text(value, err);
}

static remit_status check_list(json_t *list, checker *check, remit_error *err)
{
    json_t *item = NULL;
    ROW_FOREACH(item, list)
    TRY(check(item, err));
    return REMIT_OK;
}

static remit_status check_field(json_t *value, const struct field *field, remit_error *err)
{
    if (field->check_key == NULL)
        return check_list(value, field->check, err);
    TRY(check_object(value, err));
    const char *key = NULL;
    json_t *list = NULL;
    json_object_foreach(value, key, list) {
        json_auto_t *name = json_string(key);
        TRY(field->check_key(name, err));
        TRY_AT(check_list(list, field->check, err), err, "%.100s", key);
    }
    return REMIT_OK;
}

static remit_status check_fields(json_t *object, const struct field fields[], remit_error *err)
{
    enum {
        FIELDS_MAX = 16
    };
    const char *known[FIELDS_MAX + 1] = {0};
    for (size_t i = 0; fields[i].name != NULL && i < FIELDS_MAX; i++)
        known[i] = fields[i].name;
    TRY(document_check_fields(object, known, err));
    for (const struct field *field = fields; field->name != NULL; field++) {
        json_t *value = document_field(object, field->name);
        if (value == NULL && field->is_required)
            return FAIL_INPUT(err, "%s is missing", field->name);
        if (value != NULL)
            TRY_AT(check_field(value, field, err), err, "%s", field->name);
    }
    return REMIT_OK;
}

static remit_status check_key(json_t *value, remit_error *err)
{
    static const struct field fields[] = {{"value", check_text},
                                          {"command", check_text},
                                          {"header", check_text, .is_required = true},
                                          {"variable", check_text},
                                          {"if", check_text},
                                          {"unless", check_text},
                                          {0}};
    TRY(check_fields(value, fields, err));
    if ((document_field(value, "value") == NULL) == (document_field(value, "command") == NULL))
        return FAIL_INPUT(err, "expected either value or command");
    return REMIT_OK;
}

static remit_status check_model(json_t *value, remit_error *err)
{
    static const struct field fields[] = {{"each", check_text},
                                          {"url", check_text, .is_required = true},
                                          {"paths", check_text, .is_required = true},
                                          {"keys", check_key},
                                          {"if", check_text},
                                          {0}};
    return check_fields(value, fields, err);
}

static remit_status check_login(json_t *value, remit_error *err)
{
    static const struct field fields[] = {{"files", check_name},
                                          {"http", check_text},
                                          {"if", check_text},
                                          {"unless", check_text},
                                          {0}};
    return check_fields(value, fields, err);
}

static const struct field row_fields[] = {{"files", check_text},
                                          {"locations", check_text, check_name},
                                          {"sources", check_name, check_any},
                                          {"values", check_value, check_any},
                                          {"models", check_model},
                                          {"login", check_login},
                                          {"settings", check_name},
                                          {"edits", check_object, check_name},
                                          {"keep", check_name},
                                          {"caches", check_name},
                                          {"env", check_variable},
                                          {"variables", check_text, check_variable},
                                          {"arguments", check_text},
                                          {"forced", check_text, check_text},
                                          {"dropped", check_text},
                                          {0}};

static remit_status parse_row(struct span text, json_t **out, remit_error *err)
{
    if (text_trim(text).len == 0)
        return FAIL_INPUT(err, "it is empty; a program that needs no row has {}");
    TRY(format_parse_json(text, false, out, err));
    if (json_is_array(json_object_get(*out, "login")))
        return FAIL_INPUT(err, "login: expected an object");
    return check_fields(*out, row_fields, err);
}

remit_status row_load(const char *home, const char *name, json_t **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    buffer_printf(&path, "%s/" HOME_HARNESSES "/%s" EXTENSION, home, name);
    TRY(buffer_check(&path, err));
    if (name_validate(name, NULL) == REMIT_OK && !file_is_absent(path.data)) {
        TRY(file_read(path.data, DOCUMENT_MAX, &text, err));
        TRY_AT(parse_row(buffer_span(&text), out, err), err, "%.512s", path.data);
        return REMIT_OK;
    }
    for (const struct row_file *row = built_in_rows; row->name != NULL; row++)
        if (string_starts(row->name, name) && string_equal(row->name + strlen(name), EXTENSION))
            return parse_row((struct span){(const char *)row->data, row->size}, out, err);
    return parse_row(span_of("{}"), out, err);
}

remit_status profile_list_names(const char *home, json_t **out, remit_error *err)
{
    TRY(home_list(home, HOME_HARNESSES, EXTENSION, out, err));
    for (const struct row_file *row = built_in_rows; row->name != NULL; row++)
        if (!string_equal(row->name, ROW_COMMON EXTENSION))
            TRY(document_append(*out, json_stringn(row->name, strcspn(row->name, ".")), err));
    return REMIT_OK;
}
