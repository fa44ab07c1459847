#include "service/pages.h"

remit_status service_get(remit_service *service, const char *path, json_t *filter, json_t **answer,
                         remit_error *err)
{
    SCOPED(buffer) target = {0};
    buffer_add_string(&target, path);
    char separator = '?';
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(filter, name, value) {
        if (!json_is_string(value))
            return FAIL_INPUT(err, "the filter's \"%.100s\" is not a string", name);
        buffer_add(&target, &separator, 1);
        service_escape(&target, name);
        buffer_add_byte(&target, '=');
        service_escape(&target, json_string_value(value));
        separator = '&';
    }
    TRY(buffer_check(&target, err));
    return service_call(service, "GET", target.data, NULL, answer, err);
}

remit_status service_visit(const json_t *page, const char *list, json_t *filter,
                           item_visitor *visit, void *context, bool *more, remit_error *err)
{
    const json_t *items = json_object_get(page, list);
    if (!json_is_array(items))
        return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no %s", list);
    bool stop = false;
    for (size_t i = 0; i < json_array_size(items) && !stop; i++)
        TRY(visit(json_array_get(items, i), context, &stop, err));
    json_t *next = document_field(page, "next");
    *more = !stop && next != NULL;
    if (!*more)
        return REMIT_OK;
    if (json_equal(next, json_object_get(filter, "cursor")))
        return FAIL(err, REMIT_UNAVAILABLE, "the service's cursor does not move on");
    return document_set(filter, "cursor", json_incref(next), err);
}

remit_status service_each(remit_service *service, const char *path, const char *list,
                          json_t *filter, item_visitor *visit, void *context, remit_error *err)
{
    for (bool more = true; more;) {
        json_auto_t *page = NULL;
        TRY(service_get(service, path, filter, &page, err));
        TRY(service_visit(page, list, filter, visit, context, &more, err));
    }
    return REMIT_OK;
}

remit_status service_post(remit_service *service, const char *path, json_t *body, json_t **answer,
                          remit_error *err)
{
    json_auto_t *owned = body;
    SCOPED_STRING text = NULL;
    TRY(document_to_string(owned, &text, err));
    return service_call(service, "POST", path, text, answer, err);
}
